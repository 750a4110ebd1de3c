//! A block's rows are laid out as the same bytes in memory and on disk.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use firesteel_numerics::ablation::is_enabled;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::batch::BatchFacts;
use crate::rows::Stored;
use crate::{Batch, Dictionary, Rows, Values};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    F64,
    F32,
    Coded,
    Sparse,
}

/// The sections of a block are stored in this order.
#[derive(Clone, Copy)]
enum Section {
    Values,
    Dictionary,
    Weights,
    Labels,
    Norms,
    Indices,
    Offsets,
    SparseFlags,
}

const SECTIONS: usize = Section::SparseFlags as usize + 1;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub rows: usize,
    pub columns: usize,
    form: Form,
    lengths: [usize; SECTIONS],
}

impl Layout {
    pub(crate) fn choose(batch: &Batch, facts: &BatchFacts, labels: &[f64]) -> Self {
        let (rows, entries) = (batch.entries.len(), batch.value_count());
        let cells = rows * batch.columns;
        // Sparse rows are expanded only if at least half of the cells are given anyway.
        let (form, value_bytes) = match facts.values.fit_f32 {
            _ if 2 * entries < cells => (Form::Sparse, 8 * entries),
            _ if facts.coded.is_some() => (Form::Coded, cells),
            true if is_enabled("f32") => (Form::F32, 4 * cells),
            _ => (Form::F64, 8 * cells),
        };
        let only_if = |present: bool, bytes: usize| if present { bytes } else { 0 };
        let lengths = [
            value_bytes,
            only_if(form == Form::Coded, size_of::<Dictionary>()),
            only_if(batch.weights.is_some(), 8 * rows),
            8 * labels.len(),
            8 * facts.norms.len(),
            only_if(form == Form::Sparse, 4 * entries),
            only_if(form == Form::Sparse, 4 * (rows + 1)),
            only_if(facts.has_sparse_rows, rows),
        ];
        Self { rows, columns: batch.columns, form, lengths }
    }

    pub(crate) fn is_coded(&self) -> bool {
        self.form == Form::Coded
    }

    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.form, Form::F32 | Form::F64)
    }

    /// Returns the bytes of one row's values, unless rows differ in that. A block starts with them.
    pub(crate) fn row_bytes(&self) -> Option<usize> {
        (self.form != Form::Sparse).then(|| self.lengths[Section::Values as usize] / self.rows)
    }

    /// Returns where all that is not a value lies, such as the weights.
    pub(crate) fn tail(&self) -> Range<usize> {
        self.start(Section::Values as usize + 1)..self.bytes()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.start(SECTIONS)
    }

    /// Fills zeroed `bytes` from the batch that this layout was chosen for.
    pub(crate) fn write(
        &self,
        batch: &Batch,
        facts: &BatchFacts,
        labels: &[f64],
        bytes: &mut [u8],
    ) {
        match self.form {
            Form::F64 => self.write_dense(batch, self.section_mut(Section::Values, bytes), |x| x),
            Form::F32 => {
                self.write_dense(batch, self.section_mut(Section::Values, bytes), |x| x as f32);
            }
            Form::Coded => {
                let coded = facts.coded.as_ref().expect("this form was chosen for its codes");
                self.section_mut(Section::Values, bytes).copy_from_slice(&coded.codes);
                self.section_mut(Section::Dictionary, bytes).copy_from_slice(&coded.dictionary);
            }
            Form::Sparse => self.write_sparse(batch, bytes),
        }
        let weights = batch.weights.unwrap_or_default();
        self.section_mut(Section::Weights, bytes).copy_from_slice(weights);
        self.section_mut(Section::Labels, bytes).copy_from_slice(labels);
        self.section_mut(Section::Norms, bytes).copy_from_slice(&facts.norms);
        let flags = self.section_mut(Section::SparseFlags, bytes).iter_mut();
        flags.zip(batch.entries).for_each(|(flag, &entries)| *flag = u8::from(entries >= 0));
    }

    /// Continues the hash `previous` over a block, which is often far smaller than its batch.
    pub(crate) fn hash(&self, bytes: &[u8], previous: u64) -> u64 {
        let shape = [self.rows, self.columns, self.form as usize];
        let parts = [cast_slice(&shape), cast_slice(&self.lengths), bytes];
        parts.iter().fold(previous, |seed, part| xxh3_64_with_seed(part, seed))
    }

    pub(crate) fn read<'a>(&self, bytes: &'a [u8]) -> Rows<'a> {
        let values = match self.form {
            Form::F64 => Stored::F64(self.section(Section::Values, bytes)),
            Form::F32 => Stored::F32(self.section(Section::Values, bytes)),
            Form::Coded => Stored::Coded(
                self.section(Section::Values, bytes),
                &self.section(Section::Dictionary, bytes).as_chunks().0[0],
            ),
            Form::Sparse => Stored::Sparse {
                offsets: self.section(Section::Offsets, bytes),
                indices: self.section(Section::Indices, bytes),
                values: self.section(Section::Values, bytes),
            },
        };
        Rows {
            len: self.rows,
            columns: self.columns,
            values,
            weights: self.section(Section::Weights, bytes),
            labels: self.section(Section::Labels, bytes),
            norms: self.section(Section::Norms, bytes),
            sparse_flags: self.section(Section::SparseFlags, bytes),
        }
    }

    fn write_dense<T>(&self, batch: &Batch, cells: &mut [T], convert: impl Fn(f64) -> T) {
        match batch.values {
            Values::F32(values) => {
                cells.iter_mut().zip(values).for_each(|(cell, &x)| *cell = convert(x.into()));
            }
            Values::F64(values) if values.len() == cells.len() => {
                cells.iter_mut().zip(values).for_each(|(cell, &x)| *cell = convert(x));
            }
            Values::F64(_) => {
                for (cells, row) in cells.chunks_exact_mut(self.columns).zip(batch.rows()) {
                    row.for_each(|column, x| cells[column] = convert(x));
                }
            }
        }
    }

    fn write_sparse(&self, batch: &Batch, bytes: &mut [u8]) {
        let Values::F64(values) = batch.values else { unreachable!("sparse rows hold doubles") };
        self.section_mut(Section::Values, bytes).copy_from_slice(values);
        // A dense row among sparse ones lists all its columns.
        let (indices, mut next) = (self.section_mut(Section::Indices, bytes), 0);
        for row in batch.rows() {
            row.for_each(|column, _| {
                indices[next] = column as u32;
                next += 1;
            });
        }
        let offsets = self.section_mut(Section::Offsets, bytes)[1..].iter_mut();
        offsets.zip(batch.ends()).for_each(|(offset, end)| *offset = end);
    }

    fn start(&self, section: usize) -> usize {
        self.lengths[..section].iter().map(|length| length.next_multiple_of(8)).sum()
    }

    fn section<'a, T: Pod>(&self, section: Section, bytes: &'a [u8]) -> &'a [T] {
        cast_slice(&bytes[self.start(section as usize)..][..self.lengths[section as usize]])
    }

    fn section_mut<'a, T: Pod>(&self, section: Section, bytes: &'a mut [u8]) -> &'a mut [T] {
        cast_slice_mut(&mut bytes[self.start(section as usize)..][..self.lengths[section as usize]])
    }
}
