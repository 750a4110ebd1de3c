//! Operations across the lanes of vectors.

use super::{LANES, Lanes, Simd};

/// How lanes are combined.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Fold {
    Sum,
    Min,
    Max,
}

impl Fold {
    /// Combines all lanes of `vector` into one number.
    #[inline(always)]
    pub fn of<S: Simd>(self, simd: S, vector: S::Vector) -> f32 {
        let vector = self.halves::<S, 8>(simd, vector, vector);
        let vector = self.halves::<S, 4>(simd, vector, vector);
        let vector = self.halves::<S, 2>(simd, vector, vector);
        simd.store(self.halves::<S, 1>(simd, vector, vector)).0[0]
    }

    /// Lane `i` combines the lanes of `vectors[i]`.
    #[inline(always)]
    pub fn of_each<S: Simd>(self, simd: S, vectors: &mut [S::Vector; LANES]) -> Lanes {
        self.merge::<S, 8>(simd, vectors);
        self.merge::<S, 4>(simd, vectors);
        self.merge::<S, 2>(simd, vectors);
        self.merge::<S, 1>(simd, vectors);
        simd.store(vectors[0])
    }

    #[inline(always)]
    fn merge<S: Simd, const GROUP: usize>(self, simd: S, vectors: &mut [S::Vector; LANES]) {
        for row in 0..GROUP {
            vectors[row] = self.halves::<S, GROUP>(simd, vectors[row], vectors[row + GROUP]);
        }
    }

    #[inline(always)]
    fn halves<S: Simd, const GROUP: usize>(self, simd: S, a: S::Vector, b: S::Vector) -> S::Vector {
        let [even, odd] = simd.interleave::<GROUP>(a, b);
        match self {
            Self::Sum => simd.add(even, odd),
            Self::Min => simd.min(even, odd),
            Self::Max => simd.max(even, odd),
        }
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(bits: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut bits = bits.into();
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// Swaps vectors and lanes.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, vectors: &mut [S::Vector; LANES]) {
    swap_groups::<S, 8>(simd, vectors);
    swap_groups::<S, 4>(simd, vectors);
    swap_groups::<S, 2>(simd, vectors);
    swap_groups::<S, 1>(simd, vectors);
}

/// Swaps eight vectors with their low eight lanes, and likewise with their high ones.
#[inline(always)]
pub fn transpose_halves<S: Simd>(simd: S, vectors: &mut [S::Vector; LANES / 2]) {
    swap_groups::<S, 4>(simd, vectors);
    swap_groups::<S, 2>(simd, vectors);
    swap_groups::<S, 1>(simd, vectors);
}

#[inline(always)]
fn swap_groups<S: Simd, const GROUP: usize>(simd: S, vectors: &mut [S::Vector]) {
    for pair in 0..vectors.len() / 2 {
        let at = pair / GROUP * 2 * GROUP + pair % GROUP;
        [vectors[at], vectors[at + GROUP]] =
            simd.interleave::<GROUP>(vectors[at], vectors[at + GROUP]);
    }
}
