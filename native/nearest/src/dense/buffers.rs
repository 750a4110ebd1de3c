//! Buffers that one thread reuses from span to span.

use firesteel_numerics::simd::Lanes;

use super::bytes::ByteRows;
use super::kernel::TwoNearest;
use super::packed::{PackedPoints, PackingBuffers};
use super::shortlist::TileLists;

/// One thread's memory for searching.
#[derive(Default)]
pub(crate) struct Buffers {
    /// Holds packed rows one after another.
    pub(crate) batch: PackedPoints,
    /// Holds the rows of `batch` as bytes.
    pub(crate) rounded: ByteRows,
    /// Holds packed rows as panels.
    pub(crate) panels: Vec<Lanes>,
    pub(crate) found: Vec<TwoNearest>,
    /// Holds the scores of a few rows against many panels of centers, one row after another.
    pub(crate) strip_scores: Vec<Lanes>,
    /// Holds the scores of a whole tile of rows against each center of a list.
    pub(crate) tile_scores: Vec<[Lanes; 3]>,
    pub(crate) packing: PackingBuffers,
    pub(crate) lists: TileLists,
}
