//! Labels rows without the help of earlier bounds.

use firesteel_numerics::memory;

use super::buffers::Buffers;
use super::full_scan::Bounds;
use super::screen::Screen;
use crate::error::Result;
use crate::search::selection::Selection;

/// The upper bound of a row that no screen covers. No lower bound is ever at or below it.
pub(crate) const UNTRACKED: f32 = f32::NEG_INFINITY;

/// The upper and lower bounds of a span's rows.
pub(crate) struct RowBounds {
    pub upper: Vec<f32>,
    pub lower: Vec<f32>,
}

impl RowBounds {
    /// Makes room for `lowers` lower bounds for each row. All rows start as [`UNTRACKED`].
    pub(crate) fn new(rows: usize, lowers: usize) -> Result<Self> {
        Ok(Self { upper: memory::filled(UNTRACKED, rows)?, lower: memory::zeroed(rows * lowers)? })
    }

    pub(crate) fn with<'a>(&'a mut self, labels: &'a mut [u32]) -> Bounds<'a> {
        Bounds { labels, upper: &mut self.upper, lower: &mut self.lower }
    }
}

impl Screen<'_> {
    /// Sets the labels of the `chosen` rows, and returns their bounds.
    pub(crate) fn label(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        buffers: &mut Buffers,
    ) -> Result<RowBounds> {
        let mut bounds = RowBounds::new(labels.len(), 1)?;
        self.scan(chosen, &mut bounds.with(labels), buffers)?;
        Ok(bounds)
    }

    /// Sets the labels and bounds of the `chosen` rows. Returns how many distances that took.
    pub(crate) fn scan(
        &self,
        chosen: Selection,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<usize> {
        match self.values_for_balls(chosen.rows, chosen.offsets.len()) {
            Some(values) => self.scan_in_balls(chosen, values, bounds, buffers),
            None => self.scan_all(chosen, bounds, buffers),
        }
    }
}
