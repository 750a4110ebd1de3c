//! How wrong a screen can be. `docs/algorithm.md` derives the constants.

use firesteel_numerics::simd::{LANES, Lanes, TAG_MASK};

use super::quantize::{SHORTEST, relative_displacement};
use super::roundoff::{ROUNDOFF, SLACK};
use crate::centers::Centers;
use crate::distance::{BY_NORMS_PRECISION, Distance, SMALLEST_SOUND_NORM};
use crate::domain::Domain;
use crate::space::Space;

/// On its way from two quantized points to their score, a term is rounded at most this often.
pub(crate) const ROUNDINGS_OF_PAIRS: usize = 16;

/// Turns a screened squared distance into bounds on the true distance.
///
/// If one center's upper bound is below another's lower bound, the f64 decision prefers it too.
#[derive(Clone, Copy)]
pub(crate) struct ErrorBounds {
    per_squared_norm: f32,
    underflow: f32,
    up: f32,
    down: f32,
    /// Upper bounds are raised by this, to cover the rounding of MLlib's own distance and the
    /// domain's slack. It is infinite if the screen can prove nothing.
    decision: f32,
    /// The t of [`ErrorBounds::beaten_above`], which is best near `decision` over the distance.
    spread: f32,
}

impl ErrorBounds {
    /// Makes the bounds for scores that the f32 kernels sum.
    pub(crate) fn of_floats(domain: &Domain, centers: &Centers) -> Self {
        let columns = domain.space.columns;
        Self::new(domain, centers, columns + columns.div_ceil(LANES) + columns.min(LANES) + 10)
    }

    /// Makes the bounds for the scores of quantized points.
    pub(crate) fn of_quantized(domain: &Domain, centers: &Centers) -> Self {
        let (floats, share) = (
            Self::new(domain, centers, ROUNDINGS_OF_PAIRS),
            relative_displacement(domain.space.columns),
        );
        Self {
            per_squared_norm: 1.05 * floats.per_squared_norm + 2.0 / 3.0 * share,
            underflow: floats.underflow + SHORTEST * SHORTEST,
            up: floats.up / (1.0 - 8.0 * share),
            down: floats.down / (1.0 + 8.0 * share),
            ..floats
        }
    }

    /// Makes the bounds for scores in which no term is rounded more than `roundings` times.
    pub(crate) fn new(domain: &Domain, centers: &Centers, roundings: usize) -> Self {
        let (columns, roundings) = (domain.space.columns as f64, roundings as f64 * ROUNDOFF);
        let gamma = roundings / (1.0 - roundings);
        let tagging = f64::from(TAG_MASK + 1) * f64::from(f32::EPSILON);
        let relative = (3.0 * gamma + tagging) * 1.001;
        let (noise, relative_noise) = decision_errors(domain.space, domain.scale, centers);
        Self {
            per_squared_norm: (6.01 * gamma * (1.0 + 2.0 * gamma)) as f32,
            underflow: (columns + 256.0) as f32 * 8.0 * f32::MIN_POSITIVE,
            up: ((1.0 + SLACK) / (1.0 - relative)) as f32,
            down: ((1.0 - SLACK - 2.0 * relative_noise) / (1.0 + relative)) as f32,
            decision: ((3.0 * noise).sqrt() + domain.slack) as f32,
            spread: if domain.slack > 0.0 { 1.0 / 32.0 } else { 1.0 / 65536.0 },
        }
    }

    /// The part of a row's error that does not grow with the distance.
    #[inline(always)]
    pub(crate) fn error(&self, squared_norm: f32) -> f32 {
        squared_norm * self.per_squared_norm + self.underflow
    }

    #[inline(always)]
    pub(crate) fn upper(&self, score: f32, error: f32) -> f32 {
        (positive(score + error) * self.up).sqrt() + self.decision
    }

    #[inline(always)]
    pub(crate) fn lower(&self, score: f32, error: f32) -> f32 {
        (positive(score - error) * self.down).sqrt()
    }

    /// Applies [`ErrorBounds::upper`] to sixteen rows.
    #[inline(always)]
    pub(crate) fn uppers(&self, scores: &Lanes, squared_norms: &Lanes) -> [f32; LANES] {
        let mut bounds = scores.0;
        for (bound, &squared_norm) in bounds.iter_mut().zip(&squared_norms.0) {
            *bound = self.upper(*bound, self.error(squared_norm));
        }
        bounds
    }

    /// Applies [`ErrorBounds::lower`] to sixteen rows.
    #[inline(always)]
    pub(crate) fn lowers(&self, scores: &Lanes, squared_norms: &Lanes) -> [f32; LANES] {
        let mut bounds = scores.0;
        for (bound, &squared_norm) in bounds.iter_mut().zip(&squared_norms.0) {
            *bound = self.lower(*bound, self.error(squared_norm));
        }
        bounds
    }

    /// Returns a score above which [`ErrorBounds::lower`] exceeds `distance`.
    #[inline(always)]
    pub(crate) fn beyond(&self, distance: f32, error: f32) -> f32 {
        (distance * distance / self.down + error) * (1.0 + SLACK as f32)
    }

    /// Returns for each lane a score above which [`ErrorBounds::lower`] exceeds
    /// [`ErrorBounds::upper`] of `best`. It needs no root, since (a + b)² ≤ (1 + t) a² + (1 + 1/t)
    /// b² for any t.
    #[inline(always)]
    pub(crate) fn beaten_above(&self, best: &Lanes, squared_norms: &Lanes) -> Lanes {
        let (t, factor) = (self.spread, self.growth());
        let floor = self.decision * self.decision * (2.0 / t) / self.down;
        Lanes(std::array::from_fn(|lane| {
            let error = self.error(squared_norms.0[lane]);
            positive(best.0[lane] + error) * factor + (floor + error * (1.0 + t))
        }))
    }

    /// Returns the rate at which [`ErrorBounds::beaten_above`] rises with the best score.
    #[inline(always)]
    pub(crate) fn growth(&self) -> f32 {
        self.up * (1.0 + 2.0 * self.spread) / self.down
    }
}

/// Returns the absolute and the relative error of MLlib's own distance, in the frame. Which of the
/// two is used depends on the space alone, since bounds from different iterations are compared.
fn decision_errors(space: Space, scale: f64, centers: &Centers) -> (f64, f64) {
    let columns = space.columns as f64;
    let roundoff = (columns + 8.0) * f64::EPSILON;
    let underflow = 4.0 * roundoff * (f64::MIN_POSITIVE * scale * scale);
    match space.distance {
        Distance::Cosine => {
            let smallest = centers.norms().iter().copied().fold(space.smallest_norm, f64::min);
            let is_sound = smallest >= SMALLEST_SOUND_NORM;
            (if is_sound { 16.0 * roundoff * scale * scale } else { f64::INFINITY }, 0.0)
        }
        Distance::Euclidean if space.has_sparse_rows => {
            // One outlier would blow up a bound from the largest norm. But MLlib goes by norms only
            // where it estimates their error to be small beside the distance plus epsilon.
            let absolute = 4.0 * roundoff * columns * (space.largest * scale).powi(2);
            let relative = 2.0 * (columns + 8.0) * BY_NORMS_PRECISION;
            let floor = relative * f64::EPSILON * scale * scale;
            let typical = floor + relative * (space.smallest_norm * scale).powi(2);
            match relative < 0.05 && typical < absolute {
                true => (underflow + floor, relative),
                false => (underflow + absolute, 0.0),
            }
        }
        Distance::Euclidean => (underflow, 0.0),
    }
}

/// This is cheaper than `max`, which must mind NaN.
#[inline(always)]
fn positive(x: f32) -> f32 {
    if x > 0.0 { x } else { 0.0 }
}
