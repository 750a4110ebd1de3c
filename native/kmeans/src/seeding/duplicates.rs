//! Finds the candidate that equals a row, which spares that row its search. With a large k, a good
//! part of all rows are candidates themselves.

use firesteel_blocks::Row;
use firesteel_clusters::Shape;
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;

use crate::error::Result;
use crate::{Centers, Distance};

/// Fewer candidates than one in so many rows would not repay a look-up for each row.
const RAREST: u64 = 32;
/// Between values of at least this size, no squared difference underflows to zero.
const SMALLEST_VALUE: f64 = 1e-100;

/// Looks candidates up by the hashes of their values.
pub(super) struct Duplicates<'a> {
    candidates: &'a Centers,
    sorted: Vec<(u64, u32)>,
}

impl<'a> Duplicates<'a> {
    /// Returns `None` unless looking rows up may pay and only equal points are at a distance of
    /// zero. The second condition also rules out sparse rows.
    pub(super) fn among(shape: &Shape, candidates: &'a Centers) -> Result<Option<Self>> {
        if !is_zero_least(shape)
            || !search_is_slow(shape, candidates.len())
            || shape.input.values.smallest < SMALLEST_VALUE
            || candidates.len() as u64 * RAREST < shape.input.rows
            || !is_enabled("duplicates")
        {
            return Ok(None);
        }
        let each = (0..candidates.len()).map(|at| (hash(candidates.row(at)), at as u32));
        let mut sorted = memory::collect(each)?;
        sorted.sort_unstable();
        Ok(Some(Self { candidates, sorted }))
    }

    /// Returns the first candidate that equals the dense `row`. After a collision of hashes it may
    /// miss one, which only costs time.
    pub(super) fn of(&self, row: Row) -> Option<u32> {
        let wanted = hash(row);
        let &(found, at) = self.sorted.get(self.sorted.partition_point(|it| it.0 < wanted))?;
        let Row::F64(candidate) = self.candidates.row(at as usize) else { return None };
        let mut is_equal = found == wanted;
        if is_equal {
            row.for_each(|column, value| is_equal &= value == candidate[column]);
        }
        is_equal.then_some(at)
    }
}

/// Whether searching so many `candidates` takes long enough that it pays to look for a shortcut.
pub(super) fn search_is_slow(shape: &Shape, candidates: usize) -> bool {
    candidates >= 384 && shape.space.columns >= 96
}

/// Whether no distance can be below zero. With the cosine, and with sparse vectors, rounding can
/// take a distance below that of a row to itself.
pub(super) fn is_zero_least(shape: &Shape) -> bool {
    shape.space.distance == Distance::Euclidean && !shape.space.has_sparse_rows
}

fn hash(row: Row) -> u64 {
    let mut hash = 0u64;
    // Adding zero makes both zeros the same.
    row.for_each(|_, value| {
        hash = (hash.rotate_left(29) ^ (value + 0.0).to_bits()).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    });
    hash
}
