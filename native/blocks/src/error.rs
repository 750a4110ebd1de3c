use std::io;
use std::path::PathBuf;

use firesteel_numerics::memory::AllocationError;

use crate::row::MAX_COLUMNS;

/// Why rows could not be stored or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user's data is at fault.
    #[error("{problem}")]
    BadRow {
        /// The number of the row, counted from 0 within the partition.
        row: u64,
        /// What is wrong with it.
        problem: Problem,
    },
    /// The caller is at fault.
    #[error("the arrays of a batch of rows do not agree in length")]
    MalformedBatch,
    /// The operating system refused memory.
    #[error(transparent)]
    Allocation(#[from] AllocationError),
    /// Writing or reading a spill file failed.
    #[error("cannot spill rows beyond the native memory budget to {}: {source}", .directory.display())]
    Spill {
        /// Where the file is.
        directory: PathBuf,
        /// The system's reason, such as a full disk.
        source: io::Error,
    },
    /// Rows have to spill and the store has no directory.
    #[error("the rows do not fit the native memory budget, and there is no directory to spill to")]
    NowhereToSpill,
    /// The bytes do not hold a [`PartitionStats`](crate::PartitionStats).
    #[error("a partition's statistics are unreadable: {0}")]
    BadStats(#[from] postcard::Error),
}

/// What is wrong with a row. Where MLlib has a message, users match on it, so ours starts with it.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Problem {
    #[error("Vector values MUST NOT be NaN or Infinity, but got {value} at index {index}")]
    NotFinite { index: usize, value: f64 },
    #[error("Weights MUST NOT be Null or NaN")]
    NanWeight,
    #[error("Weights MUST NOT be Negative or Infinity, but got {0}")]
    WeightOutOfRange(f64),
    #[error("Cosine distance is not defined for zero-length vectors.")]
    NoDirection,
    #[error("Sparse indices must increase and lie within the vector's size")]
    BadIndices,
    #[error("All rows must have the same length, but got {found} after rows of length {expected}")]
    Ragged { expected: usize, found: usize },
    #[error("Rows may have at most {MAX_COLUMNS} columns, but got {0}")]
    TooWide(usize),
}
