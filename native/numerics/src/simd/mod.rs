//! Sixteen f32 lanes, or eight f64 lanes, on every instruction set. The kernels are written once,
//! over [`Simd`].

mod across;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod isa;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod vector;
mod wide;

pub use across::{Fold, set_bits, transpose, transpose_halves};
pub use isa::{Backend, Isa};
pub use vector::{LANES, Lanes, SHORTS, Shorts, Simd, TAG_MASK};
pub use wide::{Element, WIDE, Wide, WideSimd};

pub use crate::{with_pairs, with_simd};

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
