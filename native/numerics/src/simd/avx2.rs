//! AVX2 with FMA: a vector is two registers.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Shorts, Simd, TAG_MASK, WIDE, Wide, WideSimd};

type Pair = [__m256; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        present.then_some(Self(()))
    }

    /// Returns a mask of eight lanes, in which those below `len` have all bits set.
    #[inline(always)]
    fn mask(self, len: usize) -> __m256i {
        // SAFETY: `self` proves the features.
        unsafe {
            _mm256_cmpgt_epi32(
                _mm256_set1_epi32(len.min(WIDE) as i32),
                cast([0, 1, 2, 3, 4, 5, 6, 7]),
            )
        }
    }

    #[inline(always)]
    fn interleave_register<const GROUP: usize>(self, a: __m256, b: __m256) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe {
            match GROUP {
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
        #[target_feature(enable = "avx2,fma,popcnt,bmi1,bmi2")]
        #[inline(never)]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { enabled(work) }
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
    fn hold_in_registers(self, sums: &mut [Pair]) {
        #[target_feature(enable = "avx")]
        #[inline]
        fn hold([a, b, c, d, e, f]: &mut [Pair; 6]) {
            // SAFETY: there is no instruction, so the sums come back unchanged.
            unsafe {
                std::arch::asm!(
                    "",
                    inout("ymm4") a[0], inout("ymm5") a[1], inout("ymm6") b[0], inout("ymm7") b[1],
                    inout("ymm8") c[0], inout("ymm9") c[1], inout("ymm10") d[0], inout("ymm11") d[1],
                    inout("ymm12") e[0], inout("ymm13") e[1], inout("ymm14") f[0], inout("ymm15") f[1],
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
        if let Ok(sums) = sums.try_into() {
            // SAFETY: `self` proves the features.
            unsafe { hold(sums) }
        }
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
    fn at_most(self, a: Pair, b: Pair) -> u16 {
        // SAFETY: `self` proves the features.
        unsafe {
            let low = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(a[0], b[0]));
            let high = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(a[1], b[1]));
            (low | high << 8) as u16
        }
    }

    #[inline(always)]
    fn add_if_at_most(self, [a, b]: [Pair; 2], sums: Pair, terms: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe {
            self.add(
                sums,
                [
                    _mm256_and_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(a[0], b[0]), terms[0]),
                    _mm256_and_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(a[1], b[1]), terms[1]),
                ],
            )
        }
    }

    #[inline(always)]
    fn dot_pairs(self, a: Pair, b: Pair, sums: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe {
            [
                cast(_mm256_add_epi32(cast(sums[0]), _mm256_madd_epi16(cast(a[0]), cast(b[0])))),
                cast(_mm256_add_epi32(cast(sums[1]), _mm256_madd_epi16(cast(a[1]), cast(b[1])))),
            ]
        }
    }

    #[inline(always)]
    fn dot_quads(self, a: Pair, b: Pair, sums: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe {
            [
                cast(_mm256_add_epi16(cast(sums[0]), _mm256_maddubs_epi16(cast(a[0]), cast(b[0])))),
                cast(_mm256_add_epi16(cast(sums[1]), _mm256_maddubs_epi16(cast(a[1]), cast(b[1])))),
            ]
        }
    }

    #[inline(always)]
    fn int_to_float(self, ints: Pair) -> Pair {
        // SAFETY: `self` proves the features.
        unsafe { [_mm256_cvtepi32_ps(cast(ints[0])), _mm256_cvtepi32_ps(cast(ints[1]))] }
    }

    #[inline(always)]
    fn shorts_at_most(self, shorts: &Shorts, limit: u16) -> u32 {
        // SAFETY: `self` proves the features.
        unsafe {
            let ([low, high], limit): ([__m256i; 2], _) =
                (cast(*shorts), _mm256_set1_epi16(limit as i16));
            let bytes = _mm256_packs_epi16(
                _mm256_cmpeq_epi16(_mm256_min_epu16(low, limit), low),
                _mm256_cmpeq_epi16(_mm256_min_epu16(high, limit), high),
            );
            _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(bytes)) as u32
        }
    }

    #[inline(always)]
    fn interleave<const GROUP: usize>(self, a: Pair, b: Pair) -> [Pair; 2] {
        if GROUP == 8 {
            return [[a[0], b[0]], [a[1], b[1]]];
        }
        let low = self.interleave_register::<GROUP>(a[0], b[0]);
        let high = self.interleave_register::<GROUP>(a[1], b[1]);
        [[low[0], high[0]], [low[1], high[1]]]
    }

    #[inline(always)]
    fn narrow(self, [low, high]: [Wide; 2]) -> Pair {
        let [a, b, c, d]: [__m256d; 4] = cast([low, high]);
        // SAFETY: `self` proves the features.
        unsafe {
            [
                _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a)),
                _mm256_set_m128(_mm256_cvtpd_ps(d), _mm256_cvtpd_ps(c)),
            ]
        }
    }
}

impl WideSimd for Avx2 {
    #[inline(always)]
    fn widen_f64(self, x: &[f64]) -> Wide {
        if let Some(whole) = x.first_chunk() {
            return *whole;
        }
        let [low, high]: [__m128i; 2] = cast(self.mask(x.len()));
        // SAFETY: `self` proves the features, and lanes beyond `x` are masked, so not read.
        unsafe {
            cast([
                _mm256_maskload_pd(x.as_ptr(), _mm256_cvtepi32_epi64(low)),
                _mm256_maskload_pd(x.as_ptr().wrapping_add(4), _mm256_cvtepi32_epi64(high)),
            ])
        }
    }

    #[inline(always)]
    fn widen_f32(self, x: &[f32]) -> Wide {
        // SAFETY: `self` proves the features, and lanes beyond `x` are masked, so not read.
        unsafe {
            let [low, high]: [__m128; 2] = match x.first_chunk::<WIDE>() {
                Some(whole) => cast(*whole),
                None => cast(_mm256_maskload_ps(x.as_ptr(), self.mask(x.len()))),
            };
            cast([_mm256_cvtps_pd(low), _mm256_cvtps_pd(high)])
        }
    }

    #[inline(always)]
    fn wide_add(self, a: Wide, b: Wide) -> Wide {
        let [a, b]: [[__m256d; 2]; 2] = cast([a, b]);
        // SAFETY: `self` proves the features.
        unsafe { cast([_mm256_add_pd(a[0], b[0]), _mm256_add_pd(a[1], b[1])]) }
    }

    #[inline(always)]
    fn wide_sub(self, a: Wide, b: Wide) -> Wide {
        let [a, b]: [[__m256d; 2]; 2] = cast([a, b]);
        // SAFETY: `self` proves the features.
        unsafe { cast([_mm256_sub_pd(a[0], b[0]), _mm256_sub_pd(a[1], b[1])]) }
    }

    #[inline(always)]
    fn wide_mul(self, a: Wide, b: Wide) -> Wide {
        let [a, b]: [[__m256d; 2]; 2] = cast([a, b]);
        // SAFETY: `self` proves the features.
        unsafe { cast([_mm256_mul_pd(a[0], b[0]), _mm256_mul_pd(a[1], b[1])]) }
    }

    #[inline(always)]
    fn wide_mul_add(self, a: Wide, b: Wide, c: Wide) -> Wide {
        let [a, b, c]: [[__m256d; 2]; 3] = cast([a, b, c]);
        // SAFETY: `self` proves the features.
        unsafe { cast([_mm256_fmadd_pd(a[0], b[0], c[0]), _mm256_fmadd_pd(a[1], b[1], c[1])]) }
    }

    #[inline(always)]
    fn wide_min(self, a: Wide, b: Wide) -> Wide {
        let [a, b]: [[__m256d; 2]; 2] = cast([a, b]);
        // SAFETY: `self` proves the features.
        unsafe { cast([_mm256_min_pd(a[0], b[0]), _mm256_min_pd(a[1], b[1])]) }
    }

    #[inline(always)]
    fn wide_at_most(self, a: Wide, b: Wide) -> u8 {
        let [a, b]: [[__m256d; 2]; 2] = cast([a, b]);
        // SAFETY: `self` proves the features.
        unsafe {
            let low = _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LE_OQ>(a[0], b[0]));
            let high = _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LE_OQ>(a[1], b[1]));
            (low | high << 4) as u8
        }
    }

    #[inline(always)]
    fn add_bit_difference(self, sums: [i64; WIDE], a: Wide, b: Wide) -> [i64; WIDE] {
        let [sums, a, b]: [[__m256i; 2]; 3] = [cast(sums), cast(a), cast(b)];
        // SAFETY: `self` proves the features.
        unsafe {
            cast([
                _mm256_add_epi64(sums[0], _mm256_sub_epi64(a[0], b[0])),
                _mm256_add_epi64(sums[1], _mm256_sub_epi64(a[1], b[1])),
            ])
        }
    }
}
