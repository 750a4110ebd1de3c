//! Evaluations, against the silhouette's definition over all pairs of rows.

use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Cancel, Host, Plan, Total};
use firesteel_scan::LocalRows;
use firesteel_scores::Distance::{self, Cosine, Euclidean};
use firesteel_scores::{Evaluation, MAX_CLUSTERS, Outcome, WeightlessClusters};

struct Labeled {
    values: Vec<f64>,
    id: f64,
    weight: f64,
}

/// Rows of which about `density` is set, with ids of every kind, and a few weights that are zero.
fn random_rows(count: usize, columns: usize, density: f64, clusters: usize) -> Vec<Labeled> {
    let mut state = (count * columns) as u64;
    let mut unit = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let row = |_| {
        let cluster = (unit() * clusters as f64) as usize;
        let mut value = |column| match column == cluster % columns {
            true => 2.0 + unit(),
            false => f64::from(unit() < density) * unit(),
        };
        let values = (0..columns).map(&mut value).collect();
        let id = cluster as f64 * [1.0, -1.0, 0.37, 1e300][cluster % 4];
        Labeled { values, id, weight: (3.0 * unit() - 0.3).max(0.0) }
    };
    (0..count).map(row).collect()
}

fn on_a_line(rows: &[(f64, f64, f64)]) -> Vec<Labeled> {
    rows.iter().map(|&(x, id, weight)| Labeled { values: vec![x], id, weight }).collect()
}

/// Rows that are mostly zeros arrive sparse. The plan is saved and loaded before every round.
fn evaluate_on(
    rows: &[Labeled],
    distance: Distance,
    weightless: WeightlessClusters,
    workers: usize,
    isa: Isa,
) -> Outcome {
    let budget = Budget::new(1 << 32);
    let store = Store::new(budget.clone(), vec![], false);
    let partition = |(index, rows): (u32, &[Labeled])| {
        let (mut entries, mut values, mut indices) = (vec![], vec![], vec![]);
        for row in rows {
            let set = Vec::from_iter((0..).zip(&row.values).filter(|(_, x)| **x != 0.0));
            if 2 * set.len() < row.values.len() {
                entries.push(set.len() as i32);
                indices.extend(set.iter().map(|entry| entry.0));
                values.extend(set.iter().map(|entry| entry.1));
            } else {
                entries.push(DENSE_ROW);
                values.extend(&row.values);
            }
        }
        let (ids, weights): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.id, row.weight)).unzip();
        let (columns, values, weights) =
            (rows[0].values.len(), Values::F64(&values), Some(&*weights));
        let batch = Batch { columns, entries: &entries, values, indices: &indices, weights };
        let mut builder =
            PartitionBuilder::new(store.clone(), index, distance == Cosine, Isa::best());
        builder.offer(batch, Some(&ids), None).unwrap();
        builder.finish()
    };
    let partitions = Vec::from_iter((0..).zip(rows.chunks(1 + rows.len() / 5)).map(partition));
    let all_stats = Vec::from_iter(partitions.iter().map(|it| it.stats().clone()));
    let mut plan = Evaluation::new(distance, weightless, &all_stats).unwrap();
    let cancel = Cancel::default();
    while !plan.is_done() {
        let mut total = Total::default();
        for held in partitions.chunks(partitions.len().div_ceil(workers)).rev() {
            let mut worker = LocalRows::new(budget.clone(), held, isa).unwrap();
            total.add(&plan.answer(&mut worker, &cancel).unwrap().encode().unwrap()).unwrap();
        }
        plan.advance(total.take().unwrap(), Host::alone(isa, &cancel)).unwrap();
        plan = Evaluation::load(&plan.save().unwrap()).unwrap();
    }
    plan.outcome().unwrap()
}

fn evaluate(rows: &[Labeled], distance: Distance) -> Outcome {
    evaluate_on(rows, distance, WeightlessClusters::Skip, 1, Isa::best())
}

fn by_pairs(rows: &[Labeled], distance: Distance) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let between = |a: &[f64], b: &[f64]| match distance {
        Euclidean => a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum(),
        Cosine => 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
    };
    let mut sum = 0.0;
    for row in rows {
        let mut clusters = std::collections::HashMap::<u64, (f64, f64)>::new();
        for other in rows.iter().filter(|other| !std::ptr::eq(*other, row) && other.weight > 0.0) {
            let (distances, weight) = clusters.entry(other.id.to_bits()).or_default();
            *distances += other.weight * between(&row.values, &other.values);
            *weight += other.weight;
        }
        if let Some((distances, weight)) = clusters.remove(&row.id.to_bits()) {
            let own = distances / weight;
            let other = clusters.values().map(|it| it.0 / it.1).fold(f64::INFINITY, f64::min);
            sum += row.weight * (other - own) / own.max(other);
        }
    }
    sum / rows.iter().map(|row| row.weight).sum::<f64>()
}

/// Dense, screened, given sparse but measured as dense, sparse, and with sparse sums.
const SHAPES: [(usize, usize, f64, usize); 5] = [
    (201, 3, 1.0, 2),
    (300, 70, 1.0, 90),
    (90, 300, 0.2, 5),
    (400, 100, 0.02, 3),
    (60, 900, 0.02, 9),
];

#[test]
fn any_ids_follow_the_definition() {
    for (count, columns, density, clusters) in SHAPES {
        let rows = random_rows(count, columns, density, clusters);
        for distance in [Euclidean, Cosine] {
            let (ours, plain) = (evaluate(&rows, distance), by_pairs(&rows, distance));
            let is_near = matches!(ours, Outcome::Silhouette(it) if (it - plain).abs() < 1e-12);
            assert!(is_near, "{ours:?} is not {plain}");
        }
    }
}

#[test]
fn a_large_column_among_sparse_ones_cancels_nothing() {
    for offset in [2e3, 1e6] {
        let mut rows = random_rows(120, 900, 0.02, 7);
        rows.iter_mut().for_each(|row| row.values[450] += offset);
        let (ours, plain) = (evaluate(&rows, Euclidean), by_pairs(&rows, Euclidean));
        let is_near = matches!(ours, Outcome::Silhouette(it) if (it - plain).abs() < 1e-10);
        assert!(is_near, "{ours:?} is not {plain}");
    }
}

#[test]
fn no_bit_depends_on_workers_threads_or_the_instruction_set() {
    for (count, columns, density, clusters) in SHAPES {
        let rows = random_rows(count, columns, density, clusters);
        let expected = evaluate(&rows, Cosine);
        for (isa, count) in Isa::supported().into_iter().zip([5, 3, 2]) {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();

            assert_eq!(
                pool.install(|| evaluate_on(&rows, Cosine, WeightlessClusters::Skip, count, isa)),
                expected
            );
        }
    }
}

#[test]
fn what_has_no_silhouette_says_why() {
    let two = |x, id, weight| evaluate(&on_a_line(&[(1.0, 0.0, 1.0), (x, id, weight)]), Euclidean);
    assert_eq!(two(2.0, f64::INFINITY, 1.0), Outcome::Silhouette(0.0));
    assert_eq!(two(2.0, 0.0, 1.0), Outcome::OneCluster);
    assert_eq!(two(2.0, -0.0, 1.0), Outcome::AmbiguousIds);
    assert_eq!(two(2.0, f64::NAN, 1.0), Outcome::AmbiguousIds);
    assert_eq!(two(2.0, 1.0, 0.0), Outcome::WeightlessCluster);
    assert_eq!(two(1e200, 1.0, 1.0), Outcome::TooLarge);
    assert_eq!(evaluate(&[], Euclidean), Outcome::Empty);
    let each_alone = Vec::from_iter((0..MAX_CLUSTERS + 9).map(|id| (1.0, id as f64, 1.0)));
    assert_eq!(evaluate(&on_a_line(&each_alone), Euclidean), Outcome::TooManyClusters);
}

#[test]
fn a_cluster_without_weight_is_skipped_or_refused() {
    let rows = on_a_line(&[(0.0, 1.0, 1.0), (2.0, 1.0, 1.0), (5.0, 2.0, 0.0), (10.0, 3.0, 2.0)]);
    let expected = (96.0 / 100.0 + 60.0 / 64.0) / 4.0;
    assert_eq!(evaluate(&rows, Euclidean), Outcome::Silhouette(expected));
    let refused = evaluate_on(&rows, Euclidean, WeightlessClusters::Refuse, 2, Isa::best());
    assert_eq!(refused, Outcome::WeightlessCluster);
}
