//! The first round draws the sample. Each later one gathers some of its slices on every rank, and
//! the ranks share out the fits of those.

use std::ops::Range;

use bytemuck::{cast_slice, pod_read_unaligned};
use firesteel_nearest::{Centers, Distance, NearestCenters};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::{Answer, Cancel, Error::BadAnswer, Host, Plan, bulk};
use firesteel_scan::{InputStats, LocalRows, Need};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::codebook;
use crate::error::{Error, Result};
use crate::sample::{self, Pick};
use crate::screen::CODES;

/// A round gathers as many slices as fit into this, or else one.
const ROUND_BYTES: usize = 32 << 20;
const SPAN_ROWS: usize = 1 << 14;
/// The difference of two such values is still a float.
const LARGEST_VALUE: f64 = 1e38;

/// Holds what the user chooses.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Params {
    /// The number of slices, which must divide the number of columns.
    pub subspaces: usize,
    /// The sample has about this many rows, or else all.
    pub sample_rows: u32,
    /// Decides the sample, and where each fit starts.
    pub seed: i64,
    /// A row's cell is its nearest by this distance.
    pub distance: Distance,
}

/// Describes the training of a product quantizer, between two rounds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Training {
    params: Params,
    input: InputStats,
    cells: Centers,
    /// The sample is sorted by position.
    #[serde(with = "bulk")]
    picks: Vec<Pick>,
    /// Says how many rows of the sample are distinct, once it is drawn.
    distinct: Option<usize>,
    /// Holds the centers of the slices so far, back to back.
    #[serde(with = "bulk")]
    codebooks: Vec<f32>,
}

impl Training {
    /// Plans to train on the rows' residuals from the nearest of the dense `cells`.
    pub fn new(params: Params, cells: Centers, input: InputStats) -> Result<Self> {
        let (picks, codebooks) = (Vec::new(), Vec::new());
        let plan = Self { params, input, cells, picks, distinct: None, codebooks };
        match plan.largest() {
            largest if largest > LARGEST_VALUE => Err(Error::Overflow(largest)),
            _ if plan.is_consistent() => Ok(plan),
            _ => Err(firesteel_rounds::Error::BadPlan.into()),
        }
    }

    /// Returns how many rows of the sample are distinct. With fewer than [`CODES`], the plan ends
    /// without codebooks.
    pub fn distinct_rows(&self) -> Option<usize> {
        self.distinct
    }

    /// Returns the centers of one slice after another, as far as they are fitted.
    pub fn codebooks(&self) -> &[f32] {
        &self.codebooks
    }

    /// Returns the most memory that any round takes, for a worker with these `rows`.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let (count, columns) = (self.sample_rows(), self.input.columns);
        let gathered = count * (sample::record_bytes(self.columns_per_round()) + size_of::<Pick>());
        let cells = NearestCenters::bytes(self.cells.len(), columns);
        // The records are held by the threads that wrote them, merged, and gathered.
        let shared = 4 * gathered + 8 * (CODES + self.cells.len()) * columns;
        let fitting = count * (8 * self.width() + 8) + 32 * CODES * self.width();
        let drawing = 16 * (sample::BATCH_VALUES + 32 * columns) + 256 * self.cells.len();
        let per_thread = rows.reading_bytes() + (fitting.max(drawing) + (2 << 20)) as u64;
        Need { shared: cells + shared as u64, per_thread }
    }

    fn largest(&self) -> f64 {
        let values = self.cells.as_matrix().into_iter().flatten();
        values.fold(self.input.values.largest, |most, x| most.max(x.abs()))
    }

    fn sample_rows(&self) -> usize {
        self.input.rows.min(self.params.sample_rows.into()) as usize
    }

    fn width(&self) -> usize {
        self.input.columns / self.params.subspaces
    }

    fn columns_per_round(&self) -> usize {
        let slices = ROUND_BYTES / (4 * self.width() * self.sample_rows());
        slices.clamp(1, self.params.subspaces) * self.width()
    }

    fn next_columns(&self) -> Range<usize> {
        let first = self.codebooks.len() / CODES;
        first..self.input.columns.min(first + self.columns_per_round())
    }

    fn keep_sample(&mut self, records: &[u8]) -> Result<()> {
        let mut picks: Vec<Pick> =
            memory::collect(records.chunks_exact(size_of::<Pick>()).map(pod_read_unaligned))?;
        picks.sort_unstable_by_key(|pick| pick.digest);
        self.distinct = Some(picks.chunk_by(|a, b| a.digest == b.digest).count());
        picks.sort_unstable_by_key(|pick| (pick.partition, pick.row));
        self.picks = picks;
        if self.is_consistent() { Ok(()) } else { Err(BadAnswer.into()) }
    }

    fn fit_slices(&mut self, records: &[u8], host: Host) -> Result<()> {
        let (width, columns) = (self.width(), self.next_columns());
        let stride = sample::record_bytes(columns.len());
        if records.len() != stride * self.picks.len() {
            return Err(BadAnswer.into());
        }
        // The keys put the rows into a random order, which is the same however they arrived.
        let keyed = |record| -> (u64, &[u8]) {
            let (key, values) = <[u8]>::split_at(record, 8);
            (pod_read_unaligned(key), values)
        };
        let mut shuffled = memory::collect(records.chunks_exact(stride).map(keyed))?;
        shuffled.par_sort_unstable();
        let fit = |slice: usize| -> Result<Vec<f32>> {
            let mut rows = memory::with_capacity(shuffled.len() * width)?;
            for (_, values) in &shuffled {
                let floats = values[4 * slice * width..][..4 * width].as_chunks().0;
                rows.extend(floats.iter().copied().map(f32::from_ne_bytes));
            }
            let seed = self.params.seed.wrapping_add((columns.start + slice * width) as i64);
            Ok(codebook::fit(&rows, width, seed, host.isa, host.cancel)?)
        };
        let ([rank, ranks], count) = (host.peers.place(), columns.len() / width);
        let own = (count * rank / ranks..count * (rank + 1) / ranks).into_par_iter();
        let own: Vec<_> = own.with_max_len(1).map(fit).collect::<Result<_>>()?;
        let all =
            host.peers.gather_numbers(cast_slice(&memory::collect(own.into_iter().flatten())?))?;
        Ok(self.codebooks.try_extend(all.into_iter().map(f32::from_bits))?)
    }
}

impl Plan for Training {
    type Worker = LocalRows;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.distinct.is_some_and(|distinct| distinct < CODES || self.next_columns().is_empty())
    }

    fn answer(&self, worker: &mut LocalRows, cancel: &Cancel) -> Result<Answer> {
        worker.require_part_of(&self.input)?;
        worker.workspace.reserve(self.need(worker), "the sample and its codebooks")?;
        worker.workspace.run(|| {
            if self.distinct.is_some() {
                return worker.scan(SPAN_ROWS, 0, cancel, |span, answer| {
                    sample::read(span, &self.picks, &self.cells, self.next_columns(), answer)
                });
            }
            let Params { seed, distance, .. } = self.params;
            let cells = self.cells.try_clone().map_err(firesteel_rounds::Error::from)?;
            let cells = NearestCenters::new(cells, distance, worker.isa)?;
            let share = self.sample_rows() as f64 / self.input.rows as f64;
            let limit = (share * u64::MAX as f64) as u64;
            worker.scan(SPAN_ROWS, 0, cancel, |span, answer| {
                sample::draw(span, seed, limit, &cells, answer, cancel)
            })
        })
    }

    fn advance(&mut self, total: Answer, host: Host) -> Result<()> {
        match self.distinct {
            None => self.keep_sample(&total.records),
            Some(_) => self.fit_slices(&total.records, host),
        }
    }

    fn is_consistent(&self) -> bool {
        let Self { params, input, cells, picks, .. } = self;
        input.is_consistent()
            && self.sample_rows() > 0
            && input.columns > 0
            && input.columns.is_multiple_of(params.subspaces)
            && (cells.columns(), cells.is_sparse()) == (input.columns, false)
            && picks.iter().all(|pick| (pick.cell as usize) < cells.len())
            && picks.is_sorted_by_key(|pick| (pick.partition, pick.row))
            && self.distinct.is_none_or(|distinct| distinct <= picks.len())
            && self.codebooks.len().is_multiple_of(CODES * self.width())
            && self.codebooks.len() <= CODES * input.columns
    }
}
