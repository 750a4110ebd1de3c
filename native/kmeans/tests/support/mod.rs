//! Data, and a fit driven the way an exchange drives it.

use std::ops::Range;
use std::sync::Arc;

use firesteel_blocks::{Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Store, Values};
use firesteel_kmeans::{Distance, Error, Init, Isa, Params, Training, Worker};
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::LocalRows;

/// Draws the tests' numbers with the generator SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ z >> 31
    }

    pub fn unit(&mut self) -> f64 {
        (self.word() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound as u64) as usize
    }
}

#[derive(Clone, Default)]
pub struct Data {
    pub rows: Vec<Vec<f64>>,
    pub weights: Option<Vec<f64>>,
    pub as_sparse: bool,
}

impl Data {
    pub fn column(values: impl IntoIterator<Item = f64>) -> Self {
        Self { rows: values.into_iter().map(|x| vec![x]).collect(), ..Self::default() }
    }

    /// Overlapping blobs, of whose values about `density` are set.
    pub fn blobs(seed: u64, rows: usize, columns: usize, density: f64, weighted: bool) -> Self {
        let mut random = Random(seed);
        let means: Vec<Vec<_>> =
            (0..20).map(|_| (0..columns).map(|_| random.unit()).collect()).collect();
        let row = |at: usize| {
            let always = random.below(columns);
            let value = |(column, mean): (usize, &f64)| {
                if column == always || random.unit() < density {
                    mean + random.unit() - 0.8
                } else {
                    0.0
                }
            };
            means[at % 20].iter().enumerate().map(value).collect()
        };
        let rows: Vec<_> = (0..rows).map(row).collect();
        let weights =
            weighted.then(|| rows.iter().map(|_| (3.0 * random.unit() - 0.3).max(0.0)).collect());
        Self { rows, weights, as_sparse: density < 1.0 }
    }

    /// Rounds the data to so few distinct values that blocks code them. The steps are uneven, or
    /// many distances would tie.
    pub fn in_steps(mut self) -> Self {
        self.rows.iter_mut().flatten().for_each(|x| *x = ((*x * 100.0).round() / 100.0).sin());
        self
    }

    /// Five partitions, in blocks of at most 150 rows.
    pub fn load(&self, budget: &Arc<Budget>, distance: Distance) -> Vec<Arc<Partition>> {
        load(&self.batches(5, 150), budget, distance).unwrap()
    }

    /// The batches of each partition.
    pub fn batches(&self, partitions: usize, batch_rows: usize) -> Vec<Vec<OwnedBatch>> {
        let partition = |index: usize| {
            let [start, end] = [index, index + 1].map(|at| self.rows.len() * at / partitions);
            let firsts = (start..end).step_by(batch_rows);
            firsts.map(|first| self.batch(first..first + batch_rows.min(end - first))).collect()
        };
        (0..partitions).map(partition).collect()
    }

    fn batch(&self, range: Range<usize>) -> OwnedBatch {
        let weights = self.weights.as_ref().map(|all| all[range.clone()].to_vec());
        let columns = self.rows[range.start].len();
        let mut batch = OwnedBatch { columns, weights, ..OwnedBatch::default() };
        for row in &self.rows[range] {
            let given: Vec<_> =
                (0..row.len()).filter(|&at| !self.as_sparse || row[at] != 0.0).collect();
            batch.entries.push(if self.as_sparse { given.len() as i32 } else { DENSE_ROW });
            batch.values.extend(given.iter().map(|&at| row[at]));
            batch.indices.extend(given.iter().filter(|_| self.as_sparse).map(|&at| at as i32));
        }
        batch
    }
}

#[derive(Default)]
pub struct OwnedBatch {
    columns: usize,
    entries: Vec<i32>,
    values: Vec<f64>,
    indices: Vec<i32>,
    weights: Option<Vec<f64>>,
}

pub fn load(
    batches: &[Vec<OwnedBatch>],
    budget: &Arc<Budget>,
    distance: Distance,
) -> Result<Vec<Arc<Partition>>, Error> {
    load_into(&Store::new(Arc::clone(budget), vec![std::env::temp_dir()], true), batches, distance)
}

pub fn load_into(
    store: &Arc<Store>,
    batches: &[Vec<OwnedBatch>],
    distance: Distance,
) -> Result<Vec<Arc<Partition>>, Error> {
    let partition = |(index, batches): (u32, &Vec<OwnedBatch>)| {
        let mut builder =
            PartitionBuilder::new(store.clone(), index, distance == Distance::Cosine, Isa::best());
        for &OwnedBatch { columns, ref entries, ref values, ref indices, ref weights } in batches {
            let (values, weights) = (Values::F64(values), weights.as_deref());
            builder.push(Batch { columns, entries, values, indices, weights })?;
        }
        Ok(builder.finish())
    };
    (0..).zip(batches).map(partition).collect()
}

pub fn params(k: usize, distance: Distance, init: Init) -> Params {
    Params { k, max_iterations: 12, tolerance: 0.0, distance, seed: 7, init }
}

pub fn plan(params: &Params, partitions: &[Arc<Partition>]) -> Result<Training, Error> {
    let all_stats: Vec<_> = partitions.iter().map(|partition| partition.stats().clone()).collect();
    Training::new(params.clone(), &all_stats)?.with_silhouette()
}

pub fn new_worker(budget: &Arc<Budget>, partitions: &[Arc<Partition>], isa: Isa) -> Worker {
    Worker::new(LocalRows::new(Arc::clone(budget), partitions, isa).unwrap())
}

pub fn merge(answers: impl Iterator<Item = Answer>) -> Answer {
    answers.reduce(|mut total, part| total.merge(&part).map(|()| total).unwrap()).unwrap()
}

pub fn complete(training: Training, workers: &mut [Worker]) -> Result<Training, Error> {
    complete_on(Isa::best(), training, workers)
}

/// Runs all remaining rounds, and advances the plan with the instruction set `isa`.
pub fn complete_on(
    isa: Isa,
    mut training: Training,
    workers: &mut [Worker],
) -> Result<Training, Error> {
    let cancel = Cancel::default();
    while !training.is_done() {
        let answers: Result<Vec<_>, _> =
            workers.iter_mut().map(|worker| training.answer(worker, &cancel)).collect();
        training.advance(merge(answers?.into_iter().rev()), Host::alone(isa, &cancel))?;
    }
    Ok(training)
}

pub fn fit(data: &Data, params: &Params) -> Result<Training, Error> {
    let budget = Budget::new(1 << 32);
    let partitions = data.load(&budget, params.distance);
    complete(plan(params, &partitions)?, &mut [new_worker(&budget, &partitions, Isa::best())])
}

pub fn centers(training: &Training) -> Vec<Vec<f64>> {
    let centers = training.model().unwrap().centers;
    (0..centers.len()).map(|at| centers.to_dense(at).unwrap()).collect()
}

/// Returns k times the sum of the clusters' squared shares.
pub fn imbalance(sizes: Vec<f64>) -> f64 {
    let total: f64 = sizes.iter().sum();
    sizes.len() as f64 * sizes.iter().map(|size| (size / total).powi(2)).sum::<f64>()
}
