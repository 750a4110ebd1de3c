//! The coordinates in which the f32 screen works, and how wrong it can be in them.
//!
//! `docs/algorithm.md` derives the constants.

use firesteel_blocks::{Row, Rows};

use super::Space;
use crate::distance::{Point, for_each_pair};
use crate::grid::{exponent, power_of_two};
use crate::simd::{LANES, Lanes, Simd, TAG_MASK};
use crate::{Centres, Distance};

/// Values are scaled to below two to this power: far from underflow, and no score can overflow.
const HEADROOM_EXPONENT: i32 = 44;
/// The unit roundoff of f32.
const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// Covers the few f32 roundings in computing a bound itself.
const SLACK: f64 = 32.0 * ROUNDOFF;
/// Below this norm, squares underflow enough that a row divided by it need not be a unit vector.
const SMALLEST_SOUND_NORM: f64 = 1e-140;

/// Maps a point to `x * scale - shift`, after dividing a cosine point by its norm.
pub(super) struct Frame {
    distance: Distance,
    columns: usize,
    scale: f64,
    shift: Vec<[f64; LANES]>,
    pub margins: Margins,
}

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

impl Frame {
    pub(super) fn new(space: Space, centres: &Centres) -> Self {
        let scale = Self::scale(space);
        let mut frame = Self {
            distance: space.distance,
            columns: space.columns,
            scale,
            shift: vec![[0.0; LANES]; space.columns.div_ceil(LANES)],
            margins: Margins::new(space, scale, centres),
        };
        // Errors grow with the distance from the origin. A median stays amid the rows even when
        // some centres sit on outliers.
        let sample = (0..centres.len()).step_by(centres.len().div_ceil(15));
        let sample: Vec<_> = sample.map(|index| centres.point(index)).collect();
        let scales: Vec<_> = sample.iter().map(|point| frame.scale_of(point.norm)).collect();
        let mut values = vec![0.0; sample.len()];
        for (column, shift) in
            frame.shift.as_flattened_mut()[..space.columns].iter_mut().enumerate()
        {
            for ((value, point), scale) in values.iter_mut().zip(&sample).zip(&scales) {
                *value = point.row.entry(column).map_or(0.0, |(_, x)| x * scale);
            }
            *shift = *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
        }
        frame
    }

    /// Depends on the space alone, so bounds keep their unit from one iteration to the next.
    fn scale(space: Space) -> f64 {
        let largest = if space.distance == Distance::Cosine { 1.0 } else { space.largest };
        power_of_two((HEADROOM_EXPONENT - 1 - exponent(largest)).min(1000))
    }

    /// At least the distance between two centres, in the frames of `space`.
    pub(super) fn separation(space: Space, a: Point, b: Point) -> f32 {
        let scale = Self::scale(space);
        let (a_scale, b_scale, rounding) = match space.distance {
            Distance::Euclidean => (scale, scale, 0.0),
            Distance::Cosine => (scale / a.norm, scale / b.norm, 8.0 * f64::EPSILON * scale),
        };
        let mut squares = 0.0;
        for_each_pair(a.row, b.row, |a, b| squares += (a * a_scale - b * b_scale).powi(2));
        ((squares.sqrt() + rounding) * (1.0 + SLACK)) as f32 + f32::MIN_POSITIVE
    }

    /// The frame's squared length of a Euclidean `cost`.
    pub(super) fn scaled_cost(&self, cost: f64) -> f64 {
        cost * self.scale * self.scale
    }

    /// How many vectors a packed point takes.
    pub(super) fn vectors(&self) -> usize {
        self.shift.len()
    }

    /// Writes row `index` in this frame, and returns lanes that add up to its squared norm.
    #[inline(always)]
    pub(super) fn pack<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        index: usize,
        packed: &mut [Lanes],
        expanded: &mut Vec<f64>,
    ) -> S::Vector {
        let scale = self.scale_of(rows.norm(index).unwrap_or(f64::NAN));
        let mut squares = simd.splat(0.0);
        let targets = packed.iter_mut().zip(&self.shift);
        match rows.row(index) {
            Row::F32(values) => {
                for ((lanes, shift), x) in targets.zip(values.chunks(LANES)) {
                    let vector = simd.narrow_f32(x, scale, shift);
                    squares = simd.mul_add(vector, vector, squares);
                    *lanes = simd.store(vector);
                }
            }
            row => {
                let values = row.to_dense(self.columns, expanded);
                for ((lanes, shift), x) in targets.zip(values.chunks(LANES)) {
                    let vector = simd.narrow_f64(x, scale, shift);
                    squares = simd.mul_add(vector, vector, squares);
                    *lanes = simd.store(vector);
                }
            }
        }
        squares
    }

    #[inline(always)]
    fn scale_of(&self, norm: f64) -> f64 {
        match self.distance {
            Distance::Euclidean => self.scale,
            Distance::Cosine => self.scale / norm,
        }
    }
}

impl Margins {
    fn new(space: Space, scale: f64, centres: &Centres) -> Self {
        let columns = space.columns as f64;
        let roundings = (columns + columns / LANES as f64 + 12.0) * ROUNDOFF;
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
        ((score + error).max(0.0) * self.up).sqrt() + self.decision
    }

    #[inline(always)]
    pub(super) fn lower(&self, score: f32, error: f32) -> f32 {
        ((score - error).max(0.0) * self.down).sqrt()
    }

    /// An upper bound, given the true squared distance to within f64 rounding.
    pub(super) fn upper_of_cost(&self, cost: f64) -> f32 {
        self.upper(cost as f32, self.underflow)
    }
}
