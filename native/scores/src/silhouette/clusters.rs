//! The facts about clusters from which a row's silhouette follows.

use firesteel_blocks::Rows;
use firesteel_nearest::{Centers, Distance, Point, Space};
use firesteel_numerics::memory;
use serde::{Deserialize, Serialize};

/// What the silhouette needs to know of each cluster.
#[derive(Serialize, Deserialize)]
pub(super) struct Clusters {
    pub means: Centers,
    #[serde(deserialize_with = "memory::deserialize")]
    pub weights: Vec<f64>,
    /// The spreads are zero until they are measured. A cluster without weight then gets an infinite
    /// one, so that it is never the nearest.
    #[serde(deserialize_with = "memory::deserialize")]
    pub spreads: Vec<f64>,
}

/// A row's mean squared distance to the rows of its own cluster, and of the nearest other one.
#[derive(Clone, Copy)]
pub(super) struct Separation {
    pub own: f64,
    pub other: f64,
}

impl Separation {
    /// The silhouette of a row of weight `weight`, in a cluster of weight `total`. Squared
    /// distances up to `noise` count as none.
    #[inline(always)]
    pub(super) fn silhouette(self, weight: f64, total: f64, noise: f64) -> f64 {
        if total == weight || (self.own <= noise && self.other <= noise) {
            return 0.0;
        }
        // The row's distance to itself does not count.
        let own = self.own * (total / (total - weight));
        if own == self.other { 0.0 } else { (self.other - own) / own.max(self.other) }
    }
}

/// Returns the squared distance that rounding can put between two rows of the same direction, when
/// they are scaled to unit length.
pub(super) fn noise(space: Space) -> f64 {
    match space.distance {
        Distance::Euclidean => 0.0,
        Distance::Cosine => ((space.columns as f64 + 8.0) * f64::EPSILON).powi(2),
    }
}

/// What a row is multiplied by before it is measured.
#[inline(always)]
pub(super) fn scale(distance: Distance, rows: &Rows, index: usize) -> f64 {
    match distance {
        Distance::Euclidean => 1.0,
        Distance::Cosine => 1.0 / Point::of(rows, index).norm,
    }
}
