//! The jobs that can be timed. Each returns its result as doubles, so that two builds can be
//! compared bit for bit.

use std::env;
use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use firesteel_blocks::{Batch, Budget, Partition, PartitionBuilder, PartitionStats, Row, Store};
use firesteel_kmeans::{Distance, Init, Isa, Params, Training, Worker};
use firesteel_mixture::Mixture;
use firesteel_nearest::{Centers, NearestCenters};
use firesteel_rounds::{Cancel, Host, Plan};
use firesteel_scan::{InputStats, LocalRows};
use firesteel_scores::{Evaluation, Outcome, WeightlessClusters};
use rayon::prelude::*;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Counts what this process has read from a disk, and not from the page cache.
fn bytes_from_disk() -> i64 {
    // SAFETY: the struct holds only integers, and is a valid place for the call to write to.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        512 * usage.ru_inblock
    }
}

/// One run of a job.
pub struct Job<'a> {
    pub batches: &'a [Batch<'a>],
    pub params: &'a Params,
    pub isa: Isa,
    pub budget: Arc<Budget>,
    /// The fields that the job adds to its line of JSON, each followed by a comma.
    pub report: String,
}

impl Job<'_> {
    /// Fits k-means, and returns the centers.
    pub fn kmeans(&mut self) -> Result<Vec<f64>> {
        let (mut rows, stats) = self.load(&[])?;
        rows.assumes_slow_disk = env::var_os("FIRESTEEL_SLOW_DISK").is_some();
        let mut training = Training::new(self.params.clone(), &stats)?;
        let mut worker = Worker::new(rows);
        self.run(&mut training, &mut worker)?;
        let model = training.model().ok_or("a finished fit has a model")?;
        let work = worker.statistics();
        let screened = work.distances_computed as f64 / work.distances_possible.max(1) as f64;
        self.report += &format!(
            r#""iterations": {}, "cost": {}, "screened": {screened:.3}, "#,
            model.iterations, model.cost
        );
        let centers = (0..model.centers.len()).map(|at| model.centers.to_dense(at));
        Ok(centers.collect::<std::result::Result<Vec<_>, _>>()?.concat())
    }

    /// Returns each row's label.
    pub fn transform(&self) -> Result<Vec<f64>> {
        let model = self.model()?;
        let labels = self.batches.par_iter().map(|&batch| model.labels(batch));
        let labels = labels.collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(labels.into_iter().flatten().map(f64::from).collect())
    }

    /// Returns the `n` nearest centers of each row, each followed by its cost.
    pub fn nearest(&self, n: usize) -> Result<Vec<f64>> {
        let model = self.model()?;
        let ranks = self.batches.par_iter().map(|&batch| model.rank(batch, n));
        let ranks = ranks.collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(ranks.iter().flatten().flat_map(|it| [it.center.into(), it.cost]).collect())
    }

    /// Returns the silhouette of the rows with these `labels`.
    pub fn silhouette(&mut self, labels: &[f64]) -> Result<Vec<f64>> {
        let (mut rows, stats) = self.load(labels)?;
        let mut plan = Evaluation::new(self.params.distance, WeightlessClusters::Skip, &stats)?;
        self.run(&mut plan, &mut rows)?;
        match plan.outcome() {
            Some(Outcome::Silhouette(silhouette)) => Ok(vec![silhouette]),
            other => Err(format!("there is no silhouette: {other:?}").into()),
        }
    }

    /// Fits a Gaussian mixture that starts from the first rows, and returns its means.
    pub fn mixture(&mut self) -> Result<Vec<f64>> {
        let (mut rows, stats) = self.load(&[])?;
        let samples = (0..5 * self.params.k as u64).map(|row| (0, row)).collect();
        let max_iterations = self.params.max_iterations as usize;
        let params = firesteel_mixture::Params { max_iterations, tolerance: 0.0 };
        let mut plan = Mixture::new(params, samples, InputStats::of(&stats)?)?;
        self.run(&mut plan, &mut rows)?;
        Ok(plan.gaussians().iter().flat_map(|it| it.mean.iter().copied()).collect())
    }

    fn model(&self) -> Result<NearestCenters> {
        let Init::Given(given) = &self.params.init else {
            return Err("init.f64 is missing".into());
        };
        let mut centers = Centers::empty(given[0].len(), false);
        given.iter().try_for_each(|values| centers.push(Row::F64(values)))?;
        Ok(NearestCenters::new(centers, self.params.distance, self.isa)?)
    }

    /// Loads the batches as one partition for each thread. `labels` is empty, or has one per row.
    fn load(&mut self, mut labels: &[f64]) -> Result<(LocalRows, Vec<PartitionStats>)> {
        let start = Instant::now();
        let store = Store::new(Arc::clone(&self.budget), vec![env::temp_dir()], false);
        let labeled = self.batches.iter().map(|&it| (it, labels.split_off(..it.entries.len())));
        let labeled = Vec::from_iter(labeled);
        let shares = labeled.par_chunks(labeled.len().div_ceil(rayon::current_num_threads()));
        let is_cosine = self.params.distance == Distance::Cosine;
        let partitions = shares.enumerate().map(|(index, share)| {
            let mut builder =
                PartitionBuilder::new(Arc::clone(&store), index as u32, is_cosine, self.isa);
            let pushed = share.iter().try_for_each(|it| builder.offer(it.0, it.1, None).map(drop));
            pushed.map(|()| builder.finish())
        });
        let partitions: Vec<Arc<Partition>> = partitions.collect::<std::result::Result<_, _>>()?;
        self.report += &format!(r#""loading": {:.4}, "#, start.elapsed().as_secs_f64());
        let stats = partitions.iter().map(|partition| partition.stats().clone()).collect();
        Ok((LocalRows::new(Arc::clone(&self.budget), &partitions, self.isa)?, stats))
    }

    fn run<P: Plan>(&mut self, plan: &mut P, worker: &mut P::Worker) -> Result<()> {
        let (cancel, mut rounds, mut reads) = (Cancel::default(), Vec::new(), Vec::new());
        while !plan.is_done() {
            let (start, before) = (Instant::now(), bytes_from_disk());
            rayon::scope(|_| {
                plan.advance(plan.answer(worker, &cancel)?, Host::alone(self.isa, &cancel))
            })?;
            rounds.push(start.elapsed().as_secs_f32());
            reads.push(bytes_from_disk() - before);
        }
        self.report += &format!(r#""rounds": {rounds:.3?}, "bytes_from_disk": {reads:?}, "#);
        Ok(())
    }
}
