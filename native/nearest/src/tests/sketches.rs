//! [`near_sketches`] against a plain loop over all pairs.

use std::array::from_fn;

use fastrand::Rng;
use firesteel_numerics::simd::Isa;

use crate::{CROWDED, Error, Sketch, near_sketches};

fn squared_distance(a: &Sketch, b: &Sketch) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2)).sum()
}

/// Some sketches have their whole length in a few of the largest bytes, which strains the sums most.
fn sketch(random: &mut Rng) -> Sketch {
    let (kind, largest) = (random.u8(..4), *random.choice(&[-64, 64]).unwrap());
    from_fn(|at| match kind {
        0 if at < 14 && at % 4 < 2 && at != 13 => largest,
        0 => 0,
        1 => random.i8(-1..=1),
        _ => random.i8(-18..=18),
    })
}

#[test]
fn every_pair_within_the_limit_is_listed_unless_its_row_is_crowded() {
    let (mut listed, mut crowded) = (0, 0);
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let [rows, centers] = [110, 300]
            .map(|most| (0..random.usize(1..most)).map(|_| sketch(random)).collect::<Vec<_>>());
        // One pair lies on the very edge.
        let limit = squared_distance(&rows[0], &centers[0]) - i32::from(random.bool());
        let most = *random.choice(&[0, 16, 1000]).unwrap();
        let mut expected = Vec::new();
        for (row, sketch) in (0..).zip(&rows) {
            let near = (0..).zip(&centers).filter(|it| squared_distance(sketch, it.1) <= limit);
            let near: Vec<_> = near.map(|it| [row, it.0]).collect();
            if near.len() > most {
                expected.push([row, CROWDED]);
                crowded += 1;
            } else {
                listed += near.len();
                expected.extend(near);
            }
        }
        for isa in Isa::supported() {
            let mut found = near_sketches(isa, &rows, &centers, limit, most).unwrap();
            found.sort_unstable();
            assert_eq!(found, expected, "seed {seed}");
        }
    }
    assert!(listed > 1000 && crowded > 100);
}

#[test]
fn sketches_that_could_overflow_are_refused() {
    let large = |byte| from_fn(|at| if at == 63 { byte } else { 0 });
    for bad in [large(65), large(-128), [23; 96], [64; 96]] {
        for (isa, (row, center)) in Isa::supported()
            .into_iter()
            .flat_map(|isa| [(isa, (bad, [0; 96])), (isa, ([0; 96], bad))])
        {
            let found = near_sketches(isa, &[row], &[center], 0, 1);
            assert!(matches!(found, Err(Error::SketchOutOfRange)));
        }
    }
}
