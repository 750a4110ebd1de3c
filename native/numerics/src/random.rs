//! The generators that MLlib seeds with, bit for bit.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The 53 random bits of a Java double, from draws of 26 and 27.
#[inline]
fn unit(high: u64, low: u64) -> f64 {
    ((high << 27) + low) as i64 as f64 / (1u64 << 53) as f64
}

/// `java.util.Random`, whose algorithm its documentation fixes.
#[derive(Clone, Serialize, Deserialize)]
pub struct JavaRandom(u64);

impl JavaRandom {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    /// Seeds the generator as its constructor in the JVM does.
    pub fn new(seed: i64) -> Self {
        Self(seed as u64 ^ Self::MULTIPLIER)
    }

    #[inline]
    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        self.0 >> (48 - count)
    }

    /// Returns what `nextInt()` would.
    #[inline]
    pub fn int(&mut self) -> i32 {
        self.bits(32) as i32
    }

    /// Returns what `nextLong()` would.
    #[inline]
    pub fn long(&mut self) -> i64 {
        (i64::from(self.int()) << 32).wrapping_add(self.int().into())
    }

    /// Returns what `nextDouble()` would.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        unit(self.bits(26), self.bits(27))
    }

    /// Returns what `nextInt(bound)` would.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = bound as u64;
        if bound.is_power_of_two() {
            return ((bound * self.bits(31)) >> 31) as usize;
        }
        let unbiased = (1 << 31) / bound * bound;
        loop {
            let draw = self.bits(31);
            if draw < unbiased {
                return (draw % bound) as usize;
            }
        }
    }
}

/// Spark's `XORShiftRandom`.
pub struct XorShift(u64);

/// A linear map of 64 bits, as the images of the single bits.
type BitMatrix = [u64; 64];

/// Entry `i` advances the state by 2^i steps.
static JUMPS: LazyLock<Vec<BitMatrix>> = LazyLock::new(|| {
    let step = std::array::from_fn(|bit| XorShift(1 << bit).step());
    let squared = |matrix: &BitMatrix| Some(matrix.map(|image| apply(matrix, image)));
    std::iter::successors(Some(step), squared).take(64).collect()
});

fn apply(matrix: &BitMatrix, state: u64) -> u64 {
    (0..64).fold(0, |sum, bit| sum ^ (matrix[bit] & (state >> bit & 1).wrapping_neg()))
}

impl XorShift {
    /// Seeds the generator as its constructor in the JVM does.
    pub fn new(seed: i64) -> Self {
        const SCALA_ARRAY_SEED: u32 = 0x3C07_4A61;
        let low = murmur3(seed.to_be_bytes(), SCALA_ARRAY_SEED);
        Self(u64::from(murmur3(seed.to_be_bytes(), low)) << 32 | u64::from(low))
    }

    #[inline]
    fn step(&mut self) -> u64 {
        self.0 ^= self.0 << 21;
        self.0 ^= self.0 >> 35;
        self.0 ^= self.0 << 4;
        self.0
    }

    /// Returns what `nextInt()` would.
    #[inline]
    pub fn int(&mut self) -> i32 {
        self.step() as i32
    }

    /// Returns what `nextDouble()` would.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        unit(self.step() & ((1 << 26) - 1), self.step() & ((1 << 27) - 1))
    }

    /// Advances as if [`XorShift::unit`] were called `count` times, so that spans can draw side by
    /// side.
    pub fn skip_units(&mut self, count: u64) {
        for power in (0..63).filter(|power| count >> power & 1 == 1) {
            self.0 = apply(&JUMPS[power + 1], self.0);
        }
    }
}

/// MurmurHash3, x86, 32 bits.
fn murmur3(bytes: [u8; 8], seed: u32) -> u32 {
    let mixed = bytes.as_chunks::<4>().0.iter().fold(seed, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(0xCC9E_2D51);
        let hash = hash ^ word.rotate_left(15).wrapping_mul(0x1B87_3593);
        hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    hash ^ hash >> 16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_equals_drawing() {
        for count in [0, 1, 2, 77, 100_003] {
            let (mut drawn, mut skipped) = (XorShift::new(-5), XorShift::new(-5));
            (0..count).for_each(|_| _ = drawn.unit());
            skipped.skip_units(count);
            assert_eq!(skipped.unit(), drawn.unit());
        }
    }
}
