//! The first round draws the sample, which stays on its workers. Each later one is a round of a
//! batch that has a fit for each subspace.

use firesteel_balanced::{Batch, Goal, Load, Sample, Tally};
use firesteel_blocks::Magnitudes;
use firesteel_clusters::Shape;
use firesteel_nearest::{Centers, Distance, NearestCenters};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Error::{self as RoundError, BadAnswer, BadPlan};
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{InputStats, LocalRows, Need};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cells::largest_in;
use crate::encoder::CODES;
use crate::error::{Error, Result};
use crate::schedule::{Round, WINDOWS};
use crate::slices::{self, BATCH_VALUES, Window};

/// The difference of two such values is still a float.
const LARGEST_VALUE: f64 = 1e38;
const ALL_FLOATS: Magnitudes =
    Magnitudes { smallest: f32::from_bits(1) as f64, largest: f32::MAX as f64, fit_f32: true };

/// Holds what the user chooses.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Params {
    /// The number of slices, which must divide the number of columns.
    pub subspaces: usize,
    /// The sample has about this many rows, or else all.
    pub sample_rows: u32,
    /// Decides the sample, and how clusters are split.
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
    /// Counts up to [`CODES`] distinct rows of the sample, once it is drawn.
    distinct: Option<usize>,
    /// Describes the slices. Until the sample is drawn, they may hold any float.
    shape: Shape,
    batch: Batch,
    rounds: u8,
    /// Whether the last round left no codebook that lacks a center and could find one.
    is_complete: bool,
}

/// Holds some partitions, and their part of the sample.
pub struct Worker {
    rows: LocalRows,
    /// The windows were drawn with these params, and for the cells with this digest.
    drawn_for: Option<(Params, u128)>,
    windows: Vec<Window>,
}

impl From<LocalRows> for Worker {
    fn from(rows: LocalRows) -> Self {
        Self { rows, drawn_for: None, windows: Vec::new() }
    }
}

impl Training {
    /// Plans to train on the rows' residuals from the nearest of the dense `cells`.
    pub fn new(params: Params, cells: Centers, input: InputStats) -> Result<Self> {
        let largest = input.values.largest.max(largest_in(&cells));
        if largest > LARGEST_VALUE {
            return Err(Error::Overflow(largest));
        }
        let shape = shape_of(params, &input, ALL_FLOATS).ok_or(BadPlan)?;
        let batch = Batch::new(&shape, params.subspaces, Goal::Each(CODES), Load::Cost)?;
        let plan = Self {
            params,
            input,
            cells,
            distinct: None,
            shape,
            batch,
            rounds: 0,
            is_complete: false,
        };
        if plan.is_consistent() { Ok(plan) } else { Err(BadPlan.into()) }
    }

    /// Returns how many rows of the sample are distinct, up to [`CODES`]. With fewer, the plan ends
    /// without training.
    pub fn distinct_rows(&self) -> Option<usize> {
        self.distinct
    }

    /// Returns the centers of one slice after another, rounded to floats. Where a slice has too few
    /// distinct values, copies of its first center fill the codebook.
    pub fn codebooks(&self) -> Result<Vec<f64>> {
        let mut values = memory::with_capacity(CODES * self.input.columns)?;
        for numbers in (0..self.params.subspaces).map(|subspace| self.batch.numbers(subspace)) {
            for number in numbers.clone().chain([numbers.start; CODES]).take(CODES) {
                self.batch.centers().row(number).for_each(|_, x| values.push(f64::from(x as f32)));
            }
        }
        Ok(values)
    }

    /// Returns the most memory that any round takes, for a worker with these `rows`.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let (columns, own) = (self.input.columns as u64, rows.stats().rows);
        // The size of a worker's sample varies far less than this allows for.
        let sampled = own.min((1.05 * self.share() * own as f64) as u64 + 1024);
        let cells = 2 * NearestCenters::bytes(self.cells.len(), self.input.columns);
        let widest = shape_of(self.params, &self.input, ALL_FLOATS).unwrap_or(self.shape);
        let per_thread = (2 << 20)
            + rows.reading_bytes()
            + 16 * (rows.longest_block() + 2 * BATCH_VALUES) as u64
            + 256 * (self.cells.len() as u64 + 2 * columns)
            + 2 * NearestCenters::bytes(CODES, self.shape.space.columns);
        Need { shared: sampled * (4 * columns + 24) + cells + Batch::bytes(&widest), per_thread }
    }

    fn share(&self) -> f64 {
        f64::from(self.params.sample_rows) / self.input.rows as f64
    }

    fn round(&self) -> Round {
        Round::new(self.rounds.into(), self.input.rows.min(self.params.sample_rows.into()) as usize)
    }

    /// Draws the worker's part of the sample, unless it has that already.
    fn draw(&self, worker: &mut Worker, cancel: &Cancel) -> Result<()> {
        let Params { subspaces, seed, distance, .. } = self.params;
        let purpose = Some((self.params, self.cells.digest(self.cells.len())));
        if worker.drawn_for != purpose {
            (worker.drawn_for, worker.windows) = (None, Vec::new());
            let cells = self.cells.try_clone().map_err(RoundError::from)?;
            let cells = NearestCenters::new(cells, distance, worker.rows.isa)?;
            let sample = Sample::new(seed, self.share());
            worker.windows = slices::draw(&worker.rows, sample, &cells, subspaces, cancel)?;
            worker.drawn_for = purpose;
        }
        Ok(())
    }

    /// Gives each fit its rows of this `round`. A fit that still lacks centers when the others have
    /// grown gets all windows, since its missing values may be rare.
    fn feed(&self, round: &Round, worker: &Worker, tally: &Tally) -> Result<(), RoundError> {
        let (subspaces, columns) = (self.params.subspaces, self.shape.space.columns);
        let parts = (2 * rayon::current_num_threads()).div_ceil(subspaces).min(WINDOWS);
        (0..subspaces * parts).into_par_iter().with_max_len(1).try_for_each(|task| {
            let (subspace, numbers) = (task / parts, self.batch.numbers(task / parts));
            let sees_all = round.step.sees_all_rows && numbers.len() < CODES;
            let windows = if sees_all { 0..WINDOWS } else { round.windows.clone() };
            tally.fit(numbers, |fit| {
                let mut own = windows.skip(task % parts).step_by(parts);
                own.try_for_each(|at| {
                    worker.windows[at % WINDOWS].feed(subspace, columns, fit, worker.rows.isa)
                })
            })
        })
    }

    fn read_survey(&mut self, total: &Answer) -> Result<()> {
        let (mut values, mut digests) = (Magnitudes::NONE, Vec::new());
        for (part, some) in total.read_records::<(Magnitudes, Vec<u64>)>()? {
            values = values.union(part);
            digests.try_extend(some)?;
        }
        self.distinct = Some(distinct(digests).len());
        self.shape = shape_of(self.params, &self.input, values).ok_or(BadAnswer)?;
        Ok(())
    }
}

/// Reports the range of a worker's sample, and some distinct rows of it.
fn survey(windows: &[Window], isa: Isa) -> Result<Answer> {
    let mut answer = Answer::default();
    let values: Vec<_> = windows.par_iter().map(|window| window.magnitudes(isa)).collect();
    for (values, window) in values.into_iter().zip(windows) {
        answer.push_record(&(values, distinct(memory::copied(&window.digests)?)))?;
    }
    Ok(answer)
}

/// Keeps up to [`CODES`] distinct ones of the `digests`.
fn distinct(mut digests: Vec<u64>) -> Vec<u64> {
    digests.sort_unstable();
    digests.dedup();
    digests.truncate(CODES);
    digests
}

/// Describes dense slices of the `input` that have these `values`.
fn shape_of(params: Params, input: &InputStats, values: Magnitudes) -> Option<Shape> {
    let columns = input.columns.checked_div(params.subspaces)?;
    let (entries, norms) = (input.rows.checked_mul(columns as u64)?, Magnitudes::NONE);
    let slices = InputStats { columns, entries, has_sparse_rows: false, values, norms, ..*input };
    Shape::new(params.subspaces.checked_mul(CODES)?, Distance::Euclidean, slices, 0.0)
}

impl Plan for Training {
    type Worker = Worker;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.distinct.is_some_and(|distinct| distinct < CODES)
            || (self.is_complete && self.round().windows.is_empty())
    }

    fn answer(&self, worker: &mut Worker, cancel: &Cancel) -> Result<Answer> {
        worker.rows.require_part_of(&self.input)?;
        let workspace = worker.rows.workspace.clone();
        workspace.reserve(self.need(&worker.rows), "the sample and its codebooks")?;
        workspace.run(|| {
            self.draw(worker, cancel)?;
            if self.distinct.is_none() {
                return survey(&worker.windows, worker.rows.isa);
            }
            let round = &self.round();
            let feed = |tally: &Tally| self.feed(round, worker, tally);
            Ok(self.batch.answer(&self.shape, round.step, &worker.rows, cancel, feed)?)
        })
    }

    fn advance(&mut self, total: Answer, host: Host) -> Result<()> {
        if self.distinct.is_none() {
            return self.read_survey(&total);
        }
        let settled = self.batch.settled_rounds();
        self.batch.advance(&self.shape, self.round().step, &total, host)?;
        self.is_complete = self.batch.settled_rounds() > settled;
        self.rounds = self.rounds.saturating_add(1);
        Ok(())
    }

    fn is_consistent(&self) -> bool {
        let Self { params, input, cells, shape, .. } = self;
        input.is_consistent()
            && params.sample_rows > 0
            && input.columns.is_multiple_of(params.subspaces)
            && (cells.columns(), cells.is_sparse()) == (input.columns, false)
            && shape_of(*params, input, shape.input.values) == Some(*shape)
            && self.batch.is_consistent(shape, params.subspaces, Goal::Each(CODES))
    }
}
