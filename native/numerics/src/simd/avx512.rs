//! AVX-512: a vector is one register.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{LANES, Shorts, Simd, TAG_MASK, WIDE, Wide, WideSimd};

/// With `VNNI`, a dot product of pairs is one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512<const VNNI: bool>(());

impl<const VNNI: bool> Avx512<VNNI> {
    pub(super) fn detect() -> Option<Self> {
        let present = super::avx2::Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw")
            && (!VNNI || is_x86_feature_detected!("avx512vnni"));
        present.then_some(Self(()))
    }
}

/// Which of eight lanes lie below `len`.
#[inline(always)]
fn mask(len: usize) -> u8 {
    ((1u32 << len.min(WIDE)) - 1) as u8
}

/// Returns the lane that each lane of `interleave`'s result comes from. Those from `LANES` on are
/// the second vector's.
const fn sources(run: usize, odd: bool) -> [u32; LANES] {
    let (mut sources, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        let vector = if lane & run == 0 { 0 } else { LANES };
        sources[lane] = (vector + if odd { lane | run } else { lane & !run }) as u32;
        lane += 1;
    }
    sources
}

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    type Vector = __m512;
    const MANY_REGISTERS: bool = true;

    #[inline]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512dq,avx512vl,avx512bw,popcnt,bmi1,bmi2")]
        #[inline(never)]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx512f,avx512dq,avx512vl,avx512bw,popcnt,bmi1,bmi2,avx512vnni")]
        #[inline(never)]
        fn enabled_with_vnni<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { if VNNI { enabled_with_vnni(work) } else { enabled(work) } }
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
    fn at_most(self, a: __m512, b: __m512) -> u16 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b) }
    }

    #[inline(always)]
    fn add_if_at_most(self, [a, b]: [__m512; 2], sums: __m512, terms: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_mask_add_ps(sums, self.at_most(a, b), sums, terms) }
    }

    #[inline(always)]
    fn dot_pairs(self, a: __m512, b: __m512, sums: __m512) -> __m512 {
        // The compiler would split the intrinsic into the two instructions that it replaces.
        #[target_feature(enable = "avx512f,avx512vnni")]
        #[inline]
        fn fused(a: __m512, b: __m512, mut sums: __m512) -> __m512 {
            // SAFETY: this function has the feature, and the instruction touches only its operands.
            unsafe {
                std::arch::asm!(
                    "vpdpwssd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        }
        // SAFETY: `self` proves the features.
        unsafe {
            match VNNI {
                true => fused(a, b, sums),
                false => cast(_mm512_add_epi32(cast(sums), _mm512_madd_epi16(cast(a), cast(b)))),
            }
        }
    }

    #[inline(always)]
    fn dot_quads(self, a: __m512, b: __m512, sums: __m512) -> __m512 {
        // SAFETY: `self` proves the features, and VNNI among them if `VNNI`.
        cast(unsafe {
            match VNNI {
                true => _mm512_dpbusd_epi32(cast(sums), cast(a), cast(b)),
                false => _mm512_add_epi16(cast(sums), _mm512_maddubs_epi16(cast(a), cast(b))),
            }
        })
    }

    #[inline(always)]
    fn quad_totals(self, sums: __m512) -> __m512 {
        if VNNI { sums } else { self.dot_pairs(sums, cast([1i16; 2 * LANES]), self.splat(0.0)) }
    }

    #[inline(always)]
    fn int_to_float(self, ints: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_cvtepi32_ps(cast(ints)) }
    }

    #[inline(always)]
    fn shorts_at_most(self, shorts: &Shorts, limit: u16) -> u32 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_cmple_epu16_mask(cast(*shorts), _mm512_set1_epi16(limit as i16)) }
    }

    #[inline(always)]
    fn interleave<const GROUP: usize>(self, a: __m512, b: __m512) -> [__m512; 2] {
        let even = cast(const { sources(GROUP, false) });
        let odd = cast(const { sources(GROUP, true) });
        // SAFETY: `self` proves the features.
        unsafe { [_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b)] }
    }

    #[inline(always)]
    fn narrow(self, [low, high]: [Wide; 2]) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe {
            _mm512_insertf32x8::<1>(
                _mm512_castps256_ps512(_mm512_cvtpd_ps(cast(low))),
                _mm512_cvtpd_ps(cast(high)),
            )
        }
    }
}

impl<const VNNI: bool> WideSimd for Avx512<VNNI> {
    #[inline(always)]
    fn widen_f64(self, x: &[f64]) -> Wide {
        // SAFETY: `self` proves the features, and lanes beyond `x` are masked, so not read.
        unsafe { cast(_mm512_maskz_loadu_pd(mask(x.len()), x.as_ptr())) }
    }

    #[inline(always)]
    fn widen_f32(self, x: &[f32]) -> Wide {
        // SAFETY: `self` proves the features, and lanes beyond `x` are masked, so not read.
        unsafe { cast(_mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask(x.len()), x.as_ptr()))) }
    }

    #[inline(always)]
    fn wide_add(self, a: Wide, b: Wide) -> Wide {
        // SAFETY: `self` proves the features.
        unsafe { cast(_mm512_add_pd(cast(a), cast(b))) }
    }

    #[inline(always)]
    fn wide_sub(self, a: Wide, b: Wide) -> Wide {
        // SAFETY: `self` proves the features.
        unsafe { cast(_mm512_sub_pd(cast(a), cast(b))) }
    }

    #[inline(always)]
    fn wide_mul(self, a: Wide, b: Wide) -> Wide {
        // SAFETY: `self` proves the features.
        unsafe { cast(_mm512_mul_pd(cast(a), cast(b))) }
    }

    #[inline(always)]
    fn wide_mul_add(self, a: Wide, b: Wide, c: Wide) -> Wide {
        // SAFETY: `self` proves the features.
        unsafe { cast(_mm512_fmadd_pd(cast(a), cast(b), cast(c))) }
    }

    #[inline(always)]
    fn wide_min(self, a: Wide, b: Wide) -> Wide {
        // SAFETY: `self` proves the features.
        unsafe { cast(_mm512_min_pd(cast(a), cast(b))) }
    }

    #[inline(always)]
    fn wide_at_most(self, a: Wide, b: Wide) -> u8 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_cmp_pd_mask::<_CMP_LE_OQ>(cast(a), cast(b)) }
    }

    #[inline(always)]
    fn add_bit_difference(self, sums: [i64; WIDE], a: Wide, b: Wide) -> [i64; WIDE] {
        // SAFETY: `self` proves the features.
        unsafe { cast(_mm512_add_epi64(cast(sums), _mm512_sub_epi64(cast(a), cast(b)))) }
    }
}
