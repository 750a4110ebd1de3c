//! The coordinates in which the f32 screen works.

use firesteel_blocks::{Row, Rows, Values};
use firesteel_numerics::memory;
use firesteel_numerics::simd::{
    Element, Fold, LANES, Lanes, Simd, WIDE, Wide, transpose, transpose_halves,
};

use crate::centers::Centers;
use crate::distance::Distance;
use crate::domain::{Domain, HEADROOM_EXPONENT};
use crate::error::Result;
use crate::point::Point;
use crate::space::Space;

/// Only a remote center lies further from the origin. Moving it this near keeps scores finite, and
/// never makes a distance longer, so its lower bounds still hold.
const CLAMP: f32 = (2u64 << HEADROOM_EXPONENT) as f32;

/// Maps a point to `x * scale - shift`, after dividing a cosine point by its norm.
pub(crate) struct Frame {
    distance: Distance,
    columns: usize,
    scale: f64,
    /// Whether a point can lie beyond [`CLAMP`].
    clamps: bool,
    shift: Vec<[Wide; 2]>,
}

impl Frame {
    /// Makes a frame whose origin lies amid `centers`.
    pub(crate) fn new(domain: &Domain, centers: &Centers) -> Result<Self> {
        Self::amid(domain, centers, 15)
    }

    /// Makes a frame whose origin is the median of up to `most` of `points`.
    pub(crate) fn amid(domain: &Domain, points: &Centers, most: usize) -> Result<Self> {
        let Space { distance, columns, .. } = domain.space;
        let (scale, clamps) = (domain.scale, domain.inliers.is_some());
        let shift = memory::zeroed(columns.div_ceil(LANES))?;
        let mut frame = Self { distance, columns, scale, clamps, shift };
        // Errors grow with the distance from the origin. A median stays amid the rows even when
        // some centers sit on outliers.
        let sample = (0..points.len()).step_by(points.len().div_ceil(most));
        let sample = sample.map(|index| points.point(index));
        let sample = memory::collect(sample.map(|point| (point.row, frame.scale_of(point.norm))))?;
        let mut values = memory::zeroed::<f64>(sample.len())?;
        let shifts = &mut frame.shift.as_flattened_mut().as_flattened_mut()[..columns];
        for (column, shift) in shifts.iter_mut().enumerate() {
            for (value, (row, scale)) in values.iter_mut().zip(&sample) {
                *value = row.entry(column).map_or(0.0, |(_, x)| x * scale);
            }
            *shift = *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
            if let Some(inliers) = &domain.inliers {
                *shift = inliers.pull_inside(column, *shift / scale) * scale;
            }
        }
        Ok(frame)
    }

    /// Copies the frame. Without memory it fails, where `clone` would abort.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self { shift: memory::copied(&self.shift)?, ..*self })
    }

    /// Whether there may be outliers.
    #[inline(always)]
    pub(crate) fn clamps(&self) -> bool {
        self.clamps
    }

    /// Returns the squared distance in this frame between two points that are `cost` apart.
    #[inline(always)]
    pub(crate) fn scaled_cost(&self, cost: f64) -> f64 {
        // Between unit vectors, one minus the cosine is half the squared distance.
        cost * self.scale * (self.scale * if self.distance == Distance::Cosine { 2.0 } else { 1.0 })
    }

    /// How many vectors a packed point takes.
    pub(crate) fn vectors(&self) -> usize {
        self.shift.len()
    }

    /// Writes row `index` in this frame, and returns its squared norm. If the row is sparse or
    /// coded, `expanded` must have room for its columns.
    #[inline(always)]
    pub(crate) fn pack<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        index: usize,
        packed: &mut [Lanes],
        expanded: &mut Vec<f64>,
    ) -> f32 {
        let scale = self.scale_of(rows.norm(index).unwrap_or(f64::NAN));
        let squares = match rows.row(index) {
            Row::F32(values) => self.pack_values(simd, values, scale, packed),
            row => self.pack_values(simd, row.to_dense(self.columns, expanded), scale, packed),
        };
        Fold::Sum.of(simd, squares)
    }

    /// Writes sixteen rows as a panel. If they are sparse or coded, `expanded` must have room for
    /// them.
    #[inline(always)]
    pub(crate) fn pack_panel<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        indices: &[usize; LANES],
        panel: &mut [Lanes],
        expanded: &mut Vec<f64>,
    ) {
        let scales = match self.distance {
            Distance::Euclidean => [self.scale; LANES],
            Distance::Cosine => indices.map(|index| self.scale_of(Point::of(rows, index).norm)),
        };
        match rows.dense_values() {
            Some(Values::F64(values)) => {
                self.transpose_values(simd, values, indices, &scales, panel)
            }
            Some(Values::F32(values)) => {
                self.transpose_values(simd, values, indices, &scales, panel)
            }
            None => {
                expanded.clear();
                indices.iter().for_each(|&index| rows.row(index).append_to(self.columns, expanded));
                self.transpose_values(
                    simd,
                    expanded,
                    &std::array::from_fn(|lane| lane),
                    &scales,
                    panel,
                );
            }
        }
    }

    #[inline(always)]
    fn pack_values<S: Simd, T: Element>(
        &self,
        simd: S,
        values: &[T],
        scale: f64,
        packed: &mut [Lanes],
    ) -> S::Vector {
        let (whole, rest) = values.as_chunks::<LANES>();
        let mut squares = simd.splat(0.0);
        for ((lanes, shift), x) in packed.iter_mut().zip(&self.shift).zip(whole) {
            let vector = self.convert(simd, x, scale, shift);
            squares = simd.mul_add(vector, vector, squares);
            *lanes = simd.store(vector);
        }
        if !rest.is_empty() {
            let vector = self.convert(simd, rest, scale, &self.shift[whole.len()]);
            squares = simd.mul_add(vector, vector, squares);
            packed[whole.len()] = simd.store(vector);
        }
        squares
    }

    #[inline(always)]
    fn transpose_values<S: Simd, T: Element>(
        &self,
        simd: S,
        values: &[T],
        indices: &[usize; LANES],
        scales: &[f64; LANES],
        panel: &mut [Lanes],
    ) {
        let (zero, mut squared_norms) = (simd.splat(0.0), simd.splat(0.0));
        for (chunk, (targets, shift)) in panel[1..].chunks_mut(LANES).zip(&self.shift).enumerate() {
            let (mut vectors, len) = ([zero; LANES], targets.len());
            let x = |lane: usize| &values[indices[lane] * self.columns + chunk * LANES..][..len];
            if len <= WIDE {
                // Two rows share a vector, which halves the work.
                let mut halves = [zero; WIDE];
                for (low, high) in (0..WIDE).zip(WIDE..) {
                    let low_half = shifted(simd, x(low), scales[low], shift[0]);
                    halves[low] = self
                        .round(simd, [low_half, shifted(simd, x(high), scales[high], shift[0])]);
                }
                transpose_halves(simd, &mut halves);
                vectors[..WIDE].copy_from_slice(&halves);
            } else {
                for lane in 0..LANES {
                    vectors[lane] = self.convert(simd, x(lane), scales[lane], shift);
                }
                transpose(simd, &mut vectors);
            }
            let mut squares = zero;
            for (target, &vector) in targets.iter_mut().zip(&vectors) {
                squares = simd.mul_add(vector, vector, squares);
                *target = simd.store(simd.mul_add(vector, simd.splat(-2.0), zero));
            }
            squared_norms = simd.add(squared_norms, squares);
        }
        panel[0] = simd.store(squared_norms);
    }

    /// Computes `x * scale - shift` in f64 for up to sixteen values, and rounds it to f32.
    #[inline(always)]
    fn convert<S: Simd, T: Element>(
        &self,
        simd: S,
        x: &[T],
        scale: f64,
        shift: &[Wide; 2],
    ) -> S::Vector {
        let low = shifted(simd, x, scale, shift[0]);
        if x.len() <= WIDE {
            self.round(simd, [low, [0.0; WIDE]])
        } else {
            self.round(simd, [low, shifted(simd, &x[WIDE..], scale, shift[1])])
        }
    }

    #[inline(always)]
    fn round<S: Simd>(&self, simd: S, halves: [Wide; 2]) -> S::Vector {
        let vector = simd.narrow(halves);
        if self.clamps {
            simd.min(simd.max(vector, simd.splat(-CLAMP)), simd.splat(CLAMP))
        } else {
            vector
        }
    }

    #[inline(always)]
    fn scale_of(&self, norm: f64) -> f64 {
        match self.distance {
            Distance::Euclidean => self.scale,
            Distance::Cosine => self.scale / norm,
        }
    }
}

/// Computes `x * scale - shift` for the first eight values.
#[inline(always)]
fn shifted<S: Simd, T: Element>(simd: S, x: &[T], scale: f64, shift: Wide) -> Wide {
    simd.wide_sub(simd.wide_mul(T::widen(simd, x), [scale; WIDE]), shift)
}
