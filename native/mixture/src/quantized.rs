//! The rows of a span in 14 bits for each value, which is what the screen multiplies.

use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use firesteel_numerics::simd::{LANES, Lanes, WIDE, Wide, WideSimd};

use crate::gaussian::{Gaussian, triangle};
use crate::padded_rows::PaddedRows;

/// A value may lie this many steps from the origin. One beyond it is cut off, and so has a large
/// error.
pub(crate) const REACH: f64 = 8191.0;
const STEPS_PER_DEVIATION: f64 = 1024.0;
/// Adding this rounds to a whole number, and leaves it in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The origin and the step of each column's integers. The mixture's own mean and spread tell where
/// most rows are.
pub(crate) struct Grid {
    pub origin: Vec<f64>,
    pub steps: Vec<f64>,
    inverse_steps: Vec<f64>,
}

impl Grid {
    pub(crate) fn of(gaussians: &[Gaussian], columns: usize) -> Result<Self, AllocationError> {
        let mean = |at: usize| gaussians.iter().map(|it| it.weight * it.mean[at]).sum::<f64>();
        let origin = memory::collect((0..columns).map(mean))?;
        let steps = memory::collect(origin.iter().enumerate().map(|(at, origin)| {
            let squares =
                |it: &Gaussian| it.covariance[triangle(at) + at] + (it.mean[at] - origin).powi(2);
            let variance: f64 = gaussians.iter().map(|it| it.weight * squares(it)).sum();
            variance.max(1e-200).sqrt() / STEPS_PER_DEVIATION
        }))?;
        let inverse_steps = memory::collect(steps.iter().map(|step| step.recip()))?;
        Ok(Self { origin, steps, inverse_steps })
    }
}

#[derive(Default)]
pub(crate) struct QuantizedRows {
    /// Holds for each group of sixteen rows its pairs of columns. The last group is padded with any
    /// rows.
    pairs: Vec<Lanes>,
    stride: usize,
    /// These hold each quantized row's distance from the origin and from the true row, both in
    /// steps.
    pub lengths: Vec<f64>,
    pub errors: Vec<f64>,
}

impl QuantizedRows {
    pub(crate) fn bytes(rows: usize, columns: usize) -> u64 {
        (rows * (2 * columns.next_multiple_of(WIDE) + 16)) as u64
    }

    #[inline(always)]
    pub(crate) fn fill<S: WideSimd>(
        &mut self,
        simd: S,
        rows: &PaddedRows,
        grid: &Grid,
    ) -> Result<(), AllocationError> {
        let (count, columns) = (rows.count(), grid.origin.len());
        self.stride = columns.next_multiple_of(WIDE) / 2;
        self.pairs.try_resize(count.div_ceil(LANES) * self.stride, Lanes::default())?;
        self.lengths.try_resize(count, 0.0)?;
        self.errors.try_resize(count, 0.0)?;
        for position in 0..count {
            let group = &mut self.pairs[position / LANES * self.stride..][..self.stride];
            let (mut squares, mut errors) = ([0.0; WIDE], [0.0; WIDE]);
            for (at, pairs) in group.as_chunks_mut::<{ WIDE / 2 }>().0.iter_mut().enumerate() {
                let values = simd.widen_f64(rows.part(position as u32, at * WIDE, WIDE));
                let offsets = simd.wide_sub(values, simd.widen_f64(&grid.origin[at * WIDE..]));
                let exact =
                    simd.wide_mul(offsets, simd.widen_f64(&grid.inverse_steps[at * WIDE..]));
                let rounded = simd.wide_add(within_reach(simd, exact), [ROUNDER; WIDE]);
                let whole = simd.wide_sub(rounded, [ROUNDER; WIDE]);
                let error = simd.wide_sub(exact, whole);
                squares = simd.wide_mul_add(whole, whole, squares);
                errors = simd.wide_mul_add(error, error, errors);
                for (lanes, [first, second]) in pairs.iter_mut().zip(rounded.as_chunks().0) {
                    lanes.0[position % LANES] =
                        pair(first.to_bits() as i16, second.to_bits() as i16);
                }
            }
            self.lengths[position] = squares.iter().sum::<f64>().sqrt();
            self.errors[position] = errors.iter().sum::<f64>().sqrt();
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[Lanes]> {
        self.pairs.chunks_exact(self.stride)
    }
}

/// Packs two integers into one lane for `Simd::dot_pairs`.
#[inline(always)]
pub(crate) fn pair(first: i16, second: i16) -> f32 {
    f32::from_bits(u32::from(first as u16) | u32::from(second as u16) << 16)
}

#[inline(always)]
fn within_reach<S: WideSimd>(simd: S, steps: Wide) -> Wide {
    let negated = simd.wide_sub([0.0; WIDE], simd.wide_min(steps, [REACH; WIDE]));
    simd.wide_sub([0.0; WIDE], simd.wide_min(negated, [REACH; WIDE]))
}
