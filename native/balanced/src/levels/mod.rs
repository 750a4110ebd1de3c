//! Finds k centers in two levels, so that a row meets only a few times √k of them.
//!
//! The first level finds the *routers*. A row's nearest router is its *cell*. The second level has
//! a fit for each cell, and those share the k centers. In its last rounds, a cell's rows also meet
//! the nearest centers of other cells.

mod cells;

use firesteel_clusters::Shape;
use firesteel_nearest::Centers;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, with_simd};
use firesteel_rounds::{Answer, Cancel, Host};
use firesteel_scan::{Error, LocalRows, Need};
use serde::{Deserialize, Serialize};

use self::cells::Cells;
pub use self::cells::Routes;
use crate::batch::{Batch, Goal, Load, Step};
use crate::sample::Sample;

/// Up to this k, a single level is as quick.
const MOST_IN_ONE_LEVEL: usize = 256;
/// There are so many routers for each √k. With a small k they cost little, so there are more.
const ROUTERS_PER_ROOT: f64 = 3.0;
const FEWEST_ROUTERS: usize = 256;
/// When a row also meets the centers of other cells, it meets so many in all for each √k.
const CANDIDATES_PER_ROOT: f64 = 1.3;
const FEWEST_CANDIDATES: usize = 128;
/// The routers, and the centers of a seeding, settle in so many rounds.
const ITERATIONS: usize = 5;
/// In the last rounds of a level no center is reseeded, and rows meet the centers of other cells.
/// If the loads were uneven, the first holds only for the very last round, and the second for all.
const CALM_ROUNDS: usize = 2;
/// Rounds see so many rows for each center while those grow, and then while they settle.
const GROWING_ROWS: f64 = 64.0;
const SETTLING_ROWS: f64 = 96.0;
/// Centers that settle move so many times as far as their means lie. That also unsettles the sizes.
const RELAXATION: f64 = 1.6;
const RELAXATION_IF_UNEVEN: f64 = 1.25;

/// What the centers are for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Purpose {
    /// They start exact k-means, so their cost matters most, and they settle on all rows.
    Seeding,
    /// They are the model, so their sizes matter most.
    Balance {
        /// The sample usually has about this many rows for each center.
        rows_per_center: u32,
        /// The centers settle in so many rounds.
        iterations: u32,
    },
}

/// The search for k centers, between two rounds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Levels {
    purpose: Purpose,
    seed: i64,
    /// There are none before the second level.
    routers: Centers,
    batch: Batch,
}

/// What the coming round does.
struct Round {
    step: Step,
    sample: Sample,
    /// Whether rows also meet the centers of other cells.
    crosses_cells: bool,
}

impl Purpose {
    fn load(self) -> Load {
        if matches!(self, Self::Seeding) { Load::Cost } else { Load::Size }
    }
}

impl Levels {
    /// Plans the search for the k centers of `shape`.
    pub fn new(shape: &Shape, purpose: Purpose, seed: i64) -> Result<Self, Error> {
        let batch = Batch::new(shape, 1, Goal::InAll(first_goal(shape)), purpose.load())?;
        Ok(Self { purpose, seed, routers: batch.centers().cleared(), batch })
    }

    /// Whether a plan that came over the network suits `shape`.
    pub fn is_consistent(&self, shape: &Shape) -> bool {
        let goal = if self.routers.len() > 0 { shape.k } else { first_goal(shape) };
        self.batch.is_consistent(shape, self.routers.len().max(1), Goal::InAll(goal))
            && shape.allows_points(&self.routers)
            && shape.first_without_direction(&self.routers).is_none()
    }

    /// Returns the most memory that a round takes, and the most centers in one search.
    pub fn need(shape: &Shape, rows: &LocalRows) -> (Need, usize) {
        let batch = Need { shared: Batch::bytes(shape), per_thread: 0 };
        (batch + cells::need(shape, rows, longest_search(shape)), longest_search(shape))
    }

    /// Says what the centers are for.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// Counts the rounds that all k centers have been through.
    pub fn iterations(&self, shape: &Shape) -> usize {
        if self.is_last_level(shape) { self.batch.settled_rounds() } else { 0 }
    }

    /// Estimates the cost of all rows, from the sample of the last round.
    pub fn cost(&self, shape: &Shape) -> f64 {
        let sampled: f64 = self.batch.sizes().iter().map(|&size| size as f64).sum();
        self.batch.cost() * (shape.input.rows as f64 / sampled.max(1.0))
    }

    /// Returns the centers once they are found, and estimates how many of all rows each has. There
    /// are fewer than k if the rows have fewer distinct values.
    pub fn result(&self, shape: &Shape) -> Result<Option<(Centers, Vec<u64>)>, Error> {
        if !self.is_last_level(shape) || self.batch.settled_rounds() < self.level_rounds(shape) {
            return Ok(None);
        }
        let all = self.batch.sizes().iter().map(|&size| u128::from(size));
        let (sampled, mut so_far, mut estimated) = (all.clone().sum::<u128>().max(1), 0, 0);
        // Rounding the running total makes the sizes add up to the number of rows.
        let sizes = all.map(|size| {
            so_far += size;
            let total = (so_far * u128::from(shape.input.rows) / sampled) as u64;
            total - std::mem::replace(&mut estimated, total)
        });
        let centers = self.batch.centers().try_clone().map_err(firesteel_rounds::Error::from)?;
        Ok(Some((centers, memory::collect(sizes)?)))
    }

    /// Answers the coming round for a worker's `rows`.
    pub fn answer(
        &self,
        shape: &Shape,
        rows: &LocalRows,
        routes: &mut Routes,
        cancel: &Cancel,
    ) -> Result<Answer, Error> {
        let Round { step, sample, crosses_cells } = self.round(shape);
        let candidates = |cell| {
            let mut numbers = memory::collect(self.batch.numbers(cell))?;
            if (crosses_cells || numbers.is_empty()) && self.routers.len() > 1 {
                self.add_neighbors(shape, cell, rows.isa, &mut numbers)?;
            }
            // Very uneven cells may have more centers than the reservation allows for.
            let is_long = numbers.len() > longest_search(shape);
            let room =
                is_long.then(|| rows.budget.overdraw(cells::search_bytes(shape, numbers.len())));
            Ok((numbers, room.transpose()?))
        };
        let cells = Cells { shape, routers: &self.routers, sample, rows, cancel };
        self.batch.answer(shape, step, rows, cancel, |tally| cells.feed(routes, tally, candidates))
    }

    /// Moves to the next round.
    pub fn advance(&mut self, shape: &Shape, total: &Answer, host: Host) -> Result<(), Error> {
        self.batch.advance(shape, self.round(shape).step, total, host)?;
        if !self.is_last_level(shape) && self.batch.settled_rounds() >= self.level_rounds(shape) {
            let routers =
                self.batch.centers().try_clone().map_err(firesteel_rounds::Error::from)?;
            (self.routers, self.batch) = (routers, self.batch.next_level(Goal::InAll(shape.k))?);
        }
        Ok(())
    }

    fn is_last_level(&self, shape: &Shape) -> bool {
        self.routers.len() > 0 || first_goal(shape) == shape.k
    }

    /// Returns how many rounds the centers of this level take to settle.
    fn level_rounds(&self, shape: &Shape) -> usize {
        match self.purpose {
            Purpose::Balance { iterations, .. } if self.is_last_level(shape) => iterations as usize,
            _ => ITERATIONS,
        }
    }

    fn round(&self, shape: &Shape) -> Round {
        let left = self.level_rounds(shape).saturating_sub(self.batch.settled_rounds());
        let (is_growing, is_uneven) = (self.batch.is_growing(), self.batch.was_uneven());
        let is_calm = left <= if is_uneven { 1 } else { CALM_ROUNDS };
        // A seeding must see every outlier while it can still reseed.
        let (most_rows, sees_all) = match self.purpose {
            Purpose::Seeding => (f64::INFINITY, true),
            Purpose::Balance { rows_per_center, .. } => {
                (f64::from(rows_per_center) * shape.k as f64, left <= 1)
            }
        };
        let rows_per_center = match is_growing {
            true => GROWING_ROWS,
            false if sees_all && self.is_last_level(shape) => f64::INFINITY,
            false => SETTLING_ROWS,
        };
        let rows = self.batch.enlargement(shape)
            * most_rows.min(rows_per_center * self.batch.centers().len() as f64);
        let relaxation = if is_uneven { RELAXATION_IF_UNEVEN } else { RELAXATION };
        let step = Step {
            relaxation: if is_growing || left <= 1 { 1.0 } else { relaxation },
            reseeds: !is_calm,
            may_repeat: left > 1,
            may_lack_centers: self.batch.settled_rounds() == 0 && !is_calm,
            sees_all_rows: rows >= shape.input.rows as f64,
        };
        let sample = Sample::new(self.seed, rows / shape.input.rows as f64);
        Round { step, sample, crosses_cells: left <= CALM_ROUNDS || is_uneven }
    }

    /// Adds the centers of the cells whose routers lie nearest to that of `cell`.
    fn add_neighbors(
        &self,
        shape: &Shape,
        cell: usize,
        isa: Isa,
        numbers: &mut Vec<usize>,
    ) -> Result<(), Error> {
        let others = (0..self.routers.len()).filter(|&other| other != cell);
        let mut costs = memory::collect(others.map(|other| (0.0, other)))?;
        with_simd!(isa, |simd| for (cost, other) in &mut costs {
            *cost = shape.space.distance.cost(
                simd,
                self.routers.point(cell),
                self.routers.point(*other),
            );
        });
        costs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        // Where sizes were uneven, a few centers tend to draw rows from many cells.
        let usual = FEWEST_CANDIDATES.max((CANDIDATES_PER_ROOT * (shape.k as f64).sqrt()) as usize);
        let is_thorough =
            self.batch.was_uneven() && matches!(self.purpose, Purpose::Balance { .. });
        let in_all = if is_thorough { longest_search(shape) } else { usual };
        let wanted = in_all.saturating_sub(numbers.len());
        Ok(numbers.try_extend(
            costs.iter().flat_map(|&(_, other)| self.batch.numbers(other)).take(wanted),
        )?)
    }
}

/// Returns the most centers that a row meets, unless its own cell has more.
fn longest_search(shape: &Shape) -> usize {
    shape.k.min(2 * first_goal(shape))
}

/// Returns how many centers the first level looks for.
fn first_goal(shape: &Shape) -> usize {
    match shape.k {
        k @ ..=MOST_IN_ONE_LEVEL => k,
        k => FEWEST_ROUTERS.min(k / 2).max((ROUTERS_PER_ROOT * (k as f64).sqrt()) as usize),
    }
}
