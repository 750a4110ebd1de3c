//! How far the centers moved in one iteration.

use firesteel_numerics::memory;
use rayon::prelude::*;

use crate::centers::Centers;
use crate::dense::roundoff::{ROUND_UP, SLACK};
use crate::distance::{Distance, for_each_pair};
use crate::domain::Domain;
use crate::error::Result;
use crate::point::Point;

/// This is longer than any distance in a frame, so a center that moves this far loses all its
/// bounds.
const BEYOND_ANY_BOUND: f32 = (1u64 << 57) as f32;

/// How far each center has moved, scaled as the screens scale distances.
pub(crate) struct Drift {
    /// Holds for each center an upper bound on the distance that it moved.
    pub of_center: Vec<f32>,
}

impl Drift {
    pub(crate) fn between(domain: &Domain, old: &Centers, new: &Centers) -> Result<Self> {
        let mut of_center = memory::zeroed(new.len())?;
        let centers =
            of_center.par_iter_mut().enumerate().with_min_len(1 + (1 << 14) / new.columns());
        centers
            .for_each(|(at, drift)| *drift = distance_moved(domain, old.point(at), new.point(at)));
        Ok(Self { of_center })
    }

    /// Adds the drift of each row's center to its `upper` bound.
    #[inline(always)]
    pub(crate) fn loosen_upper(&self, upper: &mut [f32], labels: &[u32]) {
        // Clamping in place of a bounds check lets the loop run on vectors.
        let of_center = &self.of_center[..];
        let Some(last) = of_center.len().checked_sub(1) else { return };
        for (upper, &label) in upper.iter_mut().zip(labels) {
            *upper = (*upper + of_center[(label as usize).min(last)]) * ROUND_UP;
        }
    }
}

fn distance_moved(domain: &Domain, old: Point, new: Point) -> f32 {
    // While a center is remote it is no inlier's nearest, wherever it goes.
    match domain.inliers.as_ref().map(|inliers| [old, new].map(|it| inliers.is_remote(it.row))) {
        Some([true, true]) => return 0.0,
        Some([true, false] | [false, true]) => return BEYOND_ANY_BOUND,
        Some([false, false]) | None => {}
    }
    let scale = domain.scale;
    let (old_scale, new_scale, rounding) = match domain.space.distance {
        Distance::Euclidean => (scale, scale, 0.0),
        Distance::Cosine => (scale / old.norm, scale / new.norm, 8.0 * f64::EPSILON * scale),
    };
    let mut squares = 0.0;
    for_each_pair(old.row, new.row, |a, b| squares += (a * old_scale - b * new_scale).powi(2));
    ((squares.sqrt() + rounding) * (1.0 + SLACK)) as f32 + f32::MIN_POSITIVE
}
