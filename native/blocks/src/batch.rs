//! Rows as the caller hands them over, and their validation.

use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::simd::Isa;

use crate::dictionary::Coded;
use crate::{Error, MAX_COLUMNS, Magnitudes, Problem, Row};

/// In [`Batch::entries`], marks a row that gives every column.
pub const DENSE_ROW: i32 = -1;
/// A batch should end when its values fill this many bytes, which is two huge pages.
pub const BATCH_VALUE_BYTES: usize = 4 << 20;
/// A batch should end at this many rows.
pub const BATCH_ROWS: usize = 1 << 18;
/// Narrower rows are read too often to be decoded each time.
const NARROWEST_CODED: usize = 256;
/// Fewer values would not make up for their dictionary.
const FEWEST_CODED: usize = 1024;

/// The entries of all rows of a batch, back to back.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// The values are doubles.
    F64(&'a [f64]),
    /// The values are floats, which only dense rows may have.
    F32(&'a [f32]),
}

/// Consecutive rows of one partition. Where batches are cut must depend on the rows alone.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The length of every row.
    pub columns: usize,
    /// Holds for each row either [`DENSE_ROW`] or the count of its sparse entries.
    pub entries: &'a [i32],
    /// The values of dense and sparse rows.
    pub values: Values<'a>,
    /// The columns of the sparse rows' values.
    pub indices: &'a [i32],
    /// Holds a weight for each row, if the input has weights.
    pub weights: Option<&'a [f64]>,
}

/// What validation learnt about a batch.
pub(crate) struct BatchFacts {
    pub values: Magnitudes,
    pub weights: Magnitudes,
    pub has_sparse_rows: bool,
    /// Holds the values as codes, if they are worth coding.
    pub coded: Option<Coded>,
}

impl<'a> Batch<'a> {
    pub(crate) fn value_count(&self) -> usize {
        match self.values {
            Values::F64(values) => values.len(),
            Values::F32(values) => values.len(),
        }
    }

    /// Returns one row after another. It panics on a batch that [`Batch::validate`] finds
    /// malformed.
    pub(crate) fn rows(self) -> impl Iterator<Item = Row<'a>> {
        let (mut next_value, mut next_index) = (0, 0);
        self.entries.iter().map(move |&entries| {
            let sparse = usize::try_from(entries).ok();
            let span = next_value..next_value + sparse.unwrap_or(self.columns);
            next_value = span.end;
            match (self.values, sparse) {
                (Values::F32(values), _) => Row::F32(&values[span]),
                (Values::F64(values), None) => Row::F64(&values[span]),
                (Values::F64(values), Some(count)) => {
                    next_index += count;
                    let indices = &self.indices[next_index - count..next_index];
                    Row::Sparse(bytemuck::cast_slice(indices), &values[span])
                }
            }
        })
    }

    /// Checks everything except that no row is zero. Errors number the rows from `first_row`.
    pub(crate) fn validate(
        &self,
        first_row: u64,
        may_code: bool,
        isa: Isa,
    ) -> Result<BatchFacts, Error> {
        let bad = |(row, problem)| Error::BadRow { row: first_row + row as u64, problem };
        if self.columns > MAX_COLUMNS {
            return Err(bad((0, Problem::TooWide(self.columns))));
        }
        let has_sparse_rows = self.check_lengths()?;
        let coded = match self.values {
            _ if has_sparse_rows
                || !may_code
                || self.columns < NARROWEST_CODED
                || self.value_count() < FEWEST_CODED
                || !is_enabled("dictionary") =>
            {
                None
            }
            Values::F64(values) => Coded::of(values)?,
            Values::F32(values) => Coded::of(values)?,
        };
        let values = match (&coded, self.values) {
            (Some(coded), _) => Magnitudes::of(&coded.dictionary, isa),
            (None, Values::F64(values)) => Magnitudes::of(values, isa),
            (None, Values::F32(values)) => Magnitudes::of_floats(values, isa),
        };
        if values.is_none() || has_sparse_rows {
            let mut problems = self.rows().map(|row| self.problem_in(row)).enumerate();
            if let Some(found) = problems.find_map(|(row, problem)| Some((row, problem?))) {
                return Err(bad(found));
            }
        }
        let weights = self.weights.unwrap_or(&[1.0]);
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            return Err(bad(match weights[row] {
                weight if weight.is_nan() => (row, Problem::NanWeight),
                weight => (row, Problem::WeightOutOfRange(weight)),
            }));
        }
        Ok(BatchFacts {
            values: values.expect("every row is finite"),
            weights: Magnitudes::of(weights, isa).expect("every weight is finite"),
            has_sparse_rows,
            coded,
        })
    }

    /// Checks that the arrays agree in length, and returns whether any row is sparse.
    fn check_lengths(&self) -> Result<bool, Error> {
        let dense_rows = self.entries.iter().filter(|&&entries| entries < 0).count();
        let sparse_entries: usize =
            self.entries.iter().map(|&entries| entries.max(0) as usize).sum();
        let has_sparse_rows = dense_rows < self.entries.len();
        let agree = self.indices.len() == sparse_entries
            && self.value_count() == dense_rows * self.columns + sparse_entries
            && u32::try_from(self.value_count().max(self.entries.len())).is_ok()
            && self.weights.is_none_or(|weights| weights.len() == self.entries.len())
            && !(has_sparse_rows && matches!(self.values, Values::F32(_)));
        if agree { Ok(has_sparse_rows) } else { Err(Error::MalformedBatch) }
    }

    fn problem_in(&self, row: Row) -> Option<Problem> {
        let (mut problem, mut next) = (None, 0);
        row.for_each(|index, value| {
            if !(next..self.columns).contains(&index) {
                problem.get_or_insert(Problem::BadIndices);
            } else if !value.is_finite() {
                problem.get_or_insert(Problem::NotFinite { index, value });
            }
            next = index + 1;
        });
        problem
    }
}
