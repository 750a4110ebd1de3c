//! The lists in which a tile of rows gathers its candidates, while the centers pass by in chunks.

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::LANES;

use super::error_bounds::ErrorBounds;
use super::kernel::PADDING;
use crate::error::Result;
use crate::search::selection::Selection;
use crate::search::{Shortlist, Visit};

/// The centers that may be among one row's n nearest, of those that it has met so far.
#[derive(Clone, Default)]
pub(crate) struct Candidates {
    /// Each center comes with its score.
    pub scored: Vec<(u32, f32)>,
    /// Whether the list grew too long to be worth keeping, so that every center counts as listed.
    pub has_all: bool,
}

impl Candidates {
    /// Drops the centers that `n` others are proved to beat, of which the list needs at least `n`.
    /// Returns an upper bound on the distance of the n-th nearest.
    #[inline(always)]
    pub(crate) fn prune(&mut self, n: usize, errors: &ErrorBounds, squared_norm: f32) -> f32 {
        let nth = self.scored.select_nth_unstable_by(n - 1, |a, b| a.1.total_cmp(&b.1)).1.1;
        let error = errors.error(squared_norm);
        let upper = errors.upper(nth, error);
        // `min` also replaces the NaN of a screen that proves nothing.
        let limit = errors.beyond(upper, error).min(PADDING);
        self.scored.retain(|&(_, score)| score <= limit);
        upper
    }
}

/// One list for each row of a tile.
#[derive(Default)]
pub(crate) struct TileLists {
    pub of_row: Vec<Candidates>,
    /// Holds one list without its scores, while it is handed over.
    centers: Vec<u32>,
}

impl TileLists {
    /// Gives each of so many `rows` an empty list.
    pub(crate) fn reset(&mut self, rows: usize) -> Result<()> {
        self.of_row.try_resize(rows, Candidates::default())?;
        for Candidates { scored, has_all } in &mut self.of_row {
            scored.clear();
            // Lists that each grew long in another tile would add up.
            if scored.capacity() > 16 * LANES {
                *scored = Vec::new();
            }
            *has_all = false;
        }
        Ok(())
    }

    /// Shows `visit` the list of each row of `tile`. `all` holds the number of every center.
    pub(crate) fn hand_over(
        &mut self,
        tile: Selection,
        all: &[u32],
        visit: &mut Visit,
    ) -> Result<()> {
        for (&offset, Candidates { scored, has_all }) in tile.offsets.iter().zip(&self.of_row) {
            self.centers.clear();
            self.centers.try_extend(scored.iter().map(|&(center, _)| center))?;
            let centers = if *has_all { all } else { &self.centers };
            visit(Shortlist { offset: offset as usize, centers, dots: None })?;
        }
        Ok(())
    }
}
