//! Quantizes points to 16-bit integers, which take half the memory of floats and, on most CPUs,
//! half the time. Each lane holds a *pair*: a column of the first half, and its peer in the second.

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Fold, Isa, LANES, Lanes, Simd, with_simd};

use super::frame::Frame;
use super::roundoff::ROUNDOFF;
use crate::centers::Centers;
use crate::distance::Distance;
use crate::error::Result;

/// Each point is scaled to this length, so no entry overflows an i16 and no dot product an i32.
pub(crate) const QUANTIZED_LENGTH: f32 = 32000.0;
/// The least length that a point is taken to have, which keeps products of steps from underflowing.
pub(crate) const SHORTEST: f32 = 1.0 / (1u64 << 40) as f32;
/// Quantizing moves a wider point by over 0.2% of its length.
pub(crate) const WIDEST_QUANTIZED: usize = 1 << 14;
/// Narrower points take longer to scale than to multiply.
const NARROWEST: usize = 12;
/// Quantizing a row takes about as long as scoring this many centers.
const FEWEST_CENTERS: usize = 24;
/// Adding this leaves the nearest integer in a float's lowest bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Returns the most that quantizing moves a point, as a share of its length.
pub(crate) fn relative_displacement(columns: usize) -> f32 {
    1.05 * (0.5 * (columns as f32).sqrt() / QUANTIZED_LENGTH + 8.0 * ROUNDOFF as f32)
}

/// Whether it pays to quantize a row each time that it is compared with `compared` of the
/// `centers`.
pub(crate) fn saves_time(
    isa: Isa,
    frame: &Frame,
    distance: Distance,
    centers: &Centers,
    compared: usize,
) -> Result<bool> {
    Ok(isa.favors_pairs()
        && compared >= FEWEST_CENTERS
        && keeps_apart(isa, frame, distance, centers)?)
}

/// Whether quantizing would leave few labels in doubt. It would leave many where centers lie close
/// together but far from the origin, as when one column dwarfs the others.
pub(crate) fn keeps_apart(
    isa: Isa,
    frame: &Frame,
    distance: Distance,
    centers: &Centers,
) -> Result<bool> {
    if !(NARROWEST..=WIDEST_QUANTIZED).contains(&centers.columns()) {
        return Ok(false);
    }
    let rows = &centers.rows();
    let sample = (0..centers.len()).step_by(centers.len().div_ceil(9));
    let (mut packed, mut votes) = (memory::zeroed(frame.vectors())?, 0);
    with_simd!(isa, |simd| for (left, index) in (1..=sample.len() as i32).rev().zip(sample) {
        // Each vote reads all centers on one thread, so none is taken that cannot change the result.
        if i32::abs(votes) > left {
            break;
        }
        let mut nearest = f64::INFINITY;
        for other in (0..centers.len()).filter(|&other| other != index) {
            nearest = nearest.min(distance.cost(simd, centers.point(index), centers.point(other)));
        }
        let gap = frame.scaled_cost(nearest);
        let displacement = relative_displacement(centers.columns())
            * frame.pack(simd, rows, index, &mut packed, &mut Vec::new());
        votes += if 50.0 * f64::from(displacement) < gap { 1 } else { -1 };
    });
    Ok(votes > 0 && is_enabled("i16"))
}

/// Returns how many vectors of floats [`quantize_point`] reads. The lanes beyond the point's
/// columns must be zero.
pub(crate) fn vectors_to_quantize(columns: usize) -> usize {
    2 * columns.div_ceil(2 * LANES)
}

/// Fills `pairs` from a point's `floats`. Returns its step, and its squared norm once quantized.
#[inline(always)]
pub(crate) fn quantize_point<S: Simd>(
    simd: S,
    floats: &[Lanes],
    squared_norm: f32,
    columns: usize,
    pairs: &mut [Lanes],
) -> (f32, f32) {
    let (step, count) = (step_for(squared_norm), columns.div_ceil(2));
    let (factor, mut squares) = (simd.splat(1.0 / step), simd.splat(0.0));
    let highs = cast_slice::<_, f32>(floats)[count..].as_chunks::<LANES>().0;
    let pairs = &mut pairs[..count.div_ceil(LANES)];
    for (pair, (low, &high)) in pairs.iter_mut().zip(floats.iter().zip(highs)) {
        *pair = quantize_pair(simd, [simd.load(low), simd.load(&Lanes(high))], factor);
    }
    cast_slice_mut::<_, u32>(pairs)[count..].fill(0);
    for pair in pairs {
        squares = simd.dot_pairs(simd.load(pair), simd.load(pair), squares);
    }
    (step, Fold::Sum.of(simd, simd.int_to_float(squares)) * step * step)
}

/// Fills a quantized `panel` from one of `floats`.
#[inline(always)]
pub(crate) fn quantize_panel<S: Simd>(simd: S, floats: &[Lanes], panel: &mut [Lanes]) {
    let (zero, (heading, pairs)) = (simd.splat(0.0), panel.split_at_mut(2));
    let (mut steps, mut factors) = (floats[0], Lanes::default());
    for (step, factor) in steps.0.iter_mut().zip(&mut factors.0) {
        *step = step_for(*step);
        *factor = -0.5 / *step;
    }
    let (steps, factors, mut squares) = (simd.load(&steps), simd.load(&factors), zero);
    let (lows, highs) = floats[1..].split_at(pairs.len());
    for (at, (pair, low)) in pairs.iter_mut().zip(lows).enumerate() {
        let high = if at < highs.len() { simd.load(&highs[at]) } else { zero };
        *pair = quantize_pair(simd, [simd.load(low), high], factors);
        squares = simd.dot_pairs(simd.load(pair), simd.load(pair), squares);
    }
    let squared_steps = simd.mul_add(steps, steps, zero);
    heading[0] = simd.store(simd.mul_add(simd.int_to_float(squares), squared_steps, zero));
    heading[1] = simd.store(simd.mul_add(steps, simd.splat(-2.0), zero));
}

/// Quantizes one value of a point, for which `factor` is [`QUANTIZED_LENGTH`] over the point's
/// norm.
#[inline(always)]
pub(crate) fn quantize_value(value: f64, factor: f64) -> i16 {
    // Adding this constant rounds, where `round` would be a library call on the oldest x86-64.
    (value * factor + 1.5 * (1u64 << 52) as f64).to_bits() as i16
}

#[inline(always)]
fn step_for(squared_norm: f32) -> f32 {
    (squared_norm + SHORTEST * SHORTEST).sqrt() * (1.0 / QUANTIZED_LENGTH)
}

#[inline(always)]
fn quantize_pair<S: Simd>(simd: S, [low, high]: [S::Vector; 2], factor: S::Vector) -> Lanes {
    let low = simd.store(simd.mul_add(low, factor, simd.splat(ROUNDER)));
    let high = simd.store(simd.mul_add(high, factor, simd.splat(ROUNDER)));
    let mut pair = Lanes::default();
    for lane in 0..LANES {
        let bits = low.0[lane].to_bits() & 0xFFFF | high.0[lane].to_bits() << 16;
        pair.0[lane] = f32::from_bits(bits);
    }
    pair
}
