//! The part of the space that the f32 screens cover, and their unit of length.

use std::sync::Arc;

use firesteel_numerics::exact_sum::{exponent, power_of_two};

use crate::centers::Centers;
use crate::distance::Distance;
use crate::error::Result;
use crate::inliers::Inliers;
use crate::space::Space;

/// Values are scaled to below two to this power: far from underflow, and no score can overflow.
pub(crate) const HEADROOM_EXPONENT: i32 = 44;

/// A domain is fixed for a whole fit, so that bounds keep their unit from one iteration to the
/// next.
#[derive(Clone)]
pub(crate) struct Domain {
    /// If there are outliers, `largest` is lowered to where remote centers begin.
    pub space: Space,
    /// Values are multiplied by this power of two.
    pub scale: f64,
    /// This is `None` if no row is an outlier.
    pub inliers: Option<Arc<Inliers>>,
    /// Shortlists also hold the centers that are up to this much further than the nearest, in the
    /// screens' unit.
    pub slack: f64,
}

impl Domain {
    pub(crate) fn new(space: Space, centers: &Centers) -> Result<Self> {
        Ok(Self::with_inliers(space, Inliers::find(space, centers)?))
    }

    pub(crate) fn with_inliers(mut space: Space, inliers: Option<Inliers>) -> Self {
        if let Some(inliers) = &inliers {
            space.largest = inliers.remote_radius();
        }
        let largest = if space.distance == Distance::Cosine { 1.0 } else { space.largest };
        let scale = power_of_two((HEADROOM_EXPONENT - 1 - exponent(largest)).min(1000));
        Self { space, scale, inliers: inliers.map(Arc::new), slack: 0.0 }
    }

    /// Sets the slack, from a distance in the rows' own unit.
    pub(crate) fn with_slack(self, distance: f64) -> Self {
        Self { slack: distance * self.scale, ..self }
    }
}
