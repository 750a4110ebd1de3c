//! Sixteen f32 lanes on every instruction set. The kernels are written once, over [`Simd`].

mod across;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod wide;

use std::array::from_fn;

pub use across::{Fold, set_bits, transpose};
use bytemuck::{Pod, Zeroable, cast};
pub use wide::{Element, WIDE, Wide, WideSimd};

/// The floats in a vector.
pub const LANES: usize = 16;
/// The low bits of a score that [`Simd::tag`] replaces.
pub const TAG_MASK: u32 = 0xFF;

/// A vector in memory: one cache line.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

/// The 16-bit numbers in a vector.
pub const SHORTS: usize = 2 * LANES;

/// The same line, as 16-bit numbers.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Shorts(pub [u16; SHORTS]);

/// Holding a value proves that the CPU has the instruction set.
///
/// The methods are fast only when inlined into [`Simd::enable`], so callers are `inline(always)`.
#[allow(missing_docs, reason = "plain lane-wise operations need none")]
pub trait Simd: WideSimd {
    /// [`Lanes`], in registers.
    type Vector: Copy;
    /// Whether the registers hold a tile of 8 rows by 3 vectors, rather than 6 by 1.
    const WIDE_TILES: bool = false;

    /// Compiles `work` for this instruction set, as a function with all registers to itself.
    fn enable<R>(self, work: impl FnOnce() -> R) -> R;

    fn load(self, lanes: &Lanes) -> Self::Vector;
    fn store(self, vector: Self::Vector) -> Lanes;
    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, fused or not.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Changes nothing, but keeps the compiler from spilling a sum where a tile nearly fills the
    /// registers.
    #[inline(always)]
    fn hold_in_registers(self, _sums: &mut [Self::Vector]) {}
    /// One of the two, bit for bit. Neither is NaN.
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Replaces the [`TAG_MASK`] bits of `scores` with `tags`, which have no other bits.
    fn tag(self, scores: Self::Vector, tags: Self::Vector) -> Self::Vector;

    /// A bit for each lane in which `a <= b`.
    #[inline(always)]
    fn at_most(self, a: Self::Vector, b: Self::Vector) -> u16 {
        let (a, b) = (self.store(a).0, self.store(b).0);
        (0..LANES).fold(0, |bits, lane| bits | u16::from(a[lane] <= b[lane]) << lane)
    }

    /// `sums + terms` in the lanes in which `a <= b`, and `sums` in the others.
    #[inline(always)]
    fn add_if_at_most(
        self,
        [a, b]: [Self::Vector; 2],
        sums: Self::Vector,
        terms: Self::Vector,
    ) -> Self::Vector {
        let (a, b, terms) = (self.store(a).0, self.store(b).0, self.store(terms).0);
        let kept = from_fn(|lane| if a[lane] <= b[lane] { terms[lane] } else { 0.0 });
        self.add(sums, self.load(&Lanes(kept)))
    }

    /// Reads each lane of `a` and `b` as two i16, and adds their dot product to `sums`, as i32.
    #[inline(always)]
    fn dot_pairs(self, a: Self::Vector, b: Self::Vector, sums: Self::Vector) -> Self::Vector {
        let [a, b]: [[[i16; 2]; LANES]; 2] = cast([self.store(a), self.store(b)]);
        let sums: [i32; LANES] = cast(self.store(sums));
        let product =
            |lane: usize, half: usize| i32::from(a[lane][half]) * i32::from(b[lane][half]);
        let sums: [i32; LANES] = from_fn(|lane| {
            sums[lane].wrapping_add(product(lane, 0)).wrapping_add(product(lane, 1))
        });
        self.load(&cast(sums))
    }

    /// Reads each lane as an i32, and rounds it.
    #[inline(always)]
    fn int_to_float(self, ints: Self::Vector) -> Self::Vector {
        self.load(&Lanes(cast::<_, [i32; LANES]>(self.store(ints)).map(|int| int as f32)))
    }

    /// A bit for each of `shorts` that is at most `limit`.
    #[inline(always)]
    fn shorts_at_most(self, shorts: &Shorts, limit: u16) -> u32 {
        (0..SHORTS).fold(0, |bits, lane| bits | u32::from(shorts.0[lane] <= limit) << lane)
    }

    /// One stage of a transposition: cuts both into runs of `RUN` lanes, and returns the even runs
    /// of `a` and `b` in turn, and likewise the odd runs.
    fn interleave<const RUN: usize>(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    /// Rounds sixteen doubles.
    #[inline(always)]
    fn narrow(self, halves: [Wide; 2]) -> Self::Vector {
        self.load(&Lanes(cast::<_, [f64; LANES]>(halves).map(|x| x as f32)))
    }
}

/// An instruction set that this CPU has. All of them give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(#[doc(hidden)] pub Backend);

/// Only for [`with_simd`].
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
    /// All that this CPU has, fastest first.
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

    /// The fastest that this CPU has.
    pub fn best() -> Self {
        Self::supported()[0]
    }

    /// The one called `name`, if this CPU has it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::supported().into_iter().find(|isa| isa.name() == name)
    }

    /// Whether [`Simd::dot_pairs`] multiplies more columns per cycle than [`Simd::mul_add`].
    pub fn favours_pairs(self) -> bool {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_, vnni) => vnni.is_some(),
            // VAES marks the cores with two integer multipliers: AMD's from Zen 3, Intel's from Ice Lake.
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => is_x86_feature_detected!("vaes"),
            _ => false,
        }
    }

    /// `avx512`, `avx2`, `neon` or `portable`.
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
pub use with_simd;

/// [`with_simd`] for work that is mostly [`Simd::dot_pairs`], which is compiled once more for it.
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
pub use with_pairs;

/// Asks for a cache line ahead of its use. Any address will do.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    let _ = address;
}
