//! Defines one component of a mixture.

use firesteel_numerics::memory;
use serde::{Deserialize, Serialize};

/// Describes a normal distribution, and its share of the mixture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gaussian {
    /// The weights of a mixture add up to one.
    pub weight: f64,
    /// The mean has one value for each column.
    #[serde(deserialize_with = "memory::deserialize")]
    pub mean: Vec<f64>,
    /// Holds the lower triangle row by row, which is MLlib's upper triangle column by column.
    #[serde(deserialize_with = "memory::deserialize")]
    pub covariance: Vec<f64>,
}

impl Gaussian {
    pub(crate) fn is_finite(&self) -> bool {
        self.mean.iter().chain(&self.covariance).chain([&self.weight]).all(|x| x.is_finite())
    }
}

/// Returns the cells in the first `rows` rows of a lower triangle, and so where the next row
/// starts.
#[inline(always)]
pub(crate) fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}
