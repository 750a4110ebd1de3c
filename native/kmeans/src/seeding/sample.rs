//! The rows that Spark's `takeSample` picks, worked out from the partitions' sizes alone.
//!
//! The logarithms come from the `libm` crate, so that every host picks the same rows. The JVM's may
//! differ in the last bit, which moves a gap of g rows about once in 10¹⁵ / g draws.

use firesteel_blocks::PartitionStats;
use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::random::{JavaRandom, XorShift};
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// Spark oversamples so that a sample is too small with at most this probability.
const SHORTFALL_CHANCE: f64 = 1e-4;
const SMALLEST_FRACTION: f64 = 1e-10;
/// Up to this fraction Spark draws the gaps between picks, and above it once per row.
const GAPS_UP_TO: f64 = 0.4;
const SMALLEST_GAP_DRAW: f64 = 5e-11;

/// Where a row is in the input. Ordered as the input is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub partition: u32,
    pub row: u64,
}

/// Returns what Spark's `takeSample(false, count, seed)` picks. The `partitions` must be in order,
/// and not all empty.
pub(super) fn take_sample(
    partitions: &[&PartitionStats],
    count: usize,
    seed: i32,
) -> Result<Vec<Position>> {
    let total: u64 = partitions.iter().map(|partition| partition.rows).sum();
    let mut random = JavaRandom::new(seed.into());
    let mut picks = Vec::new();
    if count as u64 >= total {
        picks = sample(partitions, 1.0, 0)?;
    } else {
        let share = count as f64 / total as f64;
        let spread = -libm::log(SHORTFALL_CHANCE) / total as f64;
        let fraction = share + spread + (spread * spread + 2.0 * spread * share).sqrt();
        while picks.len() < count {
            picks = sample(partitions, fraction.clamp(SMALLEST_FRACTION, 1.0), random.int())?;
        }
    }
    for last in (1..picks.len()).rev() {
        picks.swap(last, random.below(last + 1));
    }
    picks.truncate(count);
    Ok(picks)
}

/// Returns what Spark's `sample(false, fraction, seed)` picks.
fn sample(partitions: &[&PartitionStats], fraction: f64, seed: i32) -> Result<Vec<Position>> {
    // Every partition takes a seed in turn, those that are not listed too.
    let (mut seeds, mut taken, mut partition_seed) = (JavaRandom::new(seed.into()), 0, 0);
    let mut picks = Vec::new();
    for &&PartitionStats { index: partition, rows, .. } in partitions {
        while taken <= u64::from(partition) {
            (partition_seed, taken) = (seeds.long(), taken + 1);
        }
        let mut random = XorShift::new(partition_seed);
        let at = |row| Position { partition, row };
        if fraction > GAPS_UP_TO {
            picks.try_extend((0..rows).filter(|_| random.unit() <= fraction).map(at))?;
        } else {
            let mut gap = || gap(random.unit(), fraction);
            let picked_rows = std::iter::successors(Some(gap()), |row| Some(row + 1 + gap()));
            picks.try_extend(picked_rows.take_while(|&row| row < rows).map(at))?;
        }
    }
    Ok(picks)
}

/// How many rows Spark skips before its next pick, for a uniform random `unit`.
fn gap(unit: f64, fraction: f64) -> u64 {
    // The cast saturates as the JVM's does.
    (libm::log(unit.max(SMALLEST_GAP_DRAW)) / libm::log1p(-fraction)) as i32 as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_logarithms_give_the_same_gaps() {
        // This is the correctly rounded value, on which every fraction depends.
        assert_eq!(libm::log(SHORTFALL_CHANCE), -9.210340371976182);
        let mut random = XorShift::new(1);
        for _ in 0..1_000_000 {
            let (unit, fraction) = (random.unit(), GAPS_UP_TO * 1e-7_f64.powf(random.unit()));
            assert_eq!(gap(unit, fraction), (unit.ln() / (-fraction).ln_1p()) as u64);
        }
    }
}
