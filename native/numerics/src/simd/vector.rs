//! Sixteen f32 lanes, and the operations that each instruction set provides on them.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable, cast};

use super::wide::{Wide, WideSimd};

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

/// A vector in memory that is read as 16-bit numbers.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Shorts(pub [u16; SHORTS]);

/// Holding a value proves that the CPU has the instruction set.
///
/// The methods are fast only when inlined into [`Simd::enable`], so callers are `inline(always)`.
#[allow(missing_docs, reason = "plain lane-wise operations need none")]
pub trait Simd: WideSimd {
    /// [`Lanes`], in registers.
    type Vector: Pod;
    /// Whether the registers hold a micro-tile of 8 rows by 3 vectors, rather than 6 by 1.
    const MANY_REGISTERS: bool = false;

    /// Compiles `work` for this instruction set, as a function with all registers to itself.
    fn enable<R>(self, work: impl FnOnce() -> R) -> R;

    #[inline(always)]
    fn load(self, lanes: &Lanes) -> Self::Vector {
        cast(*lanes)
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector) -> Lanes {
        cast(vector)
    }

    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, fused or not.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Changes nothing, but keeps the compiler from spilling a sum where a micro-tile nearly fills
    /// the registers.
    #[inline(always)]
    fn hold_in_registers(self, _sums: &mut [Self::Vector]) {}
    /// Returns one of the two, bit for bit. Neither may be NaN.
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

    /// Reads each lane of `a` as four u8 and of `b` as four i8, and adds their products to `sums`,
    /// in a form that only [`Simd::quad_totals`] reads. The first two products of a lane must add
    /// up to an i16, and so must the last two.
    #[inline(always)]
    fn dot_quads(self, a: Self::Vector, b: Self::Vector, sums: Self::Vector) -> Self::Vector {
        let a: [[u8; 2]; SHORTS] = cast(self.store(a));
        let b: [[i8; 2]; SHORTS] = cast(self.store(b));
        let sums: [i16; SHORTS] = cast(self.store(sums));
        let product = |at: usize, byte: usize| i16::from(a[at][byte]) * i16::from(b[at][byte]);
        let sums: [i16; SHORTS] =
            from_fn(|at| sums[at].wrapping_add(product(at, 0) + product(at, 1)));
        self.load(&cast(sums))
    }

    /// The `sums` of [`Simd::dot_quads`], as i32. They may wrap on the way, but in the end the
    /// total of a lane's first two bytes must fit an i16, and so must that of its last two.
    #[inline(always)]
    fn quad_totals(self, sums: Self::Vector) -> Self::Vector {
        self.dot_pairs(sums, self.load(&cast([1i16; SHORTS])), self.splat(0.0))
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

    /// One stage of a transposition: cuts both into groups of `GROUP` lanes, and returns the even
    /// groups of `a` and `b` in turn, and likewise the odd groups.
    fn interleave<const GROUP: usize>(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    /// Rounds sixteen doubles.
    #[inline(always)]
    fn narrow(self, halves: [Wide; 2]) -> Self::Vector {
        self.load(&Lanes(cast::<_, [f64; LANES]>(halves).map(|x| x as f32)))
    }
}
