//! The block of rows that a search is given.

use firesteel_blocks::Rows;

use crate::point::Point;

/// Some rows, each named by its offset from a first one.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    /// The rows from which they are chosen.
    pub rows: &'a Rows<'a>,
    /// The index of the row with offset zero.
    pub first: usize,
    /// The offsets of the chosen rows. Their labels and bounds are stored at the same offsets.
    pub offsets: &'a [u32],
    /// No value has a larger magnitude. Knowing that can spare a look for outliers.
    pub largest: f64,
}

impl<'a> Selection<'a> {
    /// Chooses rows whose magnitudes are unknown.
    pub fn new(rows: &'a Rows<'a>, first: usize, offsets: &'a [u32]) -> Self {
        Self { rows, first, offsets, largest: f64::INFINITY }
    }

    /// Returns the row at `offset`, ready to be measured.
    #[inline(always)]
    pub fn point(&self, offset: usize) -> Point<'a> {
        Point::of(self.rows, self.first + offset)
    }

    /// Returns the index in `rows` of each chosen row.
    #[inline(always)]
    pub fn indices(self) -> impl ExactSizeIterator<Item = usize> {
        self.offsets.iter().map(move |&offset| self.first + offset as usize)
    }

    /// Cuts the rows into chunks of `size`, and pairs each with the chunk that follows it.
    pub(crate) fn chunks(self, size: usize) -> impl Iterator<Item = [Self; 2]> {
        let chunks = self.offsets.chunks(size);
        let following = chunks.clone().skip(1).chain([&[][..]]);
        chunks
            .zip(following)
            .map(move |(chunk, next)| [chunk, next].map(|offsets| Self { offsets, ..self }))
    }
}
