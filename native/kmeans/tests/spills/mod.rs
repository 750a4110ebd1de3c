//! How much of the spilled rows a fit reads.

use std::sync::Arc;

use firesteel_blocks::{Budget, Partition, Store};
use firesteel_kmeans::{Distance, Isa, Params, Phase, Training};
use firesteel_rounds::{Cancel, Host, Plan};

use crate::support::*;

/// Rows that are all on disk.
struct Spilled {
    budget: Arc<Budget>,
    store: Arc<Store>,
    partitions: Vec<Arc<Partition>>,
}

impl Spilled {
    fn new(data: &Data, distance: Distance) -> Self {
        let budget = Budget::new(1);
        let store = Store::new(budget.clone(), vec![std::env::temp_dir()], true);
        let partitions = load_into(&store, &data.batches(2, 1000), distance).unwrap();
        budget.set_limit(1 << 30);
        Self { budget, store, partitions }
    }

    /// Fits on one thread. Returns each round's phase, and how many times the rows' size it read.
    fn reads(&self, params: Params) -> Vec<(Phase, f64)> {
        let stats = Vec::from_iter(self.partitions.iter().map(|it| it.stats().clone()));
        let (mut plan, cancel) = (Training::new(params, &stats).unwrap(), Cancel::default());
        let mut worker = new_worker(&self.budget, &self.partitions, Isa::best());
        let mut reads = Vec::new();
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
            while !plan.is_done() {
                let before = bytes_read();
                let answer = plan.answer(&mut worker, &cancel).unwrap();
                let share = (bytes_read() - before) as f64 / self.store.spilled_bytes() as f64;
                reads.push((plan.phase(), share));
                plan.advance(answer, Host::alone(Isa::best(), &cancel)).unwrap();
            }
        });
        reads
    }
}

/// Asks the kernel how much this thread has read from files.
fn bytes_read() -> u64 {
    let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

#[test]
fn spilled_rows_are_read_thrice_to_seed_and_once_for_each_later_round() {
    let params = params(10, Distance::Euclidean, crate::PARALLEL);
    let spilled = Spilled::new(&Data::blobs(1, 20_000, 8, 1.0, false), params.distance);
    let passes =
        |reads: &[(Phase, f64)]| Vec::from_iter(reads.iter().map(|it| it.1.round() as u32));
    let reads = passes(&spilled.reads(params.clone()));
    assert_eq!(reads[..6], [0, 1, 0, 1, 0, 1]);
    assert!(reads.len() > 8 && reads[6..].iter().all(|&passes| passes == 1), "{reads:?}");

    // Without room for the rows' costs, a draw takes a pass, but only one.
    let _hog = spilled.budget.try_cache(spilled.budget.room_for_caches()).unwrap();
    let reads = spilled.reads(params);
    assert!(reads[1..6].iter().all(|it| (0.99..1.01).contains(&it.1)), "{reads:?}");
}
