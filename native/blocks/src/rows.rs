use std::ops::Range;

use crate::dictionary::decode;
use crate::{Dictionary, Row, Values};

#[derive(Clone, Copy)]
pub(crate) enum Stored<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    Coded(&'a [u8], &'a Dictionary),
    Sparse { offsets: &'a [u32], indices: &'a [u32], values: &'a [f64] },
}

/// Borrows rows of equal length, such as those of an open block.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub(crate) len: usize,
    pub(crate) columns: usize,
    pub(crate) values: Stored<'a>,
    pub(crate) weights: &'a [f64],
    pub(crate) labels: &'a [f64],
    pub(crate) norms: &'a [f64],
    pub(crate) sparse_flags: &'a [u8],
}

impl<'a> Rows<'a> {
    /// Borrows unweighted rows that lie back to back in `values`, one for each of `norms`.
    pub fn dense(columns: usize, values: &'a [f64], norms: &'a [f64]) -> Self {
        let values = Stored::F64(values);
        Self {
            len: norms.len(),
            columns,
            values,
            weights: &[],
            labels: &[],
            norms,
            sparse_flags: &[],
        }
    }

    /// Does what [`Rows::dense`] does, for floats.
    pub fn floats(columns: usize, values: &'a [f32], norms: &'a [f64]) -> Self {
        Self { values: Stored::F32(values), ..Self::dense(columns, &[], norms) }
    }

    /// Borrows unweighted sparse rows, where row `i` has the entries `offsets[i]..offsets[i + 1]`.
    pub fn compressed(
        columns: usize,
        offsets: &'a [u32],
        indices: &'a [u32],
        values: &'a [f64],
        norms: &'a [f64],
    ) -> Self {
        Self {
            values: Stored::Sparse { offsets, indices, values },
            ..Self::dense(columns, &[], norms)
        }
    }

    /// Marks the rows whose flag is 1 as given in the form of sparse vectors.
    pub fn with_sparse_flags(self, sparse_flags: &'a [u8]) -> Self {
        Self { sparse_flags, ..self }
    }

    /// Returns the number of rows.
    pub fn count(&self) -> usize {
        self.len
    }

    /// Returns the number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Returns the row at `index`.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'a> {
        match self.values {
            Stored::F64(values) => Row::F64(&values[index * self.columns..][..self.columns]),
            Stored::F32(values) => Row::F32(&values[index * self.columns..][..self.columns]),
            Stored::Coded(codes, dictionary) => {
                Row::Coded(&codes[index * self.columns..][..self.columns], dictionary)
            }
            Stored::Sparse { offsets, indices, values } => {
                let span = offsets[index] as usize..offsets[index + 1] as usize;
                Row::Sparse(&indices[span.clone()], &values[span])
            }
        }
    }

    /// Returns all rows back to back, if they are stored as plain numbers.
    #[inline(always)]
    pub fn dense_values(&self) -> Option<Values<'a>> {
        match self.values {
            Stored::F64(values) => Some(Values::F64(values)),
            Stored::F32(values) => Some(Values::F32(values)),
            Stored::Coded(..) | Stored::Sparse { .. } => None,
        }
    }

    /// Returns the rows of `range` as plain numbers, and their new range. Coded rows are decoded
    /// into `buffer`, in which the caller reserves the room.
    pub fn decoded(self, range: Range<usize>, buffer: &'a mut Vec<f64>) -> (Self, Range<usize>) {
        let Stored::Coded(codes, dictionary) = self.values else { return (self, range) };
        buffer.clear();
        decode(&codes[range.start * self.columns..range.end * self.columns], dictionary, buffer);
        let part = |all: &'a [f64]| all.get(range.clone()).unwrap_or_default();
        let ([weights, labels, norms], len) =
            ([self.weights, self.labels, self.norms].map(part), range.len());
        (Self { len, values: Stored::F64(buffer), weights, labels, norms, ..self }, 0..len)
    }

    /// Tells whether any row was given as a sparse vector.
    pub fn has_sparse_arrivals(&self) -> bool {
        !self.sparse_flags.is_empty()
    }

    /// Returns the row's weight, or one if the input has none.
    #[inline(always)]
    pub fn weight(&self, index: usize) -> f64 {
        self.weights.get(index).copied().unwrap_or(1.0)
    }

    /// Returns each row's label, or nothing if the input has none.
    pub fn labels(&self) -> &'a [f64] {
        self.labels
    }

    /// Returns the row's [`Row::norm`], which is kept only if the partition needs directions or the
    /// block has sparse rows.
    #[inline(always)]
    pub fn norm(&self, index: usize) -> Option<f64> {
        self.norms.get(index).copied()
    }

    /// Tells whether the row was given as a sparse vector, however it is stored.
    #[inline(always)]
    pub fn arrived_sparse(&self, index: usize) -> bool {
        self.sparse_flags.get(index) == Some(&1)
    }
}
