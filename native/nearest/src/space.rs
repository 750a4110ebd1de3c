//! What the rows and centers of a search have in common.

use serde::{Deserialize, Serialize};

use crate::centers::Centers;
use crate::distance::Distance;

/// The facts from which a search bounds its rounding errors. They hold for all rows and centers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// How nearness is measured.
    pub distance: Distance,
    /// The length of every row and center.
    pub columns: usize,
    /// The largest magnitude of a value.
    pub largest: f64,
    /// Whether any distance is computed by norms.
    pub has_sparse_rows: bool,
    /// The smallest norm other than zero, among the rows whose norms are kept.
    pub smallest_norm: f64,
}

/// Wider rows would take much memory to pack, for a screen that proves little.
pub const WIDEST_SCREENED: usize = 1 << 17;

/// Whether a screen can hold these centers.
pub fn suits_the_screen(centers: &Centers) -> bool {
    !centers.is_sparse() && centers.columns() <= WIDEST_SCREENED
}
