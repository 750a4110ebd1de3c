//! The statistics of several partitions together.

use firesteel_blocks::{MAX_COLUMNS, Magnitudes, PartitionStats};
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// No Spark cluster holds more rows or values than these, and arithmetic on such counts cannot
/// overflow.
const MAX_ROWS: u64 = 1 << 48;
const MAX_ENTRIES: u64 = 1 << 56;

/// What a plan knows of its input. The fields are those of [`PartitionStats`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "`PartitionStats` explains them")]
pub struct InputStats {
    pub rows: u64,
    pub columns: usize,
    pub entries: u64,
    pub has_sparse_rows: bool,
    pub values: Magnitudes,
    pub weights: Magnitudes,
    pub norms: Magnitudes,
}

impl InputStats {
    const EMPTY: Self = Self {
        rows: 0,
        columns: 0,
        entries: 0,
        has_sparse_rows: false,
        values: Magnitudes::NONE,
        weights: Magnitudes::NONE,
        norms: Magnitudes::NONE,
    };

    /// Refuses partitions whose rows differ in length, and names the first that does.
    pub fn of<'a>(partitions: impl IntoIterator<Item = &'a PartitionStats>) -> Result<Self, Error> {
        partitions.into_iter().filter(|stats| stats.rows > 0).try_fold(Self::EMPTY, Self::with)
    }

    /// Refuses an empty input, and rows wider than the `most` columns that `k` clusters can have.
    pub fn require_columns(&self, most: usize, k: usize) -> Result<(), Error> {
        match self.columns {
            found if found == 0 || self.rows == 0 => Err(Error::Empty),
            found if found > most => Err(Error::TooWide { found, most, k }),
            _ => Ok(()),
        }
    }

    /// Whether some rows could have these statistics, which those from the network may not.
    pub fn is_consistent(&self) -> bool {
        self.rows <= MAX_ROWS
            && self.columns <= MAX_COLUMNS
            && self.entries <= self.rows.saturating_mul(self.columns as u64).min(MAX_ENTRIES)
            && [self.values, self.weights, self.norms].into_iter().all(Magnitudes::are_possible)
    }

    /// Whether rows with the statistics `part` could be among these.
    pub(crate) fn covers(&self, part: &Self) -> bool {
        let widened = Self { rows: self.rows, entries: self.entries, ..self.union(part) };
        part.rows == 0 || (widened == *self && part.rows <= self.rows)
    }

    fn with(self, stats: &PartitionStats) -> Result<Self, Error> {
        let PartitionStats { rows, columns, entries, has_sparse_rows, .. } = *stats;
        let PartitionStats { index: partition, values, weights, norms, .. } = *stats;
        if self.rows > 0 && columns != self.columns {
            return Err(Error::Ragged { partition, expected: self.columns, found: columns });
        }
        let part = Self { rows, columns, entries, has_sparse_rows, values, weights, norms };
        let union = part.is_consistent().then(|| self.union(&part));
        union.filter(Self::is_consistent).ok_or(Error::BadStats(partition))
    }

    /// Combines the statistics. The number of columns is taken from `part`, since `self` may be
    /// empty.
    fn union(&self, part: &Self) -> Self {
        Self {
            rows: self.rows + part.rows,
            columns: part.columns,
            entries: self.entries + part.entries,
            has_sparse_rows: self.has_sparse_rows || part.has_sparse_rows,
            values: self.values.union(part.values),
            weights: self.weights.union(part.weights),
            norms: self.norms.union(part.norms),
        }
    }
}
