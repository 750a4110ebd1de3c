//! Which instruction sets this CPU has, and how code is compiled for each.

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};

/// An instruction set that this CPU has. All of them give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(#[doc(hidden)] pub Backend);

/// This is public only so that [`with_simd`](crate::with_simd) can match on it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512<false>, Option<avx512::Avx512<true>>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable(portable::Portable),
}

impl Isa {
    /// Returns all instruction sets that this CPU has, fastest first.
    pub fn supported() -> Vec<Self> {
        let backends = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(|plain| Backend::Avx512(plain, avx512::Avx512::detect())),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Backend::Avx2),
            #[cfg(target_arch = "aarch64")]
            Some(Backend::Neon(neon::Neon)),
            Some(Backend::Portable(portable::Portable)),
        ];
        backends.into_iter().flatten().map(Self).collect()
    }

    /// Returns the fastest instruction set of this CPU. Only entry points call this, and hand the
    /// result down.
    pub fn best() -> Self {
        Self::supported()[0]
    }

    /// Returns the instruction set called `name`, if this CPU has it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::supported().into_iter().find(|isa| isa.name() == name)
    }

    /// Whether `Simd::dot_pairs` multiplies more columns per cycle than `Simd::mul_add`.
    pub fn favors_pairs(self) -> bool {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_, vnni) => vnni.is_some(),
            // VAES marks the cores with two integer multipliers: AMD's from Zen 3, Intel's from Ice
            // Lake.
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => is_x86_feature_detected!("vaes"),
            _ => false,
        }
    }

    /// Returns `avx512`, `avx2`, `neon` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(..) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Backend::Neon(_) => "neon",
            Backend::Portable(_) => "portable",
        }
    }
}

/// Evaluates `$body` with `$simd` bound to the back end of `$isa`, compiled for it.
#[macro_export]
macro_rules! with_simd {
    ($isa:expr, |$simd:ident| $body:expr) => {{
        use $crate::simd::{Backend, Simd};
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512($simd, _) => $simd.enable(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2($simd) => $simd.enable(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Backend::Neon($simd) => $simd.enable(
                #[inline(always)]
                || $body,
            ),
            Backend::Portable($simd) => $simd.enable(
                #[inline(always)]
                || $body,
            ),
        }
    }};
}

/// Does what [`with_simd`](crate::with_simd) does, but also uses VNNI where the CPU has it. It is
/// for work that is mostly `Simd::dot_pairs`, since the body is compiled once more.
#[macro_export]
macro_rules! with_pairs {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx512(_, Some($simd)) => $crate::simd::Simd::enable(
                $simd,
                #[inline(always)]
                || $body,
            ),
            _ => $crate::with_simd!($isa, |$simd| $body),
        }
    };
}
