//! Eight f64 lanes. Each operation rounds as its scalar twin does, on every instruction set.

use std::array::from_fn;

/// The doubles in a vector.
pub const WIDE: usize = 8;
/// A vector of doubles.
pub type Wide = [f64; WIDE];

/// The defaults suit any CPU. On x86-64 the compiler's own vectors of such loops use slow gathers,
/// so those back ends spell them out.
#[allow(missing_docs, reason = "plain lane-wise operations need none")]
pub trait WideSimd: Copy {
    /// The first eight of `x`, padded with zeros.
    #[inline(always)]
    fn widen_f64(self, x: &[f64]) -> Wide {
        x.first_chunk().copied().unwrap_or_else(|| from_fn(|at| x.get(at).copied().unwrap_or(0.0)))
    }

    /// Does what [`WideSimd::widen_f64`] does, for floats.
    #[inline(always)]
    fn widen_f32(self, x: &[f32]) -> Wide {
        let padded = || from_fn(|at| x.get(at).copied().unwrap_or(0.0));
        x.first_chunk().copied().unwrap_or_else(padded).map(f64::from)
    }

    #[inline(always)]
    fn wide_add(self, a: Wide, b: Wide) -> Wide {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn wide_sub(self, a: Wide, b: Wide) -> Wide {
        from_fn(|lane| a[lane] - b[lane])
    }

    #[inline(always)]
    fn wide_mul(self, a: Wide, b: Wide) -> Wide {
        from_fn(|lane| a[lane] * b[lane])
    }

    /// `a * b + c`, rounded once. That is slow on a CPU without such an instruction.
    #[inline(always)]
    fn wide_mul_add(self, a: Wide, b: Wide, c: Wide) -> Wide {
        from_fn(|lane| a[lane].mul_add(b[lane], c[lane]))
    }

    #[inline(always)]
    fn wide_min(self, a: Wide, b: Wide) -> Wide {
        from_fn(|lane| if a[lane] < b[lane] { a[lane] } else { b[lane] })
    }

    /// A bit for each lane in which `a <= b`.
    #[inline(always)]
    fn wide_at_most(self, a: Wide, b: Wide) -> u8 {
        (0..WIDE).fold(0, |bits, lane| bits | u8::from(a[lane] <= b[lane]) << lane)
    }

    /// `sums + (a - b)`, with the bits of the doubles read as integers.
    #[inline(always)]
    fn add_bit_difference(self, sums: [i64; WIDE], a: Wide, b: Wide) -> [i64; WIDE] {
        from_fn(|lane| {
            sums[lane].wrapping_add(a[lane].to_bits().wrapping_sub(b[lane].to_bits()) as i64)
        })
    }
}

/// What dense rows are stored as.
pub trait Element: Copy + Into<f64> {
    /// The first eight of `x` as doubles, padded with zeros.
    fn widen<S: WideSimd>(simd: S, x: &[Self]) -> Wide;
}

impl Element for f64 {
    #[inline(always)]
    fn widen<S: WideSimd>(simd: S, x: &[Self]) -> Wide {
        simd.widen_f64(x)
    }
}

impl Element for f32 {
    #[inline(always)]
    fn widen<S: WideSimd>(simd: S, x: &[Self]) -> Wide {
        simd.widen_f32(x)
    }
}
