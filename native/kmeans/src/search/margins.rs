//! How wrong the f32 screen can be. `docs/algorithm.md` derives the constants.

use super::Space;
use crate::simd::{LANES, Lanes, TAG_MASK};
use crate::{Centres, Distance};

/// The unit roundoff of f32.
const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// Covers the few f32 roundings in computing a bound itself.
pub(super) const SLACK: f64 = 32.0 * ROUNDOFF;
/// Below this norm, squares underflow enough that a row divided by it need not be a unit vector.
const SMALLEST_SOUND_NORM: f64 = 1e-140;

/// Turns a screened squared distance into bounds on the true distance.
///
/// If one centre's upper bound is below another's lower bound, the f64 decision prefers it too.
#[derive(Clone, Copy)]
pub(super) struct Margins {
    per_squared_norm: f32,
    underflow: f32,
    up: f32,
    down: f32,
    /// Covers the f64 decision's own rounding. Infinite if the screen proves nothing.
    decision: f32,
}

impl Margins {
    pub(super) fn new(space: Space, scale: f64, centres: &Centres) -> Self {
        let columns = space.columns as f64;
        let roundings =
            (columns + columns / LANES as f64 + columns.min(LANES as f64) + 10.0) * ROUNDOFF;
        let gamma = roundings / (1.0 - roundings);
        let tagging = f64::from(TAG_MASK + 1) * f64::from(f32::EPSILON);
        let relative = (3.0 * gamma + tagging) * 1.001;

        let smallest_norm = centres.norms().iter().copied().fold(space.smallest_norm, f64::min);
        let f64_roundoff = (columns + 8.0) * f64::EPSILON;
        let noise = match space.distance {
            _ if roundings > 0.05 => f64::INFINITY,
            Distance::Cosine if smallest_norm < SMALLEST_SOUND_NORM => f64::INFINITY,
            Distance::Cosine => 16.0 * f64_roundoff * scale * scale,
            Distance::Euclidean => {
                let norms =
                    if space.has_sparse_rows { (space.largest * scale).powi(2) } else { 0.0 };
                4.0 * f64_roundoff * (columns * norms + f64::MIN_POSITIVE * scale * scale)
            }
        };
        let relative = relative.clamp(0.0, 0.5);
        Self {
            per_squared_norm: (6.01 * gamma * (1.0 + 2.0 * gamma)) as f32,
            underflow: (columns + 256.0) as f32 * 8.0 * f32::MIN_POSITIVE,
            up: ((1.0 + SLACK) / (1.0 - relative)) as f32,
            down: ((1.0 - SLACK) / (1.0 + relative)) as f32,
            decision: (3.0 * noise).sqrt() as f32,
        }
    }

    /// The part of a row's error that does not grow with the distance.
    #[inline(always)]
    pub(super) fn error(&self, squared_norm: f32) -> f32 {
        squared_norm * self.per_squared_norm + self.underflow
    }

    #[inline(always)]
    pub(super) fn upper(&self, score: f32, error: f32) -> f32 {
        (positive(score + error) * self.up).sqrt() + self.decision
    }

    #[inline(always)]
    pub(super) fn lower(&self, score: f32, error: f32) -> f32 {
        (positive(score - error) * self.down).sqrt()
    }

    /// [`Margins::upper`] for sixteen rows.
    #[inline(always)]
    pub(super) fn uppers(&self, scores: &Lanes, squared_norms: &Lanes) -> [f32; LANES] {
        std::array::from_fn(|lane| self.upper(scores.0[lane], self.error(squared_norms.0[lane])))
    }

    /// [`Margins::lower`] for sixteen rows.
    #[inline(always)]
    pub(super) fn lowers(&self, scores: &Lanes, squared_norms: &Lanes) -> [f32; LANES] {
        std::array::from_fn(|lane| self.lower(scores.0[lane], self.error(squared_norms.0[lane])))
    }

    /// An upper bound, given the true squared distance to within f64 rounding.
    pub(super) fn upper_of_cost(&self, cost: f64) -> f32 {
        self.upper(cost as f32, self.underflow)
    }
}

/// Cheaper than `max`, which must mind NaN.
#[inline(always)]
fn positive(x: f32) -> f32 {
    if x > 0.0 { x } else { 0.0 }
}
