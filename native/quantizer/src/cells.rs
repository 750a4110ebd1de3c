//! The dense centers from which the rows' residuals are taken.

use firesteel_blocks::Row;
use firesteel_nearest::Centers;

/// Turns a dense `row` into its residual from `center`.
pub(crate) fn subtract(center: Row, row: &mut [f64]) {
    let Row::F64(center) = center else { unreachable!("the cells are dense") };
    row.iter_mut().zip(center).for_each(|(x, center)| *x -= center);
}

/// Returns the largest magnitude in `cells`.
pub(crate) fn largest_in(cells: &Centers) -> f64 {
    cells.as_matrix().into_iter().flatten().fold(0.0, |most, x| x.abs().max(most))
}
