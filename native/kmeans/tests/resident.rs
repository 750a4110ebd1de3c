//! The budget is a bound on what the process really uses. There is one test, which has it alone.

#![cfg(all(target_os = "linux", not(miri)))]

use std::sync::Arc;

use firesteel_blocks::{
    BATCH_ROWS, BATCH_VALUE_BYTES, Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Spool,
    Store, Values,
};
use firesteel_kmeans::{Distance, Error, Init, Isa, Params, Training, Worker};
use firesteel_numerics::memory::{self, Allocator};
use firesteel_rounds::{Cancel, Host, Plan};
use firesteel_scan::LocalRows;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Noise, with `entries` of each row's columns set.
#[derive(Clone, Copy, Debug)]
struct Case {
    rows: usize,
    columns: usize,
    entries: usize,
    k: usize,
    has_outlier: bool,
    /// Replaces MLlib's seeding.
    init: Option<&'static Init>,
}

impl Case {
    fn load(self, budget: &Arc<Budget>) -> Arc<Partition> {
        let Self { rows, columns, entries, .. } = self;
        let mut state = 1u64;
        let mut word = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            state >> 11
        };
        let mut builder = PartitionBuilder::new(store(budget), 0, false, Isa::best());
        let most = (BATCH_VALUE_BYTES / 8 / entries).min(BATCH_ROWS);
        for first in (0..rows).step_by(most) {
            let cells = 0..most.min(rows - first) * entries;
            let mut values = Vec::from_iter(cells.clone().map(|_| word() as f64 / 9e15));
            values[0] *= if self.has_outlier && first == 0 { 1e12 } else { 1.0 };
            let (is_sparse, stride) = (entries < columns, columns / entries);
            let column = |at| (at % entries * stride + word() as usize % stride) as i32;
            let indices = Vec::from_iter(cells.filter(|_| is_sparse).map(column));
            let each = if is_sparse { entries as i32 } else { DENSE_ROW };
            let (entries, values) = (&vec![each; values.len() / entries], Values::F64(&values));
            builder
                .push(Batch { columns, entries, values, indices: &indices, weights: None })
                .unwrap();
        }
        builder.finish()
    }

    fn plan(self, partition: &Partition) -> Training {
        let init = self.init.cloned().unwrap_or(Init::Parallel { steps: 2 });
        let distance = Distance::Euclidean;
        let params =
            Params { k: self.k, max_iterations: 3, tolerance: 0.0, distance, seed: 1, init };
        Training::new(params, std::slice::from_ref(partition.stats())).unwrap()
    }
}

fn store(budget: &Arc<Budget>) -> Arc<Store> {
    Store::new(Arc::clone(budget), vec![std::env::temp_dir()], false)
}

/// Runs a fit as the first rank would, with a checkpoint after every round.
fn fit(mut plan: Training, rows: LocalRows) -> Result<Training, Error> {
    let (budget, workspace) = (Arc::clone(&rows.budget), Arc::clone(&rows.workspace));
    let (mut worker, cancel, mut checkpoint) = (Worker::new(rows), Cancel::default(), None);
    while !plan.is_done() {
        let mut total = plan.answer(&mut worker, &cancel)?;
        // An all-gather copies the records.
        total.records = memory::copied(&total.records)?;
        workspace.run(|| plan.advance(total, Host::alone(Isa::best(), &cancel)))?;
        plan.write_to(checkpoint.insert(Spool::new(store(&budget)))).unwrap();
    }
    Ok(plan)
}

fn status(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

/// How far the resident memory rises during `work`.
fn growth<T>(work: impl FnOnce() -> T) -> (T, u64) {
    memory::release_free_pages();
    // This resets the peak.
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = status("VmRSS:");
    (work(), status("VmHWM:").saturating_sub(before))
}

#[test]
fn a_fit_stays_within_the_least_budget_that_admits_it_and_within_larger_ones() {
    let dense = |rows, columns, k| Case {
        rows,
        columns,
        entries: columns,
        k,
        has_outlier: false,
        init: None,
    };
    let cases = [
        dense(400, 16_384, 100),
        dense(2500, 1024, 500),
        Case { has_outlier: true, ..dense(1500, 2048, 300) },
        dense(1_000_000, 4, 20),
        Case { entries: 40, ..dense(10_000, 1 << 20, 10) },
        Case { entries: 40, ..dense(20_000, 10_000, 100) },
        Case { init: Some(&Init::Hierarchical), ..dense(2500, 1024, 500) },
        Case { init: Some(&Init::Balanced { rows_per_center: 256 }), ..dense(2500, 1024, 500) },
        Case { init: Some(&Init::Hierarchical), entries: 40, ..dense(5000, 1 << 18, 50) },
    ];
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for case in cases {
        let budget = Budget::new(0);
        let partition = case.load(&budget);
        let (plan, partitions) = (case.plan(&partition), [partition]);
        let rows = || LocalRows::new(Arc::clone(&budget), &partitions, Isa::best()).unwrap();
        let need = plan.need(&rows());
        let (least, centers) = (need.shared + need.per_thread, 8 * (case.k * case.columns) as u64);
        if case.entries == case.columns && !case.has_outlier && case.init.is_none() {
            assert!(need.shared <= 8 * centers + (1 << 20), "{case:?} needs {need:?}");
        }

        budget.set_limit(least - 1);
        let first_round =
            pool.install(|| plan.answer(&mut Worker::new(rows()), &Cancel::default()));
        assert!(first_round.unwrap_err().to_string().contains("have a budget of"));

        let models = [least, 2 * least].map(|limit| {
            budget.set_limit(limit);
            let (done, grown) = growth(|| pool.install(|| fit(plan.clone(), rows())).unwrap());
            println!("{case:?} grew by {} of {} KiB", grown >> 10, limit >> 10);
            assert!(grown <= limit, "{case:?} grew by {grown} bytes under a budget of {limit}");
            done
        });
        assert!(models[0].model() == models[1].model());
    }
}
