//! Random choices that depend on a row's position alone, and so not on who has the row.

use firesteel_scan::LocalBlock;

/// A random share of the rows. It includes every smaller share with the same seed.
#[derive(Clone, Copy)]
pub struct Sample {
    seed: u64,
    largest_key: u64,
}

impl Sample {
    /// Takes each row with the chance `share`, or all rows if that is one or more.
    pub fn new(seed: i64, share: f64) -> Self {
        // The cast saturates.
        Self { seed: mix(seed as u64), largest_key: (share * u64::MAX as f64) as u64 }
    }

    /// Returns the index in `block` of each row that is taken, and its *key*, a uniform random
    /// number by which it was chosen.
    pub fn of(self, block: &LocalBlock) -> impl Iterator<Item = (usize, u64)> + use<> {
        let first = mix(self.seed ^ u64::from(block.partition)).wrapping_add(block.first_row);
        let keys = (0..block.block.row_count() as u64).map(move |at| mix(first.wrapping_add(at)));
        keys.enumerate().filter(move |&(_, key)| key <= self.largest_key)
    }
}

/// Returns the output of the generator SplitMix64 after so many steps.
#[inline]
pub(crate) fn mix(steps: u64) -> u64 {
    let z = steps.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ z >> 31
}
