//! Transposes the rows of a span, so that a vector holds one column of eight rows.

use firesteel_numerics::memory::{AllocationError, TryGrow};
use firesteel_numerics::simd::{WIDE, Wide};
use firesteel_scan::Span;

#[derive(Default)]
pub(crate) struct Columns {
    /// Holds for each group of eight rows its columns, and then a column of ones.
    values: Vec<Wide>,
    stride: usize,
}

impl Columns {
    /// The last group is padded with rows of zeros.
    #[inline(always)]
    pub(crate) fn fill(&mut self, span: &Span) -> Result<(), AllocationError> {
        self.stride = span.rows.columns() + 1;
        self.values.clear();
        self.values.try_resize(span.range.len().div_ceil(WIDE) * self.stride, [0.0; WIDE])?;
        for (position, index) in span.range.clone().enumerate() {
            let group = &mut self.values[position / WIDE * self.stride..][..self.stride];
            span.rows.row(index).for_each(|column, x| group[column][position % WIDE] = x);
            group[self.stride - 1][position % WIDE] = 1.0;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[Wide]> {
        self.values.chunks_exact(self.stride)
    }
}
