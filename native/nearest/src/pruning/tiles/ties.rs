//! Puts near-ties off while their rows are fetched from memory.

use firesteel_blocks::Rows;
use firesteel_numerics::memory::TryGrow;

use crate::error::Result;
use crate::labels::NewLabel;
use crate::point::Point;
use crate::search::refiner::Refiner;

/// The rows that wait for the refiner, with their candidates.
#[derive(Default)]
pub(crate) struct PendingTies {
    /// Each row's offset, and where its candidates end.
    rows: Vec<(usize, usize)>,
    candidates: Vec<u32>,
}

impl PendingTies {
    pub(crate) fn push(
        &mut self,
        offset: usize,
        candidates: impl Iterator<Item = u32>,
    ) -> Result<()> {
        self.candidates.try_extend(candidates)?;
        Ok(self.rows.try_push((offset, self.candidates.len()))?)
    }

    /// Whether to settle the ties now. Waiting longer would push the first rows out of the cache.
    pub(crate) fn is_full(&self) -> bool {
        self.candidates.len() >= 1024
    }

    /// Decides all pending ties, and appends their labels to `new_labels`. The offsets count from
    /// `first`.
    pub(crate) fn settle(
        &mut self,
        refiner: Refiner,
        rows: &Rows,
        first: usize,
        new_labels: &mut Vec<NewLabel>,
    ) -> Result<()> {
        new_labels.try_room(self.rows.len())?;
        let mut start = 0;
        for (offset, end) in self.rows.drain(..) {
            let point = Point::of(rows, first + offset);
            new_labels.push((offset as u32, refiner.nearest(point, &self.candidates[start..end])?));
            start = end;
        }
        self.candidates.clear();
        Ok(())
    }
}
