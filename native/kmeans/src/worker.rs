//! The side of a round that holds rows.

use std::sync::Arc;

use firesteel_clusters::Shape;
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::{LocalRows, Need};

use crate::Centers;
use crate::error::Result;
use crate::lloyd::{Assignment, Finish, Lloyd};
use crate::pass::Pass;
use crate::scoring::Scoring;
use crate::seeding::hierarchy::{CellMembers, Hierarchy};
use crate::seeding::{NearestCandidates, Seeding};

/// Answers the rounds of a [`Training`](crate::Training) for some partitions.
///
/// It remembers labels and bounds from round to round, but only to save time: it checks what they
/// were computed for, so it can serve any plan on these rows, in any order.
pub struct Worker {
    rows: LocalRows,
    /// The cache is valid only for plans of this shape.
    shape: Option<Shape>,
    cache: Cache,
    statistics: Statistics,
}

#[derive(Default)]
struct Cache {
    seeding: NearestCandidates,
    cells: CellMembers,
    assignment: Option<Assignment>,
}

/// How much the bounds saved a worker in the iterations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Counts the distances between a row and a center that it screened.
    pub distances_computed: u64,
    /// Counts those that it would have screened without bounds: rows × centers × iterations.
    pub distances_possible: u64,
}

impl From<LocalRows> for Worker {
    fn from(rows: LocalRows) -> Self {
        Self::new(rows)
    }
}

impl Worker {
    /// A worker that answers for `rows`.
    pub fn new(rows: LocalRows) -> Self {
        Self { rows, shape: None, cache: Cache::default(), statistics: Statistics::default() }
    }

    /// Its statistics so far.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    pub(crate) fn seed(
        &mut self,
        shape: &Shape,
        seeding: &Seeding,
        cancel: &Cancel,
    ) -> Result<Answer> {
        seeding.answer(Pass { shape, rows: &self.rows, cancel }, &mut self.cache.seeding)
    }

    pub(crate) fn seed_in_cells(
        &mut self,
        shape: &Shape,
        hierarchy: &Hierarchy,
        cancel: &Cancel,
    ) -> Result<Answer> {
        hierarchy.answer(Pass { shape, rows: &self.rows, cancel }, &mut self.cache.cells)
    }

    /// Rows count as moved against their labels by the `previous` centers. So a worker that is new,
    /// or has answered other rounds since, first repeats the iteration with those.
    pub(crate) fn iterate(
        &mut self,
        shape: &Shape,
        lloyd: &Lloyd,
        previous: Option<&Arc<Centers>>,
        cancel: &Cancel,
    ) -> Result<Answer> {
        self.cache.assignment.take_if(|_| previous.is_none());
        let mut assignment = self.assignment(shape, &lloyd.centers, true, cancel)?;
        let pass = Pass { shape, rows: &self.rows, cancel };
        if let Some(missed) = previous.filter(|previous| assignment.has_missed(previous)) {
            assignment.iterate(pass, &Lloyd::for_sums(shape, Arc::clone(missed))?)?;
        }
        let (answer, distances) = assignment.iterate(pass, lloyd)?;
        self.cache.assignment = Some(assignment);
        self.statistics.distances_computed += distances;
        self.statistics.distances_possible += self.rows.stats().rows * lloyd.centers.len() as u64;
        Ok(answer)
    }

    pub(crate) fn score(
        &mut self,
        shape: &Shape,
        scoring: &Scoring,
        centers: &Arc<Centers>,
        cancel: &Cancel,
    ) -> Result<Answer> {
        let mut assignment = self.assignment(shape, centers, false, cancel)?;
        let pass = Pass { shape, rows: &self.rows, cancel };
        let answer = scoring.answer(pass, &mut assignment, centers)?;
        self.cache.assignment = Some(assignment);
        Ok(answer)
    }

    pub(crate) fn finish(
        &mut self,
        shape: &Shape,
        finish: &Finish,
        cancel: &Cancel,
    ) -> Result<Answer> {
        let first = finish.previous.as_ref().unwrap_or(&finish.centers);
        let assignment = self.assignment(shape, first, false, cancel)?;
        assignment.finish(Pass { shape, rows: &self.rows, cancel }, finish)
    }

    /// Takes the assignment out of the cache, so that a round that fails leaves none half-made.
    fn assignment(
        &mut self,
        shape: &Shape,
        centers: &Arc<Centers>,
        more_to_come: bool,
        cancel: &Cancel,
    ) -> Result<Assignment> {
        let pass = Pass { shape, rows: &self.rows, cancel };
        Assignment::resume(self.cache.assignment.take(), pass, centers, more_to_come)
    }

    /// Runs a round within the memory that it `needs`, after forgetting what it has no use for.
    pub(crate) fn within(
        &mut self,
        shape: &Shape,
        is_seeding: bool,
        needs: impl FnOnce(&LocalRows) -> Need,
        round: impl FnOnce(&mut Self) -> Result<Answer> + Send,
    ) -> Result<Answer> {
        self.rows.require_part_of(&shape.input)?;
        if self.shape.replace(*shape) != Some(*shape) {
            self.cache = Cache::default();
        } else if is_seeding {
            self.cache.assignment = None;
        } else {
            (self.cache.seeding, self.cache.cells) = Default::default();
        }
        let (need, workspace) = (needs(&self.rows), Arc::clone(&self.rows.workspace));
        let reserve = || workspace.reserve(need, "the centers and their sums");
        reserve().or_else(|_| {
            // The budget can spill rows to make room, but only this worker can give up its cache.
            self.cache = Cache::default();
            reserve()
        })?;
        workspace.run(|| round(self))
    }
}
