//! Lays out the head of an answer: for each child, its count of rows and its sum of squares.

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_scan::InputStats;

#[derive(Clone, Copy)]
pub(crate) struct Tallies {
    format: ExactSumFormat,
}

impl Tallies {
    pub(crate) fn new(&InputStats { values, weights, columns, rows, .. }: &InputStats) -> Self {
        let smallest = weights.smallest * values.smallest.powi(2) / 2.0;
        let largest = 2.0 * weights.largest * values.largest.powi(2) * columns as f64;
        Self { format: ExactSumFormat::new(smallest, largest, false, rows) }
    }

    pub(crate) fn len(self, children: usize) -> usize {
        children * (1 + self.format.limbs)
    }

    /// Adds a row to `child` if `sign` is 1, and takes it out if that is -1.
    #[inline(always)]
    pub(crate) fn add(self, sums: &mut [i64], child: usize, sign: f64, weighted_squares: f64) {
        let own = &mut sums[self.len(child)..];
        own[0] += sign as i64;
        self.format.add(sign * weighted_squares, &mut own[1..]);
    }

    pub(crate) fn read(self, sums: &[i64], child: usize) -> (u64, f64) {
        let own = &sums[self.len(child)..];
        (own[0] as u64, self.format.value(&own[1..]))
    }
}
