//! AVX2 with FMA: a vector is two registers.

use std::arch::x86_64::*;

use super::{LANES, Lanes, Simd, TAG_MASK};

type Pair = [__m256; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    #[inline(always)]
    fn narrow(self, wide: [__m256d; 4], scale: f64, shift: &[f64; LANES]) -> Pair {
        let shift: [__m256d; 4] = bytemuck::cast(*shift);
        // SAFETY: `self` proves the features.
        unsafe {
            let mut quarters = [_mm_setzero_ps(); 4];
            for at in 0..4 {
                let shifted = _mm256_fmsub_pd(wide[at], _mm256_set1_pd(scale), shift[at]);
                quarters[at] = _mm256_cvtpd_ps(shifted);
            }
            [_mm256_set_m128(quarters[1], quarters[0]), _mm256_set_m128(quarters[3], quarters[2])]
        }
    }

    /// The first four of `x`, padded with zeros. Masked loads are slow on some of these CPUs.
    #[inline(always)]
    fn quarter<T: Copy + Default>(x: &[T], quarter: usize) -> [T; 4] {
        let zero = T::default();
        match *x.get(4 * quarter..).unwrap_or_default() {
            [a, b, c, d, ..] => [a, b, c, d],
            [a, b, c] => [a, b, c, zero],
            [a, b] => [a, b, zero, zero],
            [a] => [a, zero, zero, zero],
            [] => [zero; 4],
        }
    }

    #[inline(always)]
    fn quarters<T: Copy + Default>(x: &[T]) -> [[T; 4]; 4] {
        match x.as_chunks::<4>().0.first_chunk() {
            Some(whole) => *whole,
            None => {
                [Self::quarter(x, 0), Self::quarter(x, 1), Self::quarter(x, 2), Self::quarter(x, 3)]
            }
        }
    }

    #[inline(always)]
    fn interleave_register<const RUN: usize>(self, a: __m256, b: __m256) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe {
            match RUN {
                4 => [_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b)],
                2 => [_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xEE>(a, b)],
                _ => [
                    _mm256_blend_ps::<0xAA>(a, _mm256_moveldup_ps(b)),
                    _mm256_blend_ps::<0xAA>(_mm256_movehdup_ps(a), b),
                ],
            }
        }
    }
}

impl Simd for Avx2 {
    type Vector = Pair;

    #[inline]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn load(self, lanes: &Lanes) -> Pair {
        bytemuck::cast(*lanes)
    }

    #[inline(always)]
    fn store(self, vector: Pair) -> Lanes {
        bytemuck::cast(vector)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_set1_ps(value); 2] }
    }

    #[inline(always)]
    fn add(self, a: Pair, b: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_add_ps(a[0], b[0]), _mm256_add_ps(a[1], b[1])] }
    }

    #[inline(always)]
    fn sub(self, a: Pair, b: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_sub_ps(a[0], b[0]), _mm256_sub_ps(a[1], b[1])] }
    }

    #[inline(always)]
    fn min(self, a: Pair, b: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_min_ps(a[0], b[0]), _mm256_min_ps(a[1], b[1])] }
    }

    #[inline(always)]
    fn max(self, a: Pair, b: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_max_ps(a[0], b[0]), _mm256_max_ps(a[1], b[1])] }
    }

    #[inline(always)]
    fn mul_add(self, a: Pair, b: Pair, c: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_fmadd_ps(a[0], b[0], c[0]), _mm256_fmadd_ps(a[1], b[1], c[1])] }
    }

    #[inline(always)]
    fn tag(self, scores: Pair, tags: Pair) -> Pair {
        let [keep, _] = self.splat(f32::from_bits(!TAG_MASK));
        // SAFETY: `self` proves the features.
        unsafe {
            [
                _mm256_or_ps(_mm256_and_ps(scores[0], keep), tags[0]),
                _mm256_or_ps(_mm256_and_ps(scores[1], keep), tags[1]),
            ]
        }
    }

    #[inline(always)]
    fn interleave<const RUN: usize>(self, a: Pair, b: Pair) -> [Pair; 2] {
        if RUN == 8 {
            return [[a[0], b[0]], [a[1], b[1]]];
        }
        let low = self.interleave_register::<RUN>(a[0], b[0]);
        let high = self.interleave_register::<RUN>(a[1], b[1]);
        [[low[0], high[0]], [low[1], high[1]]]
    }

    #[inline(always)]
    fn narrow_f64(self, x: &[f64], scale: f64, shift: &[f64; LANES]) -> Pair {
        self.narrow(bytemuck::cast(Self::quarters(x)), scale, shift)
    }

    #[inline(always)]
    fn narrow_f32(self, x: &[f32], scale: f64, shift: &[f64; LANES]) -> Pair {
        let x: [__m128; 4] = bytemuck::cast(Self::quarters(x));
        // SAFETY: `self` proves the features.
        let wide = unsafe {
            [
                _mm256_cvtps_pd(x[0]),
                _mm256_cvtps_pd(x[1]),
                _mm256_cvtps_pd(x[2]),
                _mm256_cvtps_pd(x[3]),
            ]
        };
        self.narrow(wide, scale, shift)
    }
}
