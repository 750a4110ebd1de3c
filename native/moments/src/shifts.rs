//! Subtracts a shift from each column before it is summed or multiplied, so that few digits cancel.

use firesteel_numerics::memory::{self, AllocationError};

/// Holds a shift for each column. A value less its column's shift is a deviation.
pub(crate) struct Shifts<'a> {
    pub values: &'a [f64],
    /// Holds the columns whose shift is not zero, in order.
    pub shifted: Vec<usize>,
}

impl<'a> Shifts<'a> {
    pub(crate) fn new(values: &'a [f64]) -> Result<Self, AllocationError> {
        let shifted = memory::collect((0..values.len()).filter(|&column| values[column] != 0.0))?;
        Ok(Self { values, shifted })
    }

    /// Visits, in column order, a sparse row's deviations in its own columns and the shifted ones.
    #[inline(always)]
    pub(crate) fn for_each_deviation(
        &self,
        columns: &[u32],
        values: &[f64],
        mut visit: impl FnMut(usize, f64),
    ) {
        let mut shifted = self.shifted.iter().copied().peekable();
        for (column, x) in columns.iter().map(|&column| column as usize).zip(values) {
            while let Some(absent) = shifted.next_if(|&other| other < column) {
                visit(absent, -self.values[absent]);
            }
            shifted.next_if_eq(&column);
            visit(column, x - self.values[column]);
        }
        shifted.for_each(|absent| visit(absent, -self.values[absent]));
    }
}
