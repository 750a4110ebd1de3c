//! The units of a pass, and what one pass keeps about them for the next.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use firesteel_blocks::{Block, Reservation, Rows};
use firesteel_numerics::memory::{self, AllocationError, TryGrow};

/// A block, and where it lies in the input.
#[derive(Clone)]
pub struct LocalBlock {
    /// The block holds the rows, in memory or on disk.
    pub block: Arc<Block>,
    /// The index of their partition.
    pub partition: u32,
    /// How many rows of that partition come before them.
    pub first_row: u64,
}

/// Consecutive rows of one block.
///
/// A pass cuts the blocks into spans by the rows alone, so doubles may be summed within a span. A
/// worker with many threads may cut each span further into *pieces*, which have this type too.
pub struct Span<'a> {
    /// All rows of the block.
    pub rows: Rows<'a>,
    /// The indices of the rows that belong to the span.
    pub range: Range<usize>,
    /// Where the block lies.
    pub place: &'a LocalBlock,
}

impl<'a> Span<'a> {
    /// Returns the same rows as plain numbers, for a visit that reads each several times. Their
    /// indices may change.
    pub fn decoded(&self, buffer: &'a mut Vec<f64>) -> Result<Self, AllocationError> {
        if self.place.block.is_coded() {
            buffer.clear();
            buffer.try_room(self.range.len() * self.rows.columns())?;
        }
        let (rows, range) = self.rows.decoded(self.range.clone(), buffer);
        Ok(Self { rows, range, place: self.place })
    }
}

/// A `T` for each piece, which lasts from one pass to the next. Where the budget has no room for
/// those of a block, every pass finds none.
pub struct SpanCache<T> {
    pub(crate) blocks: Vec<BlockCache<T>>,
    pub(crate) waited: Duration,
}

pub(crate) struct BlockCache<T> {
    pub cut: Cut,
    /// The entries of one span follow those of the span before.
    pub pieces: Vec<Option<T>>,
    pub reservation: Option<Reservation>,
}

/// Says how a block is cut into spans, and those into pieces.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    rows: usize,
    span_rows: usize,
    piece_rows: usize,
}

impl Cut {
    /// Returns how many pieces each span has. The last span may have fewer.
    pub(crate) fn pieces_per_span(self) -> usize {
        self.span_rows.div_ceil(self.piece_rows)
    }

    pub(crate) fn span(self, index: usize) -> Range<usize> {
        index * self.span_rows..self.rows.min((index + 1) * self.span_rows)
    }

    /// Returns the rows of a piece, whose `index` counts from the start of the block.
    pub(crate) fn piece(self, index: usize) -> Range<usize> {
        let span = self.span(index / self.pieces_per_span());
        let start = span.start + index % self.pieces_per_span() * self.piece_rows;
        start..span.end.min(start + self.piece_rows)
    }
}

impl<T> SpanCache<T> {
    /// Whether the budget has room for the entry of every piece.
    pub fn fits_budget(&self) -> bool {
        self.blocks.iter().all(|block| block.reservation.is_some())
    }

    /// Whether every piece has its entry now.
    pub fn is_filled(&self) -> bool {
        self.blocks.iter().flat_map(|block| &block.pieces).all(Option::is_some)
    }

    /// How long all threads together waited for the disk in the last pass with this cache.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// Returns the entries that each block has, in order.
    pub fn by_block(&mut self) -> impl Iterator<Item = impl Iterator<Item = &mut T>> {
        self.blocks.iter_mut().map(|block| block.pieces.iter_mut().flatten())
    }

    /// Gives back to the budget all but so many bytes for each row.
    pub fn shrink_to(&mut self, bytes_per_row: usize) {
        for BlockCache { cut, reservation, .. } in &mut self.blocks {
            reservation.iter_mut().for_each(|it| it.shrink_to((cut.rows * bytes_per_row) as u64));
        }
    }
}

impl<T> BlockCache<T> {
    /// Cuts `rows` rows into even spans of at most `span_rows`, and each of those into even pieces
    /// of at most `piece_rows`.
    pub(crate) fn new(
        rows: usize,
        span_rows: usize,
        piece_rows: usize,
        reservation: Option<Reservation>,
    ) -> Result<Self, AllocationError> {
        let span_rows = rows.div_ceil(rows.div_ceil(span_rows));
        let piece_rows = span_rows.div_ceil(span_rows.div_ceil(piece_rows));
        let cut = Cut { rows, span_rows, piece_rows };
        let in_whole_spans = rows / span_rows * cut.pieces_per_span();
        let count = in_whole_spans + (rows % span_rows).div_ceil(piece_rows);
        let pieces = memory::collect((0..count).map(|_| None))?;
        Ok(Self { cut, pieces, reservation })
    }
}
