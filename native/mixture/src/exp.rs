//! Computes the exponential of eight numbers at once, with the same bits on every instruction set.

use std::f64::consts::{LN_2, LOG2_E};

use firesteel_numerics::simd::{WIDE, Wide, WideSimd};

/// The true logarithm of 2 is larger than `LN_2` by this much.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
/// Adding this rounds to a whole number, and leaves it in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// Taylor's series leaves out less than 2⁻⁵⁷ after so many terms.
const TERMS: usize = 14;
const COEFFICIENTS: [f64; TERMS] = {
    let (mut all, mut at) = ([1.0; TERMS], 1);
    while at < TERMS {
        all[at] = all[at - 1] / at as f64;
        at += 1;
    }
    all
};

/// Computes the exponential. Below -700 it gives the value at -700, which vanishes beside MLlib's ε
/// as zero does.
#[inline(always)]
pub(crate) fn exp<S: WideSimd>(simd: S, x: Wide) -> Wide {
    let x = x.map(|x| x.clamp(-700.0, 710.0));
    let rounded = simd.wide_mul_add(x, [LOG2_E; WIDE], [ROUNDER; WIDE]);
    let doublings = simd.wide_sub(rounded, [ROUNDER; WIDE]);
    let rest = simd.wide_mul_add(doublings, [-LN_2; WIDE], x);
    let rest = simd.wide_mul_add(doublings, [-LN_2_REST; WIDE], rest);
    let mut series = [0.0; WIDE];
    for coefficient in COEFFICIENTS.into_iter().rev() {
        series = simd.wide_mul_add(series, rest, [2.0 * coefficient; WIDE]);
    }
    // The series is doubled and the power halved, since 2¹⁰²⁴ is no double.
    simd.wide_mul(series, rounded.map(|x| f64::from_bits(x.to_bits().wrapping_add(1022) << 52)))
}

#[cfg(test)]
mod tests {
    use firesteel_numerics::simd::{Isa, with_simd};

    use super::*;

    #[test]
    fn it_is_within_two_roundings_and_overflows_where_it_should() {
        for isa in Isa::supported() {
            let of = |x: f64| with_simd!(isa, |simd| exp(simd, [x; WIDE]))[3];
            for x in (-70_000..=70_978).map(|at| f64::from(at) / 100.0) {
                assert!((of(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "{x}");
            }
            assert_eq!([of(709.8), of(1e300)], [f64::INFINITY; 2]);
            assert!(of(f64::NEG_INFINITY) < 1e-300 && of(f64::NAN).is_nan());
        }
    }
}
