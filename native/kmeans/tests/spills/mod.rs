//! How much of the spilled rows a fit reads, and that reading less changes no bit.

use std::path::Path;
use std::sync::Arc;

use firesteel_blocks::{Budget, Partition, Store};
use firesteel_kmeans::{Distance, Init, Isa, Params, Phase, Training, Worker};
use firesteel_rounds::{Cancel, Host, Plan};
use firesteel_scan::LocalRows;

use crate::support::*;

/// Rows that are all on disk.
struct Spilled {
    budget: Arc<Budget>,
    store: Arc<Store>,
    partitions: Vec<Arc<Partition>>,
}

impl Spilled {
    fn new(data: &Data, distance: Distance, directory: &Path) -> Self {
        let budget = Budget::new(1);
        let store = Store::new(budget.clone(), vec![directory.into()], true);
        let partitions = load_into(&store, &data.batches(2, 1000), distance).unwrap();
        budget.set_limit(1 << 30);
        Self { budget, store, partitions }
    }

    /// Lowers the budget to what a fit needs, and this share of the rows' size for their copies.
    fn leave_room(&self, params: &Params, share: f64) {
        let rows = LocalRows::new(self.budget.clone(), &self.partitions, Isa::best()).unwrap();
        let need = unscored(params, &self.partitions).need(&rows);
        // The labels, the sums and the thread's buffers come before the copies.
        let caches = 800_000 + (share * self.store.spilled_bytes() as f64) as u64;
        self.budget.set_limit(need.shared + need.per_thread + caches);
    }

    fn worker(&self, partitions: &[Arc<Partition>], isa: Isa) -> Worker {
        let mut rows = LocalRows::new(self.budget.clone(), partitions, isa).unwrap();
        rows.assumes_slow_disk = true;
        Worker::new(rows)
    }

    /// Fits on one thread. Also returns how many times the rows' size each round of `phase` read.
    fn fit(&self, params: &Params, phase: Phase) -> (Training, Vec<f64>) {
        let (mut plan, cancel) = (unscored(params, &self.partitions), Cancel::default());
        let (mut worker, mut reads) = (self.worker(&self.partitions, Isa::best()), Vec::new());
        pool(1).install(|| {
            while !plan.is_done() {
                let before = bytes_read();
                let answer = plan.answer(&mut worker, &cancel).unwrap();
                let share = (bytes_read() - before) as f64 / self.store.spilled_bytes() as f64;
                reads.extend((plan.phase() == phase).then_some(share));
                plan.advance(answer, Host::alone(Isa::best(), &cancel)).unwrap();
            }
        });
        (plan, reads)
    }
}

fn unscored(params: &Params, partitions: &[Arc<Partition>]) -> Training {
    let stats = Vec::from_iter(partitions.iter().map(|it| it.stats().clone()));
    Training::new(params.clone(), &stats).unwrap()
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Asks the kernel how much this thread has read from files.
fn bytes_read() -> u64 {
    let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

/// Fits the same blocks in memory, and compares every bit.
fn require_same(ours: &Training, data: &Data, params: &Params) {
    let budget = Budget::new(1 << 30);
    let partitions = load(&data.batches(2, 1000), &budget, params.distance).unwrap();
    let worker = new_worker(&budget, &partitions, Isa::best());
    let mut known = unscored(params, &partitions);
    if ours.scores().is_some() {
        known = known.with_silhouette().unwrap();
    }
    let known = complete(known, &mut [worker]).unwrap();
    assert!(ours.save().unwrap() == known.save().unwrap());
}

fn is_one_pass(share: &f64) -> bool {
    (0.99..1.01).contains(share)
}

/// There are more clusters than blobs, so rows keep moving.
fn moving_rows(distance: Distance, is_weighted: bool) -> (Data, Params) {
    (Data::blobs(1, 12_000, 96, 1.0, is_weighted), params(30, distance, crate::PARALLEL))
}

#[test]
fn spilled_rows_are_read_thrice_to_seed_and_once_for_each_later_round() {
    let params = params(3, Distance::Euclidean, crate::PARALLEL);
    let data = Data::blobs(1, 60_000, 8, 1.0, false);
    let spilled = Spilled::new(&data, params.distance, &std::env::temp_dir());
    let seeding = spilled.fit(&params, Phase::Seeding).1;
    let is_as_expected = |pair: &[f64]| pair[0] < 0.01 && is_one_pass(&pair[1]);
    assert!(seeding.len() == 6 && seeding.chunks(2).all(is_as_expected), "{seeding:?}");
    for phase in [Phase::Iterating, Phase::Finishing] {
        let reads = spilled.fit(&params, phase).1;
        assert!(!reads.is_empty() && reads.iter().all(is_one_pass), "{reads:?}");
    }

    // Without room for the rows' costs, a draw takes a pass, but only one.
    let _crowd = spilled.budget.try_cache(spilled.budget.room_for_caches()).unwrap();
    let seeding = spilled.fit(&params, Phase::Seeding).1;
    assert!(seeding[1..].iter().all(is_one_pass), "{seeding:?}");
}

#[test]
fn late_iterations_read_rounded_copies_and_give_the_same_bits() {
    for (distance, is_weighted, is_f32) in [
        (Distance::Euclidean, false, true),
        (Distance::Euclidean, true, false),
        (Distance::Cosine, true, true),
    ] {
        let (mut data, params) = moving_rows(distance, is_weighted);
        data.rows.iter_mut().flatten().filter(|_| is_f32).for_each(|x| *x = f64::from(*x as f32));
        let spilled = Spilled::new(&data, distance, &std::env::temp_dir());
        // The copies are on disk at first, and then in memory.
        for (room, least, most) in [(0.02, 0.12, 0.5), (0.6, 0.001, 0.12)] {
            spilled.leave_room(&params, room);
            let (fitted, reads) = spilled.fit(&params, Phase::Iterating);
            require_same(&fitted, &data, &params);
            assert!(fitted.history()[11].moved_rows > Some(0));
            assert!(reads[8..].iter().all(|it| (least..most).contains(it)), "{reads:?}");
        }
        assert_eq!(spilled.budget.used(), 0);
    }
}

#[test]
fn hostile_rows_give_the_same_bits_through_copies() {
    type Spoil = fn(usize, &mut [f64]);
    let spoilers: [(Distance, Spoil); 6] = [
        (Distance::Euclidean, |_, row| row.iter_mut().for_each(|x| *x += 1e9)),
        (Distance::Euclidean, |_, row| row.iter_mut().for_each(|x| *x = (*x * 3.0).round() * 0.1)),
        (Distance::Euclidean, |at, row| row[5] = if at == 7 { 3.4e38 } else { -0.0 }),
        (Distance::Euclidean, |_, row| row.iter_mut().for_each(|x| *x *= 1e-30)),
        (Distance::Cosine, |at, row| {
            row.iter_mut().filter(|_| at % 50 == 0).for_each(|x| *x *= 1e-9)
        }),
        (Distance::Cosine, |at, row| row.iter_mut().filter(|_| at == 9).for_each(|x| *x *= 1e30)),
    ];
    for (case, (distance, spoil)) in spoilers.into_iter().enumerate() {
        let mut data = Data::blobs(2, 6040, 70, 1.0, false);
        data.rows.iter_mut().enumerate().for_each(|(at, row)| spoil(at, row));
        // Two centers start equal, so the rows of one blob tie exactly.
        let start = Init::Given((0..26).map(|at| data.rows[at % 25].clone()).collect());
        let params = params(26, distance, start);
        let spilled = Spilled::new(&data, distance, &std::env::temp_dir());
        let (fitted, reads) = spilled.fit(&params, Phase::Iterating);
        assert!(
            reads[reads.len() - 2..].iter().all(|&share| share < 0.3),
            "case {case} read {reads:?}"
        );
        require_same(&fitted, &data, &params);

        let isa = Isa::supported().into_iter().cycle().nth(case).unwrap();
        let mut workers =
            Vec::from_iter(spilled.partitions.chunks(1).map(|it| spilled.worker(it, isa)));
        let plan = plan(&params, &spilled.partitions).unwrap();
        let apart = pool(5).install(|| complete(plan, &mut workers)).unwrap();
        require_same(&apart, &data, &params);
    }
}

#[test]
fn copies_serve_blocks_of_any_length_and_spread_beside_rows_in_memory() {
    let mut data = Data::blobs(3, 8040, 96, 1.0, false);
    // Two rows of most blocks widen their ranges by half.
    for (at, row) in data.rows.iter_mut().enumerate().filter(|(at, _)| at % 500 == 0 && *at > 3000)
    {
        row.fill(if at % 1000 == 0 { 1.6 } else { -1.2 });
    }
    let mut spilled = Spilled::new(&data, Distance::Euclidean, &std::env::temp_dir());
    let batches = data.batches(2, 1000);
    let in_memory = load(&batches, &spilled.budget, Distance::Euclidean).unwrap();
    let on_disk = spilled.partitions[0].clone();
    // The number of iterations decides which block has the trial.
    for max_iterations in 9..19 {
        spilled.partitions[0] = if max_iterations == 9 { &in_memory[0] } else { &on_disk }.clone();
        let start = Init::Given(data.rows[1..31].to_vec());
        let params = Params { max_iterations, ..params(30, Distance::Euclidean, start) };
        let (fitted, reads) = spilled.fit(&params, Phase::Iterating);
        assert!(reads[6..].iter().all(|&share| share < 0.2), "{reads:?}");
        require_same(&fitted, &data, &params);
    }
}

#[test]
fn a_disk_that_takes_no_copies_costs_only_time() {
    let directory =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("gone-{}", std::process::id()));
    std::fs::create_dir_all(&directory).unwrap();
    let (data, params) = moving_rows(Distance::Euclidean, false);
    let spilled = Spilled::new(&data, params.distance, &directory);
    std::fs::remove_dir(directory).unwrap();
    spilled.leave_room(&params, 0.02);
    let (fitted, reads) = spilled.fit(&params, Phase::Iterating);
    // Only the trial reads a block more.
    assert_eq!(reads.iter().filter(|share| !is_one_pass(share)).count(), 1, "{reads:?}");
    require_same(&fitted, &data, &params);
}
