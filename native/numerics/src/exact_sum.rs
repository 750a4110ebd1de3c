//! Exact sums of f64 terms, held as integers.
//!
//! A term is cut into a few limbs, each a whole multiple of its own power of two. Limbs add and
//! subtract without rounding or carries, so a sum depends neither on the order of its terms nor on
//! terms that came and went.

use serde::{Deserialize, Serialize};

use crate::simd::{WIDE, Wide, WideSimd};

const MANTISSA_BITS: i32 = 52;
const LOWEST_BIT: i32 = -1074;
/// Terms stay below two to this power, or [`ExactSumFormat::rounder`] would overflow.
const HIGHEST_BIT: i32 = 970;

/// Which bits each limb holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExactSumFormat {
    /// The exponent of the first limb's unit.
    low: i32,
    /// Each limb holds this many bits of a term. The rest of an i64 is room for the sum.
    width: i32,
    /// How many integers hold one sum.
    pub limbs: usize,
}

impl ExactSumFormat {
    /// This format holds up to 2³¹ terms of any size that a fit allows.
    pub const ANY: Self = Self { low: LOWEST_BIT, width: 32, limbs: 64 };

    /// Makes a format for up to `terms` terms that are zero, or within `smallest..=largest` in
    /// magnitude.
    pub fn new(smallest: f64, largest: f64, fit_f32: bool, terms: u64) -> Self {
        let fraction_bits = if fit_f32 { 23 } else { MANTISSA_BITS };
        let low = (exponent(smallest.min(largest)) - fraction_bits).max(LOWEST_BIT);
        let high = exponent(largest) + 1;
        debug_assert!(high < HIGHEST_BIT);
        let width = (terms.leading_zeros() as i32 - 1).clamp(1, MANTISSA_BITS - 1);
        Self { low, width, limbs: ((high - low) / width + 1) as usize }
    }

    /// Cuts `term` into limbs, highest first.
    #[inline(always)]
    pub fn split(&self, mut term: f64, mut take: impl FnMut(usize, i64)) {
        for limb in (0..self.limbs).rev() {
            take(limb, cut(&mut term, self.rounder(limb)));
        }
    }

    /// Adds `term` to one sum.
    #[inline(always)]
    pub fn add(&self, term: f64, sum: &mut [i64]) {
        self.split(term, |limb, part| sum[limb] = sum[limb].wrapping_add(part));
    }

    /// Returns the numbers with which [`ExactSumFormat::add_wide`] cuts terms: one for each limb,
    /// highest first.
    pub fn rounders(&self) -> Vec<f64> {
        (0..self.limbs).rev().map(|limb| self.rounder(limb)).collect()
    }

    /// Adds eight terms to eight sums, whose limbs are stored highest first.
    #[inline(always)]
    pub fn add_wide<S: WideSimd>(
        simd: S,
        rounders: &[f64],
        mut terms: Wide,
        sums: &mut [[i64; WIDE]],
    ) {
        for (&rounder, sums) in rounders.iter().zip(sums) {
            let rounded = simd.wide_add(terms, [rounder; WIDE]);
            terms = simd.wide_sub(terms, simd.wide_sub(rounded, [rounder; WIDE]));
            *sums = simd.add_bit_difference(*sums, rounded, [rounder; WIDE]);
        }
    }

    /// The f64 nearest to a sum.
    #[inline]
    pub fn value(&self, sum: &[i64]) -> f64 {
        match sum[..self.limbs] {
            [only] => only as f64 * self.unit(0),
            // Both parts convert exactly, which leaves one rounding.
            [low, high] if (low.unsigned_abs() | high.unsigned_abs()) >> 53 == 0 => {
                high as f64 * self.unit(1) + low as f64 * self.unit(0)
            }
            _ => self.round(sum),
        }
    }

    fn round(&self, sum: &[i64]) -> f64 {
        let (mut top, mut lowest) = (0i128, self.limbs);
        while lowest > 0 && top.unsigned_abs() >> (126 - self.width) == 0 {
            lowest -= 1;
            top = (top << self.width) + i128::from(sum[lowest]);
        }
        // If limbs are left, `top` has over 70 bits: they matter only by their carry, and by
        // whether anything remains to break a tie.
        let (mut carry, mut remains) = (0i128, false);
        for &limb in &sum[..lowest] {
            carry += i128::from(limb);
            remains |= carry & ((1 << self.width) - 1) != 0;
            carry >>= self.width;
        }
        ((top + carry) | i128::from(remains)) as f64 * self.unit(lowest)
    }

    #[inline(always)]
    fn unit(&self, limb: usize) -> f64 {
        power_of_two(self.low + self.width * limb as i32)
    }

    /// A number whose last place is the limb's unit.
    #[inline(always)]
    fn rounder(&self, limb: usize) -> f64 {
        1.5 * power_of_two(self.low + self.width * limb as i32 + MANTISSA_BITS)
    }
}

/// Removes the nearest multiple of `rounder`'s last place from `term`, and returns that multiple.
/// Ties go to even, so a negated term gives negated limbs.
#[inline(always)]
fn cut(term: &mut f64, rounder: f64) -> i64 {
    let rounded = *term + rounder;
    *term -= rounded - rounder;
    (rounded.to_bits() as i64).wrapping_sub(rounder.to_bits() as i64)
}

/// Returns ⌊log₂ x⌋ for a normal `x`, and -1023 for a smaller one.
#[inline]
pub fn exponent(x: f64) -> i32 {
    (x.abs().to_bits() >> MANTISSA_BITS) as i32 - 1023
}

/// Returns two to the power of `exponent`, which may be from -1074 to 1023.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(match exponent {
        -1022.. => ((exponent + 1023) as u64) << MANTISSA_BITS,
        _ => 1 << (exponent - LOWEST_BIT),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_term_survives_huge_ones_that_come_and_go() {
        let mut state = 1u64;
        let mut unit = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 11) as f64 * power_of_two(-53)
        };
        for (low, high) in [(-1074, -1000), (-1074, 960), (-100, 100), (0, 1)] {
            let mut draw = || {
                let size = power_of_two(low + (unit() * f64::from(high - low)) as i32);
                (1.0 + unit()) * if unit() < 0.5 { size } else { -size }
            };
            let fitted = ExactSumFormat::new(power_of_two(low), power_of_two(high), false, 1001);
            for format in [fitted, ExactSumFormat::ANY] {
                let (kept, passing) = (draw(), [(); 1000].map(|()| draw()));
                let mut sum = vec![0; format.limbs];
                passing.iter().for_each(|&term| format.add(term, &mut sum));
                format.add(kept, &mut sum);
                passing.iter().rev().for_each(|&term| format.add(-term, &mut sum));
                assert_eq!(format.value(&sum), kept);
            }
        }
    }

    #[test]
    fn a_sum_is_rounded_once() {
        let (half_step, crumb) = (f64::EPSILON / 2.0, power_of_two(-300));
        for (nudge, expected) in [(crumb, 1.0f64.next_up()), (0.0, 1.0), (-crumb, 1.0)] {
            for sign in [1.0, -1.0] {
                for format in [ExactSumFormat::new(crumb, 1.0, false, 3), ExactSumFormat::ANY] {
                    let mut sum = vec![0; format.limbs];
                    [1.0, half_step, nudge]
                        .iter()
                        .for_each(|term| format.add(sign * term, &mut sum));
                    assert_eq!(format.value(&sum), sign * expected);
                }
            }
        }
    }

    #[test]
    fn the_promised_number_of_largest_terms_does_not_overflow() {
        for terms in [1, 1 << 12, (1 << 40) - 1] {
            for bits in 0..60 {
                let largest = power_of_two(bits).next_down();
                let format = ExactSumFormat::new(0.25, largest, false, terms);
                let mut sum = vec![0; format.limbs];
                format.split(largest, |limb, part| {
                    sum[limb] = part.checked_mul(terms as i64).unwrap()
                });
                assert!((format.value(&sum) / (largest * terms as f64) - 1.0).abs() < 1e-15);
            }
        }
    }
}
