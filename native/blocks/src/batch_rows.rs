//! A batch that is read where it lies, for work that keeps no rows.

use std::borrow::Cow;

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;

use crate::batch::{Batch, Values};
use crate::error::{Error, Problem};
use crate::magnitudes::Magnitudes;
use crate::row::Row;
use crate::rows::{Rows, Stored};

/// A validated [`Batch`]. Its values are not copied.
pub struct BatchRows<'a> {
    batch: Batch<'a>,
    magnitudes: Magnitudes,
    norms: Vec<f64>,
    /// These three are empty unless a row is sparse.
    offsets: Vec<u32>,
    indices: Cow<'a, [u32]>,
    sparse_flags: Vec<u8>,
}

impl<'a> BatchRows<'a> {
    /// Checks the rows as a partition would. With `needs_direction`, zero rows are refused.
    pub fn new(batch: Batch<'a>, needs_direction: bool, isa: Isa) -> Result<Self, Error> {
        let facts = batch.validate(0, false, isa)?;
        let mut this = Self {
            batch,
            magnitudes: facts.values,
            norms: Vec::new(),
            offsets: Vec::new(),
            indices: Cow::Borrowed(bytemuck::cast_slice(batch.indices)),
            sparse_flags: Vec::new(),
        };
        if needs_direction || facts.has_sparse_rows {
            this.norms.try_extend(batch.rows().map(Row::norm))?;
        }
        if let Some(row) = this.norms.iter().position(|&norm| needs_direction && norm == 0.0) {
            return Err(Error::BadRow { row: row as u64, problem: Problem::NoDirection });
        }
        if facts.has_sparse_rows {
            this.sparse_flags
                .try_extend(batch.entries.iter().map(|&count| u8::from(count >= 0)))?;
            let mut end = 0;
            let ends = batch.entries.iter().map(|&count| {
                end += u32::try_from(count).unwrap_or(batch.columns as u32);
                end
            });
            this.offsets.try_extend([0].into_iter().chain(ends))?;
        }
        if facts.has_sparse_rows && batch.indices.len() < batch.value_count() {
            // Dense rows among sparse ones list all their columns.
            let mut indices = memory::with_capacity(batch.value_count())?;
            batch.rows().for_each(|row| row.for_each(|column, _| indices.push(column as u32)));
            this.indices = Cow::Owned(indices);
        }
        Ok(this)
    }

    /// The range of its values.
    pub fn magnitudes(&self) -> Magnitudes {
        self.magnitudes
    }

    /// Returns the rows, in the form that the rows of a block have.
    pub fn rows(&self) -> Rows<'_> {
        let values = match self.batch.values {
            Values::F32(values) => Stored::F32(values),
            Values::F64(values) if self.offsets.is_empty() => Stored::F64(values),
            Values::F64(values) => {
                Stored::Sparse { offsets: &self.offsets, indices: &self.indices, values }
            }
        };
        Rows {
            len: self.batch.entries.len(),
            columns: self.batch.columns,
            values,
            weights: self.batch.weights.unwrap_or_default(),
            labels: &[],
            norms: &self.norms,
            sparse_flags: &self.sparse_flags,
        }
    }
}
