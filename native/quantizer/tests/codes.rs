//! Trains and encodes without Spark, and compares with plain loops.

use fastrand::Rng;
use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Row, Store, Values};
use firesteel_nearest::{Centers, Distance, NearestCenters};
use firesteel_numerics::simd::Isa;
use firesteel_quantizer::{CODES, Encoder, Params, Training, Worker};
use firesteel_rounds::{Cancel, Host, Plan};
use firesteel_scan::{InputStats, LocalRows};

fn batch<'a>(values: &'a [f64], entries: &'a [i32]) -> Batch<'a> {
    let columns = values.len() / entries.len();
    Batch { columns, entries, values: Values::F64(values), indices: &[], weights: None }
}

fn centers(values: &[f64], columns: usize) -> Centers {
    let mut centers = Centers::empty(columns, false);
    values.chunks(columns).for_each(|center| centers.push(Row::F64(center)).unwrap());
    centers
}

fn numbers(count: usize, mut draw: impl FnMut() -> f64) -> Vec<f64> {
    (0..count).map(|_| draw()).collect()
}

/// Returns the first nearest of `centers`, and its squared distance.
fn nearest(centers: &[f64], row: &[f64]) -> (usize, f64) {
    let distance = |center: &[f64]| center.iter().zip(row).map(|(c, x)| (x - c) * (x - c)).sum();
    let each = centers.chunks(row.len()).map(distance).enumerate();
    each.fold((0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best })
}

fn error(centers: &[f64], rows: &[f64], width: usize) -> f64 {
    rows.chunks(width).map(|row| nearest(centers, row).1).sum()
}

#[test]
fn a_code_names_the_first_nearest_centers_whatever_the_numbers() {
    let kinds: [fn(&mut Rng) -> f64; 8] = [
        |random| random.f64(),
        |random| random.i32(0..3).into(),
        |random| f64::from(random.i32(0..4)) + 1e-8 * random.f64(),
        |random| 1e9 + random.f64(),
        |random| 1e-162 * random.f64(),
        |random| 1e155 * random.f64(),
        |random| random.f64() * if random.u32(..200) == 0 { 1e25 } else { 1.0 },
        |_| 0.0,
    ];
    let random = &mut Rng::with_seed(1);
    for (kind, (width, subspaces, k)) in (0..kinds.len())
        .flat_map(|kind| [(1, 3, 1), (2, 9, 4), (8, 2, 1), (37, 1, 3)].map(|shape| (kind, shape)))
    {
        let (columns, count) = (width * subspaces, 203);
        let mut draw = |count| numbers(count, || kinds[kind](random));
        let cells = if k == 1 { vec![0.0; columns] } else { draw(k * columns) };
        let codebooks: Vec<_> = (0..subspaces).map(|_| draw(CODES * width)).collect();
        let mut rows = draw(count * columns);
        // These rows lie halfway between two centers, so only rounding decides for them.
        for at in 0..50 * width {
            let halfway = codebooks[0][at] / 2.0 + codebooks[0][at + width] / 2.0;
            rows[at / width * columns + at % width] = halfway;
        }
        let mut expected = Vec::new();
        for row in rows.chunks(columns) {
            let cell = nearest(&cells, row).0;
            let residual: Vec<_> =
                row.iter().zip(&cells[cell * columns..]).map(|(x, c)| x - c).collect();
            expected.extend((cell as u32).to_le_bytes());
            let each = codebooks.iter().zip(residual.chunks(width));
            expected.extend(each.map(|(centers, slice)| nearest(centers, slice).0 as u8));
        }
        for isa in Isa::supported() {
            let cells = NearestCenters::new(centers(&cells, columns), Distance::Euclidean, isa);
            let encoder = Encoder::new(cells.unwrap(), &codebooks, isa).unwrap();
            let found = encoder.encode(batch(&rows, &vec![DENSE_ROW; count])).unwrap();
            assert!(found == expected, "kind {kind}, width {width}, {}", isa.name());
        }
    }
}

/// Deals five partitions out to workers, which are replaced halfway. Each round's plan was saved.
fn train(rows: &[f64], cells: Centers, subspaces: usize, workers: usize, isa: Isa) -> Training {
    let (budget, columns) = (Budget::new(1 << 30), cells.columns());
    let store = Store::new(budget.clone(), vec![], false);
    let parts = rows.chunks((rows.len() / columns).div_ceil(5) * columns).zip(0..);
    let load = |(values, index): (&[f64], u32)| {
        let mut builder = PartitionBuilder::new(store.clone(), index, false, isa);
        builder.push(batch(values, &vec![DENSE_ROW; values.len() / columns])).unwrap();
        builder.finish()
    };
    let partitions: Vec<_> = parts.map(load).collect();
    let input = InputStats::of(partitions.iter().map(|it| it.stats())).unwrap();
    let params = Params { subspaces, sample_rows: 20_000, seed: 7, distance: Distance::Euclidean };
    let (mut plan, cancel) = (Training::new(params, cells, input).unwrap(), &Cancel::default());
    let new_worker = |number| {
        let own: Vec<_> = partitions.iter().skip(number).step_by(workers).cloned().collect();
        Worker::from(LocalRows::new(budget.clone(), &own, isa).unwrap())
    };
    let (mut all, mut round) = (Vec::new(), 0);
    while !plan.is_done() {
        if round % 15 == 0 {
            all = (0..workers).map(new_worker).collect();
        }
        let mut answers = all.iter_mut().map(|worker| plan.answer(worker, cancel).unwrap());
        let mut total = answers.next().unwrap();
        answers.for_each(|answer| total.merge(&answer).unwrap());
        plan.advance(total, Host::alone(isa, cancel)).unwrap();
        (plan, round) = (Training::load(&plan.save().unwrap()).unwrap(), round + 1);
    }
    plan
}

fn codebooks(rows: &[f64], cells: &[f64], columns: usize, subspaces: usize) -> Vec<Vec<f64>> {
    let plan = train(rows, centers(cells, columns), subspaces, 1, Isa::best());
    plan.codebooks().unwrap().chunks(CODES * columns / subspaces).map(<[f64]>::to_vec).collect()
}

#[test]
fn the_codebooks_have_the_same_bits_on_any_workers_and_cpu() {
    let mut random = Rng::with_seed(2);
    let rows = numbers(21_000 * 6, || random.f64().powi(3));
    let train =
        |workers, isa| train(&rows, centers(&rows[..18], 6), 2, workers, isa).codebooks().unwrap();
    let expected = train(1, Isa::best());
    for (isa, workers) in Isa::supported().into_iter().zip(2..) {
        assert!(train(workers, isa) == expected, "{}", isa.name());
    }
}

#[test]
fn new_rows_have_no_more_error_than_after_25_of_lloyds_iterations() {
    let mut random = Rng::with_seed(3);
    let mut draw = || numbers(20_000 * 4, || (0..4).map(|_| random.f64()).product());
    let (rows, unseen) = (draw(), draw());
    let mut lloyds = rows[..CODES * 4].to_vec();
    for _ in 0..25 {
        let mut members = vec![Vec::new(); CODES];
        rows.chunks(4).for_each(|row| members[nearest(&lloyds, row).0].push(row));
        for (at, x) in lloyds.iter_mut().enumerate().filter(|(at, _)| !members[at / 4].is_empty()) {
            let rows = &members[at / 4];
            *x = rows.iter().map(|row| row[at % 4]).sum::<f64>() / rows.len() as f64;
        }
    }
    let ours = &codebooks(&rows, &[0.0; 4], 4, 1)[0];
    assert!(error(ours, &unseen, 4) <= error(&lloyds, &unseen, 4));
}

/// Each value is in a single row, so most rounds do not see it.
#[test]
fn slices_with_few_distinct_residuals_have_no_error() {
    let (columns, count) = (60, 19_000);
    let cells = [vec![0.0; columns], vec![4096.0; columns]].concat();
    let mut rows = cells.repeat(count / 2);
    for (column, value) in (1..columns).flat_map(|column| (1..20).map(move |value| (column, value)))
    {
        rows[(37 * column + value) * columns + column] += (column + value) as f64;
    }
    let found = codebooks(&rows, &cells, columns, 15);
    for (subspace, centers) in found.iter().enumerate() {
        let residuals = rows.chunks(columns).flat_map(|row| &row[4 * subspace..][..4]);
        let residuals: Vec<_> = residuals.map(|x| x % 4096.0).collect();
        let mut distinct: Vec<_> = residuals.chunks(4).collect();
        distinct.dedup();
        assert!(error(centers, &distinct.concat(), 4) < 1e-6, "{subspace}");
    }
    assert_eq!(found.len(), 15);
}

#[test]
fn distinct_rows_are_counted_over_all_workers() {
    for distinct in [1, 255, 256, 257] {
        let rows: Vec<_> = (0..300).map(|at| (at % distinct) as f64).chain([-0.0]).collect();
        let plan = train(&rows, centers(&[0.0], 1), 1, 2, Isa::best());
        assert_eq!(plan.distinct_rows(), Some(distinct.min(CODES)));
        if distinct == CODES {
            assert!(error(&plan.codebooks().unwrap(), &rows, 1) < 1e-6);
        }
    }
}

#[test]
fn a_fill_value_or_a_tiny_scale_does_not_spoil_a_codebook() {
    let mut random = Rng::with_seed(4);
    let rows = numbers(3000 * 3, || random.f64().powi(3));
    let usual = error(&codebooks(&rows, &[0.0; 3], 3, 1)[0], &rows, 3);
    for (fill, scale) in [(1e12, 1.0), (1e24, 1.0), (9.97e36, 1.0), (0.0, 1e-30)] {
        let scaled: Vec<_> = rows.iter().map(|x| x * scale).collect();
        let centers = &codebooks(&[&scaled[..], &[fill, 0.0, 0.0]].concat(), &[0.0; 3], 3, 1)[0];
        assert!(error(centers, &scaled, 3) < 1.1 * usual * scale * scale, "{fill}");
    }
}

#[test]
fn a_slice_is_trained_as_well_beside_a_far_larger_one() {
    let mut random = Rng::with_seed(5);
    let rows = numbers(4 * 2000, || random.f64() - 0.5);
    let first = Vec::from_iter(rows.chunks(4).flat_map(|row| [row[0], row[1]]));
    let [usual, beside] = [1.0, 1e8].map(|scale| {
        let scaled =
            rows.chunks(4).flat_map(|row| [row[0], row[1], scale * row[2], scale * row[3]]);
        error(&codebooks(&Vec::from_iter(scaled), &[0.0; 4], 4, 2)[0], &first, 2)
    });
    assert!(beside < 1.1 * usual, "{beside} against {usual}");
}
