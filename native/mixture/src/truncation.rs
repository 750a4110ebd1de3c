//! Decides which responsibilities a round may leave out, and checks afterwards that it was right.
//!
//! Suppose that a component has at least the share s of each column's weighted squares, and of the
//! rows' weight. Leaving out its responsibilities below s × t then changes each of those sums by
//! less than t of itself, and by Cauchy and Schwarz the sums of products no more. The shares are
//! known only afterwards, so a round assumes those of the one before.

use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory::{self, AllocationError};
use serde::{Deserialize, Serialize};

/// This is the t of the module's comment. It is also the bound on the rounding of MLlib's own sum
/// of 8,192 rows.
const TOLERANCE: f64 = 4096.0 * f64::EPSILON;
/// A truncated round stands if no share has shrunk by more than this factor.
const LEEWAY: f64 = 4.0;
/// Narrower rows are never truncated, since listing them would take longer than measuring them.
pub(crate) const LEAST_COLUMNS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Truncation {
    /// Holds for each component the responsibility below which a row is negligible.
    #[serde(deserialize_with = "memory::deserialize")]
    pub cutoffs: Vec<f64>,
    /// Tells whether the coming round leaves out the negligible responsibilities. If not, it only
    /// counts the others.
    pub is_on: bool,
}

impl Truncation {
    pub(crate) fn new(k: usize) -> Result<Self, AllocationError> {
        Ok(Self { cutoffs: memory::filled(TOLERANCE / k as f64, k)?, is_on: false })
    }

    /// Takes the least `shares` that a round has found, and the part of the responsibilities that
    /// were not negligible. Returns whether the round stands, or else must be repeated in full.
    pub(crate) fn review(&mut self, shares: &[f64], kept: f64, columns: usize) -> bool {
        let mut have_held = true;
        for (cutoff, share) in self.cutoffs.iter_mut().zip(shares) {
            have_held &= *cutoff <= LEEWAY * TOLERANCE * share;
            *cutoff = TOLERANCE * share;
        }
        let stands = have_held || !self.is_on;
        self.is_on = have_held && pays(kept, columns);
        stands
    }

    pub(crate) fn is_for(&self, k: usize) -> bool {
        self.cutoffs.len() == k && self.cutoffs.iter().all(|it| (0.0..=TOLERANCE).contains(it))
    }
}

/// Tells whether a truncated round is the faster. The formula was fitted to where both kinds of
/// round took equally long, from 16 to 64 columns.
fn pays(kept: f64, columns: usize) -> bool {
    columns >= LEAST_COLUMNS && kept < 0.75 - 7.0 / columns as f64 && is_enabled("truncation")
}

/// Returns the cutoff for the part of a responsibility that comes from MLlib's ε, which all
/// components have. It is stricter, since it does not fall with the distance and so can dominate a
/// small variance.
pub(crate) fn floor_cutoff(cutoffs: &[f64]) -> f64 {
    cutoffs.iter().copied().fold(f64::INFINITY, f64::min) * (f64::EPSILON / TOLERANCE)
}
