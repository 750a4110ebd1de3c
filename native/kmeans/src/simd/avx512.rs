//! AVX-512: a vector is one register.

use std::arch::x86_64::*;

use super::{LANES, Lanes, Simd, TAG_MASK};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw");
        present.then_some(Self(()))
    }

    #[inline(always)]
    fn narrow(self, [low, high]: [__m512d; 2], scale: f64, shift: &[f64; LANES]) -> __m512 {
        let shift: [__m512d; 2] = bytemuck::cast(*shift);
        // SAFETY: `self` proves the features.
        unsafe {
            let scale = _mm512_set1_pd(scale);
            let low = _mm512_cvtpd_ps(_mm512_fmsub_pd(low, scale, shift[0]));
            let high = _mm512_cvtpd_ps(_mm512_fmsub_pd(high, scale, shift[1]));
            _mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high)
        }
    }
}

/// Which lanes of each half lie below `len`.
#[inline(always)]
fn masks(len: usize) -> [u8; 2] {
    (((1u32 << len.min(LANES)) - 1) as u16).to_le_bytes()
}

/// Sources for `interleave`, where those from `LANES` on are the second vector's.
const fn sources(run: usize, odd: bool) -> [u32; LANES] {
    let (mut sources, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        let vector = if lane & run == 0 { 0 } else { LANES };
        sources[lane] = (vector + if odd { lane | run } else { lane & !run }) as u32;
        lane += 1;
    }
    sources
}

impl Simd for Avx512 {
    type Vector = __m512;
    const WIDE_TILES: bool = true;

    #[inline]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512dq,avx512vl,avx512bw")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn load(self, lanes: &Lanes) -> __m512 {
        bytemuck::cast(*lanes)
    }

    #[inline(always)]
    fn store(self, vector: __m512) -> Lanes {
        bytemuck::cast(vector)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_add_ps(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: __m512, b: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_sub_ps(a, b) }
    }

    #[inline(always)]
    fn min(self, a: __m512, b: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_min_ps(a, b) }
    }

    #[inline(always)]
    fn max(self, a: __m512, b: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_max_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn tag(self, scores: __m512, tags: __m512) -> __m512 {
        let keep = self.splat(f32::from_bits(!TAG_MASK));
        // SAFETY: `self` proves the features.
        unsafe { _mm512_or_ps(_mm512_and_ps(scores, keep), tags) }
    }

    #[inline(always)]
    fn interleave<const RUN: usize>(self, a: __m512, b: __m512) -> [__m512; 2] {
        let even = bytemuck::cast(const { sources(RUN, false) });
        let odd = bytemuck::cast(const { sources(RUN, true) });
        // SAFETY: `self` proves the features.
        unsafe { [_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b)] }
    }

    #[inline(always)]
    fn narrow_f64(self, x: &[f64], scale: f64, shift: &[f64; LANES]) -> __m512 {
        let ([low, high], at) = (masks(x.len()), x.as_ptr());
        // SAFETY: `self` proves the features, and lanes beyond `x` are masked, so not read.
        let wide = unsafe {
            [_mm512_maskz_loadu_pd(low, at), _mm512_maskz_loadu_pd(high, at.wrapping_add(8))]
        };
        self.narrow(wide, scale, shift)
    }

    #[inline(always)]
    fn narrow_f32(self, x: &[f32], scale: f64, shift: &[f64; LANES]) -> __m512 {
        let ([low, high], at) = (masks(x.len()), x.as_ptr());
        // SAFETY: `self` proves the features, and lanes beyond `x` are masked, so not read.
        let wide = unsafe {
            [
                _mm512_cvtps_pd(_mm256_maskz_loadu_ps(low, at)),
                _mm512_cvtps_pd(_mm256_maskz_loadu_ps(high, at.wrapping_add(8))),
            ]
        };
        self.narrow(wide, scale, shift)
    }
}
