//! Moves the points of a subspace to where f32 is most exact, and cannot overflow.

use std::ops::Range;

use firesteel_numerics::memory::{self, AllocationError};

/// Outside this spread of the points, their distances could underflow or overflow even in f64.
const SOUND_SPREADS: Range<f64> = 1e-100..1e100;
/// The shift comes from at most this many points.
const MEDIAN_POINTS: usize = 256;

/// Shows a point less the `shift`, times the `scale`.
pub(crate) struct Frame {
    pub shift: Vec<f64>,
    pub scale: f64,
}

impl Frame {
    /// Shows each of `points`, which lie back to back, with values of at most one in magnitude.
    pub(crate) fn of<T: Copy + Into<f64>>(
        points: &[T],
        width: usize,
    ) -> Result<Self, AllocationError> {
        // Unlike the mean, the median stays among the points if one of them is remote.
        let mut shift = memory::with_capacity(width)?;
        for column in 0..width {
            let values = points[column..].iter().step_by(width).take(MEDIAN_POINTS);
            let mut values = memory::collect(values.map(|&x| x.into()))?;
            let middle = values.len() / 2;
            shift.push(*values.select_nth_unstable_by(middle, f64::total_cmp).1);
        }
        let shifted = Self { shift, scale: 1.0 };
        let reach = |point| shifted.apply(point).fold(0.0, |most, x| x.abs().max(most));
        let scale = match points.chunks_exact(width).map(reach).fold(0.0, f64::max) {
            0.0 => 1.0,
            spread if SOUND_SPREADS.contains(&spread) => 1.0 / spread,
            // The screen refuses rows that are NaN, so f64 decides for all.
            _ => f64::NAN,
        };
        Ok(Self { scale, ..shifted })
    }

    #[inline(always)]
    pub(crate) fn apply<T: Copy + Into<f64>>(&self, point: &[T]) -> impl Iterator<Item = f64> {
        point.iter().zip(&self.shift).map(|(&x, shift)| (x.into() - shift) * self.scale)
    }
}
