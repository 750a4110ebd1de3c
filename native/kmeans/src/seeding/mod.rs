//! MLlib's two seedings, as rounds. For the same seed they pick the centers that MLlib picks.

mod duplicates;
mod local;
mod nearest;
mod pick;
mod plus_plus;
mod records;
mod sample;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use firesteel_blocks::PartitionStats;
use firesteel_clusters::Shape;
use firesteel_nearest::Point;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::random::XorShift;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Host};
use firesteel_scan::{ExactTotals, LocalBlock};
use serde::{Deserialize, Serialize};

pub(crate) use nearest::{NearestCandidates, chunk, part_bytes};
use sample::{Position, take_sample};

use crate::Centers;
use crate::error::Result;
use crate::pass::Pass;
use crate::shape::require_directions;

/// A seeding under way.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seeding {
    seed: i32,
    /// k-means|| draws this many times. For `random` it is zero.
    steps: u32,
    /// Distinct rows, in the order in which they were drawn.
    pub candidates: Centers,
    round: Round,
}

#[derive(Clone, Serialize, Deserialize)]
enum Round {
    /// Collects these rows, in this order.
    Fetch(#[serde(deserialize_with = "memory::deserialize")] Vec<Position>),
    /// Sums each row's cost against its nearest candidate.
    Measure { step: u32 },
    /// Collects rows with a chance that grows with their cost.
    Draw { step: u32, total_cost: f64 },
    /// Counts the rows nearest to each candidate.
    Count,
}

impl Seeding {
    /// Starts k-means|| with so many `steps`, or without them MLlib's `random`.
    pub(crate) fn new(
        shape: &Shape,
        partitions: &[&PartitionStats],
        seed: i64,
        steps: Option<u32>,
    ) -> Result<Self> {
        let seed = XorShift::new(seed).int();
        let count = if steps.is_some() { 1 } else { shape.k };
        Ok(Self {
            seed,
            steps: steps.unwrap_or(0),
            candidates: Centers::empty(shape.space.columns, shape.sparse),
            round: Round::Fetch(take_sample(partitions, count, seed)?),
        })
    }

    pub(crate) fn is_consistent(&self, shape: &Shape) -> bool {
        let count = self.candidates.len();
        let round_fits = match self.round {
            Round::Fetch(ref positions) => count == 0 && (1..=shape.k).contains(&positions.len()),
            Round::Measure { step } | Round::Draw { step, .. } => count > 0 && step < self.steps,
            Round::Count => count > shape.k,
        };
        round_fits
            && shape.allows_points(&self.candidates)
            && require_directions(shape, &self.candidates).is_ok()
    }

    /// How many candidates there may be in the end, and how many one step may draw. A step draws 2k
    /// on average. Four standard deviations more happen once in 30,000 fits, and are then added.
    pub(crate) fn most_candidates(&self, shape: &Shape) -> (u64, u64) {
        let drawn = |steps: u32| {
            let mean = 2 * shape.k as u64 * u64::from(steps);
            (1 + mean + 4 * mean.isqrt()).max(shape.k as u64).min(shape.input.rows)
        };
        (drawn(self.steps).max(self.candidates.len() as u64), drawn(self.steps.min(1)))
    }

    /// Returns the memory of the candidates, plus the most that any phase needs beside them. The
    /// phases are searching a chunk of them, collecting one step's records, and the local
    /// k-means++.
    pub(crate) fn shared_bytes(shape: &Shape, in_all: u64, in_one_step: u64, chunk: u64) -> u64 {
        let [all, drawn] = [in_all, in_one_step].map(|it| nearest::candidate_bytes(shape, it));
        let picking = all / 2 + plus_plus::BYTES_PER_POINT * in_all;
        all + nearest::search_bytes(shape, chunk).max(drawn).max(picking)
    }

    pub(crate) fn answer(&self, pass: Pass, nearest: &mut NearestCandidates) -> Result<Answer> {
        let candidates = &self.candidates;
        match self.round {
            Round::Fetch(ref positions) => records::fetch(pass, positions),
            Round::Measure { .. } => {
                nearest.scan(pass, candidates, ExactTotals::ONE.sums(), |_, known, _| {
                    Ok(memory::copied(&known.costs)?)
                })
            }
            Round::Draw { step, total_cost } => self.draw(pass, nearest, step, total_cost),
            Round::Count => nearest.scan(pass, candidates, candidates.len(), |_, known, answer| {
                known.labels.iter().for_each(|&label| answer.sums[label as usize] += 1);
                Ok(Vec::new())
            }),
        }
    }

    /// Draws each row with a chance that grows with its cost, by MLlib's random numbers.
    fn draw(
        &self,
        pass: Pass,
        nearest: &mut NearestCandidates,
        step: u32,
        total_cost: f64,
    ) -> Result<Answer> {
        let among = |place: &LocalBlock, start: usize, costs: &[f64]| {
            let (partition, first) = (place.partition, place.first_row + start as u64);
            let mut random = XorShift::new((self.seed ^ (step << 16 ^ partition) as i32).into());
            random.skip_units(first);
            let chance = |cost: f64| 2.0 * cost * pass.shape.k as f64 / total_cost;
            let drawn = (first..).zip(costs).filter(|&(_, &cost)| random.unit() < chance(cost));
            memory::collect(drawn.map(|(row, _)| Position { partition, row }))
        };
        if let Some(cache) = nearest.known(&self.candidates) {
            let all = Mutex::new(Vec::new());
            pass.rows.visit_entries(cache, |place, range, known| -> Result<()> {
                pass.cancel.check()?;
                let drawn = among(place, range.start, &known.costs)?;
                Ok(all.lock().expect("no piece has panicked").try_extend(drawn)?)
            })?;
            return records::fetch(pass, &all.into_inner().expect("no piece has panicked"));
        }
        // The costs take a pass over the rows, which also has the drawn ones at hand.
        let all = Mutex::new(Vec::new());
        nearest.scan(pass, &self.candidates, 0, |span, known, _| {
            for position in among(span.place, span.range.start, &known.costs)? {
                let point = Point::of(&span.rows, (position.row - span.place.first_row) as usize);
                let records = &mut all.lock().expect("no piece has panicked");
                records::write(position, point, pass.shape.space.columns, records)?;
            }
            Ok(Vec::new())
        })?;
        Ok(Answer { sums: Vec::new(), records: all.into_inner().expect("no piece has panicked") })
    }

    /// Moves to the next round, or returns the initial centers.
    pub(crate) fn advance(
        &mut self,
        shape: &Shape,
        total: &Answer,
        host: Host,
    ) -> Result<Option<Arc<Centers>>> {
        let (drawn, next_step) = match self.round {
            Round::Measure { step } => {
                self.round = Round::Draw { step, total_cost: ExactTotals::ONE.read(total)?[0] };
                return Ok(None);
            }
            Round::Count if shape.counts_rows(&total.sums, &self.candidates) => {
                let weights = memory::collect(total.sums.iter().map(|&count| count as f64))?;
                let centers = local::reduce(shape, &self.candidates, &weights, host)?;
                return Ok(Some(Arc::new(centers)));
            }
            Round::Count => return Err(BadAnswer.into()),
            Round::Fetch(ref positions) => (records::read(total, Some(positions))?, 0),
            Round::Draw { step, .. } => (records::read(total, None)?, step + 1),
        };
        // MLlib's k-means|| makes its candidates dense vectors, and `random` leaves them be.
        records::push_all(drawn, &mut self.candidates, shape, self.steps == 0, host.cancel)?;
        // A duplicate changes no cost and wins no row, so it can go now rather than at the end.
        self.candidates.keep_distinct()?;
        self.round = match next_step {
            step if step < self.steps => Round::Measure { step },
            _ if self.candidates.len() > shape.k => Round::Count,
            _ => {
                let none = self.candidates.cleared();
                return Ok(Some(Arc::new(std::mem::replace(&mut self.candidates, none))));
            }
        };
        Ok(None)
    }
}
