//! Finds the candidate that equals a row, which spares that row its search. With a large k, a good
//! part of all rows are candidates themselves.

use std::hash::{DefaultHasher, Hasher};

use firesteel_blocks::Row;
use firesteel_clusters::Shape;
use firesteel_numerics::memory;

use crate::error::Result;
use crate::{Centres, Distance};

/// Fewer candidates than one in so many rows would not repay a look-up for each row.
const RAREST: u64 = 32;
/// Between values of at least this size, no squared difference underflows to zero.
const SMALLEST_VALUE: f64 = 1e-100;

/// Candidates, by the hashes of their values.
pub(super) struct Duplicates<'a> {
    candidates: &'a Centres,
    sorted: Vec<(u64, u32)>,
}

impl<'a> Duplicates<'a> {
    /// `None` unless it may pay, and only equal points are at a distance of zero. That also rules
    /// out sparse rows.
    pub(super) fn among(shape: &Shape, candidates: &'a Centres) -> Result<Option<Self>> {
        if !is_zero_least(shape)
            || shape.input.values.smallest < SMALLEST_VALUE
            || candidates.len() as u64 * RAREST < shape.input.rows
        {
            return Ok(None);
        }
        let each = (0..candidates.len()).map(|at| (hash(candidates.row(at)), at as u32));
        let mut sorted = memory::collect(each)?;
        sorted.sort_unstable();
        Ok(Some(Self { candidates, sorted }))
    }

    /// The first candidate that equals the dense `row`, if it is found at once.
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

/// By the cosine, and by norms, rounding can take a distance below that of a row to itself.
pub(super) fn is_zero_least(shape: &Shape) -> bool {
    shape.space.distance == Distance::Euclidean && !shape.space.has_sparse_rows
}

fn hash(row: Row) -> u64 {
    let mut hasher = DefaultHasher::new();
    // Adding zero makes both zeros the same.
    row.for_each(|_, value| hasher.write_u64((value + 0.0).to_bits()));
    hasher.finish()
}
