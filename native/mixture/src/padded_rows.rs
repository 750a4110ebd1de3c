//! Copies the rows of a span as doubles, so that tiles can pick single rows.

use firesteel_numerics::memory::{AllocationError, TryGrow};
use firesteel_numerics::simd::WIDE;
use firesteel_scan::Span;

use crate::density::HEIGHT;

#[derive(Default)]
pub(crate) struct PaddedRows {
    /// Holds each row's columns, a one, and zeros as far as a tile can reach.
    values: Vec<f64>,
    stride: usize,
}

impl PaddedRows {
    pub(crate) fn bytes(rows: usize, columns: usize) -> u64 {
        (8 * rows * stride(columns)) as u64
    }

    #[inline(always)]
    pub(crate) fn fill(&mut self, span: &Span) -> Result<(), AllocationError> {
        self.stride = stride(span.rows.columns());
        self.values.clear();
        self.values.try_room(span.range.len() * self.stride)?;
        for index in span.range.clone() {
            let end = self.values.len() + self.stride;
            span.rows.row(index).append_to(span.rows.columns(), &mut self.values);
            self.values.push(1.0);
            self.values.resize(end, 0.0);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.values.len() / self.stride
    }

    /// Returns `len` values of the row at `position`, from `column` on.
    #[inline(always)]
    pub(crate) fn part(&self, position: u32, column: usize, len: usize) -> &[f64] {
        // In 32 bits, the end needs no check for overflow.
        let start = (position * self.stride as u32) as usize;
        &self.values[column..][start..start + len]
    }
}

fn stride(columns: usize) -> usize {
    (columns + HEIGHT).next_multiple_of(WIDE)
}
