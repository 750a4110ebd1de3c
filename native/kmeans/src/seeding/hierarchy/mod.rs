//! A quick seeding for large k: √k / 2 coarse clusters, and then k centers within their cells.
//!
//! Both levels work alike, and the coarse one has a single cell. They draw rows as k-means++ would,
//! but many in each round, and then move them by a few iterations. No row meets a center of another
//! cell, so a round costs about as much as an iteration with 2√k centers.

mod cells;
mod sample;

use std::sync::{Arc, Mutex};

use firesteel_blocks::PartitionStats;
use firesteel_clusters::{Shape, Sums, Totals};
use firesteel_nearest::{Point, Scratch, labeling_bytes, prepare_search};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::random::{JavaRandom, XorShift};
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Cancel, Host};
use firesteel_scan::{ExactTotals, LocalRows, Need, Span};
use serde::{Deserialize, Serialize};

pub(crate) use self::cells::CellMembers;
use self::cells::{CellRows, Cells};
use self::sample::Sample;
use super::records;
use super::sample::{Position, take_sample};
use crate::Centers;
use crate::error::Result;
use crate::lloyd::move_centers;
use crate::pass::Pass;
use crate::shape::require_directions;

/// A level draws its centers in about so many rounds. Rows of one round do not repel each other.
const DRAWS: u32 = 6;
/// A level gives up after this many draws, which only rows that are nearly all alike reach.
const MOST_DRAWS: u32 = 48;
const COARSE_ITERATIONS: u32 = 5;
const FINE_ITERATIONS: u32 = 3;
/// The coarse level sees a sample of so many rows for each of its centers.
const ROWS_PER_CELL: f64 = 256.0;

/// A hierarchical seeding under way.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hierarchy {
    seed: i64,
    is_fine: bool,
    /// Each cell has one coarse center.
    coarse: Centers,
    /// These are the centers of the current level, which start as copies of the coarse ones.
    centers: Centers,
    #[serde(deserialize_with = "memory::deserialize")]
    cell_of: Vec<u32>,
    round: Round,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Round {
    /// Collects the first center.
    Fetch(Position),
    /// Collects rows with a chance that grows with their share of `total_cost`, and sums their
    /// costs. That total is the last round's, which saves a pass and can only be too high.
    Draw { step: u32, total_cost: f64 },
    /// Moves each center to the mean of its rows.
    Iterate { left: u32 },
}

const FIRST_DRAW: Round = Round::Draw { step: 0, total_cost: f64::INFINITY };

impl Hierarchy {
    pub(crate) fn new(shape: &Shape, partitions: &[&PartitionStats], seed: i64) -> Result<Self> {
        let none = || Centers::empty(shape.space.columns, shape.sparse);
        let round = Round::Fetch(take_sample(partitions, 1, XorShift::new(seed).int())?[0]);
        Ok(Self { seed, is_fine: false, coarse: none(), centers: none(), cell_of: vec![], round })
    }

    pub(crate) fn is_consistent(&self, shape: &Shape) -> bool {
        let (cells, count) = (self.coarse.len(), self.centers.len());
        let round_fits = match self.round {
            Round::Fetch(_) => count == 0 && !self.is_fine,
            Round::Draw { step, .. } => cells > 0 && step < MOST_DRAWS,
            Round::Iterate { left } => cells > 0 && (1..=COARSE_ITERATIONS).contains(&left),
        };
        let allows = |it| shape.allows_points(it) && require_directions(shape, it).is_ok();
        round_fits
            && (cells..=self.goal(shape)).contains(&count)
            && self.cell_of.len() == count
            && self.cell_of.iter().copied().take(cells).eq(0..cells as u32)
            && self.cell_of.iter().all(|&cell| (cell as usize) < cells)
            && allows(&self.coarse)
            && allows(&self.centers)
    }

    /// Returns the memory that its rounds take beyond an iteration's, for a copy and a search of
    /// each cell's centers.
    pub(crate) fn further_need(shape: &Shape, rows: &LocalRows) -> Need {
        let one_cell = labeling_bytes(shape.space, shape.sparse, 1, 0)
            + shape.bytes_of_values(shape.most_values().min(shape.space.columns as u64));
        let by_cell = shape.bytes_of_values(shape.most_values());
        let shared = by_cell + (cell_count(shape) as u64 + 1) * one_cell;
        Need { shared, per_thread: cells::thread_bytes(shape, rows) }
    }

    /// How many centers this level looks for.
    fn goal(&self, shape: &Shape) -> usize {
        if self.is_fine { shape.k } else { cell_count(shape) }
    }

    fn cells(&self, shape: &Shape) -> Cells<'_> {
        let sampled = ROWS_PER_CELL * cell_count(shape) as f64 / shape.input.rows as f64;
        let sample = Sample { seed: self.seed, fraction: if self.is_fine { 1.0 } else { sampled } };
        Cells { coarse: &self.coarse, centers: &self.centers, cell_of: &self.cell_of, sample }
    }

    pub(crate) fn answer(&self, pass: Pass, members: &mut CellMembers) -> Result<Answer> {
        match self.round {
            Round::Fetch(position) => records::fetch(pass, &[position]),
            Round::Draw { step, total_cost } => self.draw(pass, members, step, total_cost),
            Round::Iterate { .. } => self.add_up(pass, members),
        }
    }

    fn draw(&self, pass: Pass, members: &mut CellMembers, step: u32, total: f64) -> Result<Answer> {
        let Pass { shape, rows, .. } = pass;
        let (distance, columns, goal) =
            (shape.space.distance, shape.space.columns, self.goal(shape));
        // Where most draws are duplicates, or a few outliers have all the cost, ever more are
        // tried.
        let growth = 2f64.powi(step.saturating_sub(2 * DRAWS) as i32);
        let wanted = (growth * goal.div_ceil(DRAWS as usize) as f64).min(goal.max(16) as f64);
        let (stream, drawn) = (1 + 2 * step + u32::from(self.is_fine), Mutex::default());
        let units = |span: &Span| {
            let mut random = sample::stream(self.seed, stream, span);
            Ok(memory::collect(span.range.clone().map(|_| random.unit()))?)
        };
        let visit = |span: &Span, found: CellRows, units: &Vec<f64>, answer: &mut Answer| {
            let (costs, mut sum) = (
                distance.costs(rows.isa, &found.rows.rows(), 0, found.labels, found.centers)?,
                0.0,
            );
            for (&index, cost) in found.indices.iter().zip(costs) {
                // A row's cosine with itself may miss one by rounding.
                let is_center = cost <= distance.cost_error(0.0, columns);
                let cost = if is_center { 0.0 } else { cost * span.rows.weight(index) };
                sum += cost;
                if units[index - span.range.start] < cost / total * wanted {
                    let row = span.place.first_row + index as u64;
                    let position = Position { partition: span.place.partition, row };
                    let drawn = &mut drawn.lock().expect("no span has panicked");
                    records::write(position, Point::of(&span.rows, index), columns, drawn)?;
                }
            }
            ExactTotals::ONE.add(answer, 0, sum);
            Ok(())
        };
        let answer =
            members.scan(pass, self.cells(shape), ExactTotals::ONE.sums(), units, visit)?;
        Ok(Answer { records: drawn.into_inner().expect("no span has panicked"), ..answer })
    }

    fn add_up(&self, pass: Pass, members: &mut CellMembers) -> Result<Answer> {
        let Pass { shape, rows, .. } = pass;
        let mut sums = Sums::new(shape, self.centers.len(), 0, &rows.budget)?;
        let adder = sums.adder()?;
        let visit = |span: &Span, found: CellRows, (): &(), _: &mut Answer| {
            let each = found.indices.iter().zip(found.labels);
            let changes = each.map(|(&index, &label)| (index, found.numbers[label as usize], 1.0));
            Ok(adder.add(rows.isa, &span.rows, &memory::collect(changes)?)?)
        };
        let mut answer = members.scan(pass, self.cells(shape), 0, |_| Ok(()), visit)?;
        drop(adder);
        sums.move_into(&mut answer)?;
        Ok(answer)
    }

    /// Moves to the next round, or returns the initial centers.
    pub(crate) fn advance(
        &mut self,
        shape: &Shape,
        total: &Answer,
        host: Host,
    ) -> Result<Option<Arc<Centers>>> {
        match self.round {
            Round::Fetch(position) => {
                let first = records::read(total, Some(&[position]))?;
                records::push_all(first, &mut self.centers, shape, false, host.cancel)?;
                self.begin_level()?;
            }
            Round::Draw { step, .. } => {
                self.take_drawn(shape, total, step, host)?;
                let (step, total_cost) = (step + 1, ExactTotals::ONE.read(total)?[0]);
                let is_short = self.centers.len() < self.goal(shape);
                self.round = match is_short && total_cost > 0.0 && step < MOST_DRAWS {
                    true => Round::Draw { step, total_cost },
                    false if self.is_fine => Round::Iterate { left: FINE_ITERATIONS },
                    false => Round::Iterate { left: COARSE_ITERATIONS },
                };
            }
            Round::Iterate { left } => {
                self.move_centers(shape, total, left == 1, host.cancel)?;
                if left > 1 {
                    self.round = Round::Iterate { left: left - 1 };
                } else if self.is_fine {
                    let none = self.centers.cleared();
                    return Ok(Some(Arc::new(std::mem::replace(&mut self.centers, none))));
                } else {
                    self.is_fine = true;
                    self.begin_level()?;
                }
            }
        }
        Ok(None)
    }

    /// Makes a cell of each center.
    fn begin_level(&mut self) -> Result<()> {
        self.coarse = self.centers.select(0..self.centers.len())?;
        self.cell_of = memory::collect(0..self.coarse.len() as u32)?;
        self.round = FIRST_DRAW;
        Ok(())
    }

    /// Adds the distinct rows of `total`, or a random choice of them if they are too many.
    fn take_drawn(
        &mut self,
        shape: &Shape,
        total: &Answer,
        step: u32,
        Host { isa, cancel, .. }: Host,
    ) -> Result<()> {
        let (mut records, mut drawn) = (records::read(total, None)?, self.centers.cleared());
        let mut random = JavaRandom::new(self.seed.wrapping_add(step.into()));
        (1..records.len()).for_each(|last| records.swap(last, random.below(last + 1)));
        records::push_all(records, &mut drawn, shape, true, cancel)?;
        drawn.keep_distinct()?;
        let count = drawn.len().min(self.goal(shape) - self.centers.len());
        if count > 0 {
            let search = prepare_search(shape.space, &self.coarse, isa, cancel)?;
            let mut cells = memory::zeroed(count)?;
            search.label_all(&drawn.rows(), 0..count, &mut cells, &mut Scratch::default())?;
            self.cell_of.try_extend(cells)?;
        }
        (0..count).try_for_each(|index| self.centers.push(drawn.row(index)))?;
        Ok(cancel.check()?)
    }

    /// Moves the centers to their means. After the last iteration, a center without rows is dropped
    /// unless there are k centers.
    fn move_centers(
        &mut self,
        shape: &Shape,
        total: &Answer,
        is_last: bool,
        cancel: &Cancel,
    ) -> Result<()> {
        let count = self.centers.len();
        let totals = Totals::read(shape, count, &total.sums, &total.records, Vec::new())?;
        let origin = self.coarse.point(0);
        self.centers = move_centers(shape, &self.centers, origin, &totals, 0.0, cancel)?.centers;
        if !shape.allows_norms(&self.centers) {
            return Err(BadAnswer.into());
        }
        let has_rows = |center: &usize| totals.weight(*center) > 0.0;
        if is_last && count < shape.k && (0..count).any(|center| has_rows(&center)) {
            self.centers = self.centers.select((0..count).filter(has_rows))?;
        }
        Ok(())
    }
}

fn cell_count(shape: &Shape) -> usize {
    shape.k.isqrt().div_ceil(2)
}
