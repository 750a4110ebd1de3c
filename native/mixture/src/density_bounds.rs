//! Bounds on a component's weighted density, from 16-bit integers, which multiply up to four times
//! as fast as doubles.
//!
//! The bounds differ between instruction sets. They only spare work, and decide no result.

use std::array::from_fn;

use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use firesteel_numerics::simd::{LANES, Lanes, Simd};

use crate::density::{Density, HEIGHT, Panel};
use crate::quantized::{Grid, QuantizedRows, REACH, pair};

/// This share of a distance is more than the rounding of its squares in floats, for any number of
/// columns.
const DOUBT: f64 = 1e-3;
/// Sums stay within this before their factors are rounded, and so within an i32 afterwards.
const LARGEST_SUM: f64 = (1 << 30) as f64;

pub(crate) struct DensityBounds {
    /// The whitening of a row on the grid, by pairs of columns. The offsets are i32.
    panels: Vec<Panel<f32>>,
    /// The integer sums are multiples of this unit.
    unit: f64,
    /// A distance is off by at most `per_error` times the row's error, plus `per_length` times its
    /// length, plus `least_gap`.
    per_error: f64,
    per_length: f64,
    least_gap: f64,
    log_weighted_peak: f64,
}

impl DensityBounds {
    pub(crate) fn new(density: &Density, grid: &Grid) -> Result<Self, AllocationError> {
        let (mut unit, mut squares, mut extent) = (f64::MIN_POSITIVE, 0.0, 0.0);
        let mut offsets = memory::with_capacity(density.panels.len())?;
        for panel in &density.panels {
            let (mut own, mut reach) = (panel.offsets, [0.0; HEIGHT]);
            extent += own.iter().map(|offset| offset.abs()).sum::<f64>();
            for (factors, column) in panel.columns.iter().zip(panel.first..) {
                let (origin, step) = (grid.origin[column], grid.steps[column]);
                let sizes = factors.map(|factor| (factor * step).abs());
                (0..HEIGHT).for_each(|at| own[at] += factors[at] * origin);
                (0..HEIGHT).for_each(|at| reach[at] += sizes[at] * REACH);
                extent += factors.iter().map(|factor| (factor * origin).abs()).sum::<f64>();
                squares += sizes.iter().map(|size| size * size).sum::<f64>();
                unit = unit.max(sizes.into_iter().fold(0.0, f64::max) / f64::from(i16::MAX));
            }
            (0..HEIGHT).for_each(|at| unit = unit.max((reach[at] + own[at].abs()) / LARGEST_SUM));
            offsets.push(own);
        }

        let (mut panels, mut lost) = (Vec::new(), 0.0);
        for (panel, offsets) in density.panels.iter().zip(offsets) {
            let mut factors = |column: usize| -> [i16; HEIGHT] {
                let Some(own) = panel.columns.get(column.wrapping_sub(panel.first)) else {
                    return [0; HEIGHT];
                };
                let scale = grid.steps[column] / unit;
                let whole = own.map(|factor| (factor * scale + 0.5f64.copysign(factor)) as i16);
                lost += (0..HEIGHT)
                    .map(|at| (own[at] * scale - f64::from(whole[at])).powi(2))
                    .sum::<f64>();
                whole
            };
            let (first, end) = (panel.first / 2, (panel.first + panel.columns.len()).div_ceil(2));
            let columns = memory::collect((first..end).map(|at| {
                let (even, odd) = (factors(2 * at), factors(2 * at + 1));
                from_fn(|row| pair(even[row], odd[row]))
            }))?;
            let offsets = offsets.map(|offset| f32::from_bits((offset / unit) as i32 as u32));
            panels.try_push(Panel { first, columns, offsets })?;
        }
        // The terms with `roundoff` cover doubles, here and in the density itself.
        let (size, norm) = (grid.origin.len() as f64, squares.sqrt());
        let roundoff = 4.0 * (size + 8.0) * f64::EPSILON;
        Ok(Self {
            panels,
            unit,
            per_error: norm * (1.0 + DOUBT),
            per_length: unit * lost.sqrt() + roundoff * norm,
            least_gap: unit * size.sqrt() + roundoff * extent + DOUBT,
            log_weighted_peak: density.log_peak + density.log_weight,
        })
    }

    /// Estimates the length of each whitened row, in units.
    #[inline(always)]
    pub(crate) fn estimate<S: Simd>(
        &self,
        simd: S,
        rows: &QuantizedRows,
        estimates: &mut [[f32; LANES]],
    ) {
        for (estimates, group) in estimates.iter_mut().zip(rows.groups()) {
            let mut squares = simd.splat(0.0);
            for panel in &self.panels {
                let mut tile = [simd.splat(0.0); HEIGHT];
                for (sums, &offset) in tile.iter_mut().zip(&panel.offsets) {
                    *sums = simd.splat(offset);
                }
                for (factors, values) in panel.columns.iter().zip(&group[panel.first..]) {
                    let values = simd.load(values);
                    for (sums, &factor) in tile.iter_mut().zip(factors) {
                        *sums = simd.dot_pairs(simd.splat(factor), values, *sums);
                    }
                    simd.hold_in_registers(&mut tile);
                }
                for sums in tile {
                    let whitened = simd.int_to_float(sums);
                    squares = simd.mul_add(whitened, whitened, squares);
                }
            }
            let Lanes(squares) = simd.store(squares);
            estimates.iter_mut().zip(squares).for_each(|(it, squares)| *it = squares.sqrt());
        }
    }

    /// Returns a lower and an upper bound on the logarithm of the weighted density of a row with
    /// this `length` and `error`. After an overflow, the lower is minus infinity or NaN.
    #[inline(always)]
    pub(crate) fn bounds(&self, estimate: f32, length: f64, error: f64) -> (f64, f64) {
        let distance = self.unit * f64::from(estimate);
        let gap =
            self.per_error * error + self.per_length * length + self.least_gap + DOUBT * distance;
        let (far, near) = (distance + gap, if distance > gap { distance - gap } else { 0.0 });
        (
            self.log_weighted_peak - 0.5 * far * far,
            self.log_weighted_peak - 0.5 * near * near + DOUBT,
        )
    }
}
