//! Work that keeps no rows reads a batch where it lies.

use std::borrow::Cow;

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;

use crate::batch::{Batch, BatchFacts, Values};
use crate::error::Error;
use crate::magnitudes::Magnitudes;
use crate::rows::{Rows, Stored};

/// Wraps a validated [`Batch`], whose values are not copied.
pub struct BatchRows<'a> {
    batch: Batch<'a>,
    facts: BatchFacts,
    /// These three are empty unless a row is sparse.
    offsets: Vec<u32>,
    indices: Cow<'a, [u32]>,
    sparse_flags: Vec<u8>,
}

impl<'a> BatchRows<'a> {
    /// Checks the rows as a partition would. With `needs_direction`, zero rows are refused.
    pub fn new(batch: Batch<'a>, needs_direction: bool, isa: Isa) -> Result<Self, Error> {
        let facts = batch.validate(0, needs_direction, false, isa)?;
        let (mut offsets, mut sparse_flags) = (Vec::new(), Vec::new());
        let mut indices = Cow::Borrowed(bytemuck::cast_slice(batch.indices));
        if facts.has_sparse_rows {
            sparse_flags.try_extend(batch.entries.iter().map(|&count| u8::from(count >= 0)))?;
            offsets.try_extend([0].into_iter().chain(batch.ends()))?;
        }
        if facts.has_sparse_rows && batch.indices.len() < batch.value_count() {
            // Dense rows among sparse ones list all their columns.
            let mut all = memory::with_capacity(batch.value_count())?;
            batch.rows().for_each(|row| row.for_each(|column, _| all.push(column as u32)));
            indices = Cow::Owned(all);
        }
        Ok(Self { batch, facts, offsets, indices, sparse_flags })
    }

    /// Returns the range of its values.
    pub fn magnitudes(&self) -> Magnitudes {
        self.facts.values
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
            norms: &self.facts.norms,
            sparse_flags: &self.sparse_flags,
        }
    }
}
