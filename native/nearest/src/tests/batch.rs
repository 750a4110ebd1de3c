//! [`NearestCenters`] against a plain loop over all centers.

use fastrand::Rng;
use firesteel_blocks::{Batch, DENSE_ROW, Values};
use firesteel_numerics::simd::Isa;

use super::cases::{CASES, Case, Given, centers_of, f64_labels};
use crate::batch::{BatchError, NearestCenters};
use crate::centers::Centers;
use crate::distance::Distance;

use crate::work::F64_DISTANCES;

fn require_f64_answers(
    nearest: &NearestCenters,
    given: &Given,
    distance: Distance,
    centers: &Centers,
    seed: u64,
) {
    let partition = given.load(distance);
    let open = partition.blocks()[0].open().unwrap();
    let expected = f64_labels(distance, &open.rows(), centers);
    assert_eq!(nearest.labels(given.batch()).unwrap(), expected, "seed {seed}");
    let floats: Vec<_> = given.values.iter().map(|&x| x as f32).collect();
    if given.entries.iter().all(|&it| it == DENSE_ROW)
        && floats.iter().zip(&given.values).all(|(&a, &b)| f64::from(a) == b)
    {
        let batch = Batch { values: Values::F32(&floats), ..given.batch() };
        assert_eq!(nearest.labels(batch).unwrap(), expected, "seed {seed}");
    }
}

#[test]
fn batches_get_the_f64_label() {
    for seed in 10 * CASES..11 * CASES {
        let mut case = Case::new(seed);
        let (batches, centers) =
            ([case.rows(), case.rows()], case.journey(seed % 4 == 0).swap_remove(0));
        for isa in Isa::supported() {
            let nearest = &NearestCenters::new(centers.clone(), case.distance, isa).unwrap();
            let (distance, centers) = (case.distance, &centers);
            std::thread::scope(|scope| {
                for given in &batches {
                    scope.spawn(move || {
                        require_f64_answers(nearest, given, distance, centers, seed)
                    });
                }
            });
        }
    }
}

#[test]
fn one_model_screens_batches_of_every_kind() {
    let mut random = Rng::with_seed(1);
    let mut point = |density: f64| -> Vec<f64> {
        (0..200)
            .map(|at| if at == 0 || random.f64() < density { random.f64() } else { 0.0 })
            .collect()
    };
    let centers = centers_of(&(0..100).map(|_| point(0.5)).collect::<Vec<_>>(), false);
    for distance in [Distance::Euclidean, Distance::Cosine] {
        let nearest = NearestCenters::new(centers.clone(), distance, Isa::best()).unwrap();
        for (density, is_sparse) in [(1.0, false), (0.4, true), (0.03, true)] {
            let mut given = Given::default();
            (0..500).for_each(|_| given.push(point(density), is_sparse));
            given.values[0] = 3.4e38;
            F64_DISTANCES.take();
            require_f64_answers(&nearest, &given, distance, &centers, 0);
            let work = F64_DISTANCES.take();
            assert!(work < 500, "{work} f64 distances at density {density}, {distance:?}");
        }
    }
}

#[test]
fn distances_that_overflow_give_the_first_center() {
    // Wide rows are first summed by vectors, which must not change that.
    for columns in [1, 40] {
        let centers = centers_of(&[0.0, 1.0, 1e150].map(|x| vec![x; columns]), false);
        let nearest = NearestCenters::new(centers, Distance::Euclidean, Isa::best()).unwrap();
        let mut given = Given::default();
        [1e200, 0.9, 2e150].into_iter().for_each(|x| given.push(vec![x; columns], false));
        assert_eq!(nearest.labels(given.batch()).unwrap(), [0, 1, 2]);
    }
}

#[test]
fn bad_centers_and_rows_are_refused() {
    let new = |centers| NearestCenters::new(centers, Distance::Cosine, Isa::best());
    let with = |second: f64| new(centers_of(&[vec![1.0], vec![second]], false));
    assert!(matches!(new(Centers::empty(1, false)), Err(BatchError::NoCenters)));
    assert!(matches!(with(f64::NAN), Err(BatchError::CenterNotFinite(1))));
    assert!(matches!(with(0.0), Err(BatchError::CenterWithoutDirection(1))));

    let labels = |rows: &[&[f64]]| {
        let mut given = Given::default();
        rows.iter().for_each(|row| given.push(row.to_vec(), false));
        with(-1.0).unwrap().labels(given.batch())
    };
    assert_eq!(labels(&[]).unwrap(), []);
    assert!(matches!(
        labels(&[&[1.0, 2.0]]),
        Err(BatchError::WrongLength { expected: 1, found: 2 })
    ));
    for bad in [f64::INFINITY, 0.0] {
        let refusal = labels(&[&[1.0], &[bad]]);
        assert!(matches!(
            refusal,
            Err(BatchError::Rows(firesteel_blocks::Error::BadRow { row: 1, .. }))
        ));
    }
}
