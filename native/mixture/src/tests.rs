//! A truncated round must agree with a full one, and the screen's bounds must hold.

use std::sync::Arc;

use firesteel_blocks::{Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Store, Values};
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::{Isa, LANES, WIDE, with_pairs};
use firesteel_rounds::{Cancel, Host, Plan, Total};
use firesteel_scan::{InputStats, LocalRows};

use crate::density::Density;
use crate::density_bounds::DensityBounds;
use crate::padded_rows::PaddedRows;
use crate::quantized::{Grid, QuantizedRows};
use crate::{Error, Mixture, Params};

const ROWS: usize = 700;
const COLUMNS: usize = 19;
const K: usize = 5;

/// Changes a value, given its row and column.
type Distortion = fn(f64, usize, usize) -> f64;

const DISTORTIONS: [Distortion; 6] = [
    |x, _, _| 0.3 * x,
    // The densities are near ε, so that the floor matters.
    |x, _, _| 9.0 * x,
    |x, _, _| 100.0 + x,
    |x, _, column| x * 10f64.powi(column as i32 % 5 - 3),
    |x, _, column| if column == 3 { 0.0 } else { x },
    |x, row, column| if (row, column) == (9, 2) { 300.0 } else { x },
];

/// Makes two partitions of K groups, and the plan that has drawn its start from them.
fn start(distort: Distortion) -> ([Arc<Partition>; 2], Mixture) {
    let mut random = JavaRandom::new(4);
    let means = Vec::from_iter((0..K * COLUMNS).map(|_| 2.0 * random.unit()));
    let partitions = [0, 1].map(|index| {
        let cell =
            |at| distort(means[at % means.len()] + random.unit(), at / COLUMNS, at % COLUMNS);
        let values = Vec::from_iter((0..ROWS * COLUMNS).map(cell));
        let weights = [(); ROWS].map(|()| 0.5 + random.unit());
        let (entries, values) = (&[DENSE_ROW; ROWS], Values::F64(&values));
        let store = Store::new(Budget::new(1 << 30), vec![], false);
        let mut builder = PartitionBuilder::new(store, index, false, Isa::best());
        let batch =
            Batch { columns: COLUMNS, entries, values, indices: &[], weights: Some(&weights) };
        builder.push(batch).unwrap();
        builder.finish()
    });
    let input = InputStats::of(partitions.iter().map(|it| it.stats())).unwrap();
    let samples = Vec::from_iter((0..5 * K).map(|at| (0, (K * at + at / 5) as u64)));
    let plan = Mixture::new(Params { max_iterations: 9, tolerance: -1.0 }, samples, input).unwrap();
    let plan = round(plan, &partitions, 2, Isa::best());
    (partitions, plan)
}

fn rows(partitions: &[Arc<Partition>], isa: Isa) -> LocalRows {
    LocalRows::new(Budget::new(1 << 30), partitions, isa).unwrap()
}

fn round(mut plan: Mixture, partitions: &[Arc<Partition>], each: usize, isa: Isa) -> Mixture {
    let (mut total, cancel) = (Total::default(), &Cancel::default());
    for own in partitions.chunks(each) {
        total.add(&plan.answer(&mut rows(own, isa), cancel).unwrap().encode().unwrap()).unwrap();
    }
    plan.advance(total.take().unwrap(), Host::alone(isa, cancel)).unwrap();
    plan
}

fn truncating(plan: &Mixture, is_on: bool) -> Mixture {
    let mut plan = plan.clone();
    plan.truncation.is_on = is_on;
    plan
}

#[test]
fn a_truncated_round_is_a_full_one_up_to_rounding_and_has_the_same_bits_everywhere() {
    for (case, distort) in DISTORTIONS.into_iter().enumerate() {
        let (partitions, mut plan) = start(distort);
        for _ in 0..3 {
            plan = round(plan, &partitions, 2, Isa::best());
        }
        assert!(case > 0 || plan.truncation.is_on);
        let [full, truncated] =
            [false, true].map(|is_on| round(truncating(&plan, is_on), &partitions, 2, Isa::best()));
        let count = full.likelihoods().len();
        assert!(
            (truncated.likelihoods()[count - 1] / full.likelihoods()[count - 1] - 1.0).abs()
                < 1e-12
        );
        for (found, expected) in truncated.gaussians().iter().zip(full.gaussians()) {
            let scale = expected.mean.iter().fold(1f64, |most, x| most.max(x * x));
            let [found, expected] =
                [found, expected].map(|it| [&[it.weight][..], &it.mean, &it.covariance].concat());
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12 * scale),
                "{case}"
            );
        }
        for isa in Isa::supported() {
            let spread = round(truncating(&plan, true), &partitions, 1, isa);
            assert!(spread.save().unwrap() == truncated.save().unwrap(), "{case} {isa:?}");
        }
    }
}

#[test]
fn a_round_that_has_left_out_too_much_is_repeated_in_full() {
    // One component takes nearly all of a column's squares, where the plan expects equal shares.
    let (partitions, plan) =
        start(|x, row, column| if row % K > 0 && column == 0 { x / 1e3 } else { x });
    let refused = round(truncating(&plan, true), &partitions, 2, Isa::best());
    assert!(refused.likelihoods().is_empty() && refused.gaussians() == plan.gaussians());
    let [repeated, full] = [refused, plan].map(|it| round(it, &partitions, 2, Isa::best()));
    assert!(repeated.likelihoods().len() == 1 && repeated.gaussians() == full.gaussians());
}

#[test]
fn nothing_is_left_out_of_a_component_that_is_constant_in_a_column() {
    let (partitions, mut plan) =
        start(
            |x, row, column| {
                if column == 0 { f64::from(1 + u8::from(row % K == 0)) } else { 0.3 * x }
            },
        );
    for _ in 0..4 {
        plan = round(plan, &partitions, 2, Isa::best());
    }
    let mut constant = plan
        .gaussians()
        .iter()
        .zip(&plan.truncation.cutoffs)
        .filter(|(it, _)| it.covariance[0] < 1e-13)
        .peekable();
    assert!(constant.peek().is_some() && constant.all(|(_, &cutoff)| cutoff < 1e-20));
}

#[test]
fn the_screen_encloses_every_density() {
    let extremes: [Distortion; 3] = [|x, _, _| 1e7 + x, |x, _, _| 1e-12 * x, |x, _, _| 1e80 * x];
    for (case, distort) in DISTORTIONS.into_iter().chain(extremes).enumerate() {
        let ((partitions, first), cancel) = (start(distort), &Cancel::default());
        for plan in [first.clone(), round(first, &partitions, 2, Isa::best())] {
            let grid = Grid::of(plan.gaussians(), COLUMNS).unwrap();
            for density in Density::of_each(plan.gaussians(), cancel).unwrap() {
                let widest = widest_bounds(&density, &grid, &rows(&partitions, Isa::best()));
                assert!(case > 0 || widest < 0.1, "{widest}");
            }
        }
    }
}

/// Checks each row's bounds. Their width is relative to the logarithm's fall from the peak, plus
/// ten.
fn widest_bounds(density: &Density, grid: &Grid, rows: &LocalRows) -> f64 {
    let (screen, widest) =
        (DensityBounds::new(density, grid).unwrap(), std::sync::Mutex::new(0f64));
    let cache = &mut rows.cache::<()>(LANES, 0).unwrap();
    rows.scan_cached(cache, 0, &Cancel::default(), |span, _, _, padded: &mut PaddedRows| {
        let (mut quantized, mut estimates) = (QuantizedRows::default(), [[0.0; LANES]]);
        padded.fill(span)?;
        with_pairs!(rows.isa, |simd| {
            quantized.fill(simd, padded, grid).unwrap();
            screen.estimate(simd, &quantized, &mut estimates);
            for (at, &estimate) in estimates[0][..padded.count()].iter().enumerate() {
                let group =
                    Vec::from_iter(padded.part(at as u32, 0, COLUMNS).iter().map(|&x| [x; WIDE]));
                let log = density.log_of(simd, &group)[0];
                let (lower, upper) =
                    screen.bounds(estimate, quantized.lengths[at], quantized.errors[at]);
                assert!(
                    (lower..=upper).contains(&(log + density.log_weight)),
                    "{lower} {log} {upper}"
                );
                let mut widest = widest.lock().unwrap();
                *widest = widest.max((upper - lower) / (density.log_peak - log + 10.0));
            }
        });
        Ok::<_, Error>(())
    })
    .unwrap();
    widest.into_inner().unwrap()
}
