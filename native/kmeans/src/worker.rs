//! The side of a round that holds rows.

use std::sync::Arc;

use firesteel_balanced::Routes;
use firesteel_clusters::Shape;
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::{LocalRows, Need};

use crate::Centers;
use crate::error::Result;
use crate::lloyd::{Assignment, Lloyd};
use crate::pass::Pass;
use crate::seeding::NearestCandidates;

/// Answers the rounds of a [`Training`](crate::Training) for some partitions.
///
/// It remembers labels and bounds from round to round, but only to save time: it checks what they
/// were computed for, so it can serve any plan on these rows, in any order.
pub struct Worker {
    rows: LocalRows,
    /// The cache is valid only for plans of this shape.
    shape: Option<Shape>,
    cache: Cache,
}

/// What one round leaves for the next.
#[derive(Default)]
pub(crate) struct Cache {
    pub seeding: NearestCandidates,
    pub routes: Routes,
    /// A round takes this out while it works, so that one that fails leaves none half-made.
    pub assignment: Option<Assignment>,
    statistics: Statistics,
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
        Self { rows, shape: None, cache: Cache::default() }
    }

    /// Its statistics so far.
    pub fn statistics(&self) -> Statistics {
        self.cache.statistics
    }

    /// Runs a round within the memory that it `needs`, after forgetting what it has no use for.
    pub(crate) fn within(
        &mut self,
        shape: &Shape,
        is_seeding: bool,
        cancel: &Cancel,
        needs: impl FnOnce(&LocalRows) -> Need,
        round: impl FnOnce(Pass, &mut Cache) -> Result<Answer> + Send,
    ) -> Result<Answer> {
        let Self { rows, cache, .. } = self;
        rows.require_part_of(&shape.input)?;
        if self.shape.replace(*shape) != Some(*shape) {
            cache.clear();
        } else if is_seeding {
            cache.assignment = None;
        } else {
            (cache.seeding, cache.routes) = Default::default();
        }
        let need = needs(rows);
        let reserve = || rows.workspace.reserve(need, "the centers and their sums");
        reserve().or_else(|_| {
            // The budget can spill rows to make room, but only this worker can give up its cache.
            cache.clear();
            reserve()
        })?;
        rows.workspace.run(|| round(Pass { shape, rows, cancel }, cache))
    }
}

impl Cache {
    fn clear(&mut self) {
        *self = Self { statistics: self.statistics, ..Self::default() };
    }

    /// Rows count as moved against their labels by the `previous` centers. So a worker that is new,
    /// or has answered other rounds since, first repeats the iteration with those.
    pub(crate) fn iterate(
        &mut self,
        pass: Pass,
        lloyd: &Lloyd,
        previous: Option<&Arc<Centers>>,
        passes_left: u32,
    ) -> Result<Answer> {
        let earlier = self.assignment.take().filter(|_| previous.is_some());
        let mut assignment = Assignment::resume(earlier, pass, &lloyd.centers, true)?;
        if let Some(missed) = previous.filter(|previous| assignment.has_missed(previous)) {
            assignment.iterate(
                pass,
                &Lloyd::for_sums(pass.shape, Arc::clone(missed))?,
                passes_left,
            )?;
        }
        let (answer, distances) = assignment.iterate(pass, lloyd, passes_left)?;
        self.assignment = Some(assignment);
        self.statistics.distances_computed += distances;
        self.statistics.distances_possible += pass.rows.stats().rows * lloyd.centers.len() as u64;
        Ok(answer)
    }
}
