//! Whole plans against plain loops, driven the way an exchange drives them.

use std::sync::Arc;

use firesteel_blocks::{Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Store, Values};
use firesteel_moments::{Error, Moments, Statistic};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Cancel, Host, Plan, Total};
use firesteel_scan::{InputStats, LocalRows};

type Matrix = Vec<Vec<f64>>;

const BOTH: [Statistic; 2] = [Statistic::Gramian, Statistic::Covariance];

/// Columns of very different sizes and means, with about `density` of their values set. The first
/// is a timestamp, and the second a constant.
fn table(rows: usize, columns: usize, density: f64) -> Matrix {
    let mut state = (rows * columns) as u64;
    let mut unit = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let mut value = |column: usize| match column {
        0 => 1.7e12 + (1000.0 * unit()).round(),
        1 => 1e9 / 7.0,
        _ if unit() >= density => 0.0,
        _ => (unit() - 0.4 * (column % 3) as f64) * 10f64.powi(column as i32 % 41 - 20),
    };
    (0..rows).map(|_| (0..columns).map(&mut value).collect()).collect()
}

/// Three partitions, in blocks of at most 700 rows. Most rows that are mostly zeros are given
/// sparse.
fn load(rows: &Matrix, budget: &Arc<Budget>) -> Vec<Arc<Partition>> {
    let store = Store::new(Arc::clone(budget), vec![std::env::temp_dir()], false);
    let partition = |index: usize| {
        let mut builder =
            PartitionBuilder::new(Arc::clone(&store), index as u32, false, Isa::best());
        for block in rows[rows.len() * index / 3..rows.len() * (index + 1) / 3].chunks(700) {
            let (mut entries, mut values, mut indices) = (vec![], vec![], vec![]);
            for row in block {
                let set = Vec::from_iter((0..row.len()).filter(|&at| row[at] != 0.0));
                if 2 * set.len() < row.len() && entries.len() % 50 != 7 {
                    entries.push(set.len() as i32);
                    values.extend(set.iter().map(|&at| row[at]));
                    indices.extend(set.iter().map(|&at| at as i32));
                } else {
                    entries.push(DENSE_ROW);
                    values.extend(row);
                }
            }
            let (columns, values) = (block[0].len(), Values::F64(&values));
            let batch =
                Batch { columns, entries: &entries, values, indices: &indices, weights: None };
            builder.push(batch).unwrap();
        }
        builder.finish()
    };
    (0..3).map(partition).collect()
}

#[derive(Clone, Copy)]
struct Cluster {
    workers: usize,
    threads: usize,
    isa: Isa,
    budget: u64,
}

impl Cluster {
    fn single() -> Self {
        Self { workers: 1, threads: 1, isa: Isa::best(), budget: 1 << 30 }
    }

    fn compute(self, statistic: Statistic, rows: &Matrix) -> Result<Matrix, Error> {
        self.compute_watching(statistic, rows, |_| ())
    }

    fn compute_watching(
        self,
        statistic: Statistic,
        rows: &Matrix,
        mut watch: impl FnMut(&Moments),
    ) -> Result<Matrix, Error> {
        let (budget, cancel) = (Budget::new(self.budget), Cancel::default());
        let partitions = load(rows, &budget);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build().unwrap();
        let mut plan =
            Moments::new(statistic, InputStats::of(partitions.iter().map(|it| it.stats()))?)?;
        while !plan.is_done() {
            watch(&plan);
            plan = Moments::load(&plan.save()?)?;
            let mut total = Total::default();
            for share in partitions.rchunks(3usize.div_ceil(self.workers)) {
                let mut worker = LocalRows::new(Arc::clone(&budget), share, self.isa)?;
                total.add(&pool.install(|| plan.answer(&mut worker, &cancel))?.encode()?)?;
            }
            plan.advance(total.take()?, Host::alone(Isa::best(), &cancel))?;
        }
        let plan = Moments::load(&plan.save()?)?;
        let matrix = plan.matrix().unwrap();
        Ok((0..matrix.size()).map(|column| matrix.column(column).collect()).collect())
    }
}

fn plain_loop(statistic: Statistic, rows: &Matrix) -> Matrix {
    let count = rows.len() as f64;
    let column = |at: usize| {
        let values = rows.iter().map(|row| row[at]);
        if statistic == Statistic::Gramian {
            return Vec::from_iter(values);
        }
        let mean = values.clone().map(|x| x - rows[0][at]).sum::<f64>() / count;
        values.map(|x| x - rows[0][at] - mean).collect()
    };
    let columns = Vec::from_iter((0..rows[0].len()).map(column));
    let divisor = if statistic == Statistic::Gramian { 1.0 } else { count - 1.0 };
    let cell = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>() / divisor;
    columns.iter().map(|a| columns.iter().map(|b| cell(a, b)).collect()).collect()
}

/// A cell may be off by a share of its two columns' sizes, so a constant column's must be zero.
fn assert_as_plain_loop(rows: &Matrix) {
    for statistic in BOTH {
        let found = Cluster::single().compute(statistic, rows).unwrap();
        let expected = plain_loop(statistic, rows);
        assert_eq!(found.len(), expected.len());
        for (i, j) in (0..found.len()).flat_map(|i| (0..found.len()).map(move |j| (i, j))) {
            let (found, wanted) = (found[i][j], expected[i][j]);
            let allowed = 1e-12 * expected[i][i].sqrt() * expected[j][j].sqrt();
            assert!((found - wanted).abs() <= allowed, "{statistic:?} {i} {j}: {found} {wanted}");
        }
    }
}

/// Dense; sparse by either kernel; both within one partition; and stored as f32 or as codes.
fn tables() -> Vec<Matrix> {
    let mapped = |change: fn(f64) -> f64| -> Matrix {
        table(900, 30, 1.0).iter().map(|row| row.iter().map(|&x| change(x)).collect()).collect()
    };
    vec![
        table(7000, 5, 1.0),
        table(900, 110, 1.0),
        table(900, 200, 0.03),
        table(900, 50, 0.35),
        [table(800, 60, 0.02), table(100, 60, 1.0), table(2000, 60, 0.02)].concat(),
        mapped(|x| f64::from(x as f32)),
        mapped(|x| (x.to_bits() % 7) as f64 / 3.0),
    ]
}

#[test]
fn every_kind_of_row_gives_a_plain_loops_matrix() {
    tables().iter().for_each(assert_as_plain_loop);
}

#[test]
fn so_does_every_width_around_the_edges_of_tiles() {
    for columns in (1..=26).chain(94..=99) {
        assert_as_plain_loop(&table(2 + columns % 5, columns, 0.9));
    }
}

#[test]
fn so_do_zeros_outliers_and_the_ends_of_the_range() {
    assert_as_plain_loop(&vec![vec![0.0; 3]; 5]);
    let mut rows = table(3000, 6, 1.0);
    for (index, row) in rows.iter_mut().enumerate() {
        row[2] = if index == 1234 { 1e129 } else { 1.0 };
        row[3] *= 1e-120;
        row[4] = if index % 2 == 0 { 5e-324 } else { -1e130 };
    }
    assert_as_plain_loop(&rows);
}

#[test]
fn a_sparse_row_may_lack_a_column_that_most_have() {
    let mut rows = table(600, 100, 0.02);
    for row in &mut rows {
        (row[50], row[99]) = (3.0, 4.5);
    }
    for (index, row) in rows.iter_mut().enumerate().step_by(7) {
        row[[0, 50, 99][index % 3]] = 0.0;
    }
    assert_as_plain_loop(&rows);
}

#[test]
fn the_bits_depend_on_neither_workers_nor_threads_nor_instruction_set() {
    let bits = |matrix: Matrix| Vec::from_iter(matrix.concat().into_iter().map(f64::to_bits));
    for (rows, statistic) in tables().iter().flat_map(|rows| BOTH.map(|it| (rows, it))) {
        let expected = bits(Cluster::single().compute(statistic, rows).unwrap());
        for (isa, workers) in Isa::supported().into_iter().zip([3, 2].into_iter().cycle()) {
            let cluster = Cluster { workers, threads: 6 - workers, isa, ..Cluster::single() };
            assert!(bits(cluster.compute(statistic, rows).unwrap()) == expected, "{}", isa.name());
        }
    }
}

#[test]
fn a_small_budget_gives_the_same_bits_or_is_refused_in_the_first_round() {
    // A triangle takes 4 MB, and each of the four threads needs about 1 MB.
    let rows = table(120, 1000, 1.0);
    let within = |budget| Cluster { threads: 4, budget, ..Cluster::single() };
    let expected = Cluster::single().compute(Statistic::Covariance, &rows).unwrap();
    for budget in [13 << 20, 17 << 20] {
        assert!(within(budget).compute(Statistic::Covariance, &rows).unwrap() == expected);
    }
    let first_only = |plan: &Moments| assert_eq!(plan.phase(), "measuring");
    let refusal = within(8 << 20).compute_watching(Statistic::Covariance, &rows, first_only);
    assert!(refusal.unwrap_err().to_string().contains("pairs of columns need"));
}

#[test]
fn input_past_the_limits_is_refused() {
    let refusal = |statistic, rows| Cluster::single().compute(statistic, &rows).unwrap_err();
    assert!(matches!(refusal(BOTH[0], vec![]), Error::TooFewRows { found: 0, needed: 1 }));
    assert!(matches!(refusal(BOTH[1], vec![vec![1.0]]), Error::TooFewRows { found: 1, needed: 2 }));
    assert!(matches!(refusal(BOTH[0], vec![vec![-1e131]]), Error::Overflow(_)));
    for columns in [0, Moments::MAX_COLUMNS + 1] {
        assert!(matches!(
            refusal(BOTH[0], vec![vec![0.0; columns]]),
            Error::ColumnsOutOfRange { .. }
        ));
    }
}

#[test]
fn a_damaged_plan_is_refused_or_runs_without_a_panic() {
    let (rows, budget, cancel) = (table(9, 3, 1.0), Budget::new(1 << 30), Cancel::default());
    let mut worker = LocalRows::new(budget.clone(), &load(&rows, &budget), Isa::best()).unwrap();
    let mut refused = 0;
    let damage = |plan: &Moments| {
        let saved = plan.save().unwrap();
        for bit in 0..8 * saved.len() {
            let mut damaged = saved.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let outcome = Moments::load(&damaged).map_err(Error::from).and_then(|mut plan| {
                plan.advance(plan.answer(&mut worker, &cancel)?, Host::alone(Isa::best(), &cancel))
            });
            refused += usize::from(outcome.is_err());
        }
    };
    Cluster::single().compute_watching(Statistic::Covariance, &rows, damage).unwrap();
    assert!(refused > 100);
}
