//! Holds the upper triangle of a symmetric matrix, row after row, with integer sums as its cells.
//!
//! Each column is divided by its unit, a power of two that brings its norm just below 2³¹. By the
//! Cauchy-Schwarz inequality every sum of products then lies below 2⁶². Terms are rounded to whole
//! numbers, so one `i64` holds a cell, and the order of its terms does not matter. That rounding is
//! at most 2⁻⁶¹ of the product of the two norms.

use firesteel_numerics::exact_sum::{exponent, power_of_two};

/// Returns how many cells the triangle has.
pub(crate) fn cell_count(columns: usize) -> usize {
    columns * (columns + 1) / 2
}

/// The cell of `row` and a `column >= row` is at this offset plus `column`.
#[inline(always)]
pub(crate) fn row_offset(columns: usize, row: usize) -> usize {
    row * columns - cell_count(row)
}

/// Returns the unit of a column with this sum of squares.
pub(crate) fn unit(squares: f64) -> f64 {
    // The floor makes up for squares that have underflowed.
    power_of_two(exponent(squares.max(power_of_two(-1000)).sqrt()) - 30)
}

/// Adds the whole number nearest to `term`. Unlike a cast, this runs on any CPU's vectors.
#[inline(always)]
pub(crate) fn add_rounded(cell: &mut i64, term: f64) {
    // The last place of these numbers is 1 and 2³², so adding them rounds to multiples of those.
    const LOW: f64 = (3u64 << 51) as f64;
    const HIGH: f64 = (3u128 << 83) as f64;
    let high = term + HIGH;
    let low = (term - (high - HIGH)) + LOW;
    let whole = (high.to_bits() << 32).wrapping_add(low.to_bits().wrapping_sub(LOW.to_bits()));
    *cell = cell.wrapping_add(whole as i64);
}

/// Reads a finished covariance or Gramian from its upper triangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SymmetricMatrix<'a> {
    pub(crate) size: usize,
    pub(crate) cells: &'a [f64],
}

impl SymmetricMatrix<'_> {
    /// Returns how many rows it has, and how many columns.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Returns the values of one column.
    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        (0..self.size)
            .map(move |row| self.cells[row_offset(self.size, row.min(column)) + row.max(column)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_of_any_size_is_rounded_to_the_nearest_whole_number() {
        for bits in -3..=62 {
            for factor in [1.0, -1.0, 1.25, -1.5, 1.234_567_890_123_456_7, -1.999_999_999_999] {
                let (term, mut cell) = (factor * power_of_two(bits), -7);
                add_rounded(&mut cell, term);
                assert_eq!(cell, term.round_ties_even() as i64 - 7, "{term}");
            }
        }
    }
}
