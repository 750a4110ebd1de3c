//! The caller hands rows over in batches, which are cut into blocks and validated here.

use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;

use crate::dictionary::Coded;
use crate::{Error, MAX_COLUMNS, Magnitudes, Problem, Row};

/// In [`Batch::entries`], this marks a row that gives every column.
pub const DENSE_ROW: i32 = -1;
/// A block of several rows is given at most this many bytes of values, which is two huge pages.
pub const BATCH_VALUE_BYTES: usize = 4 << 20;
/// A block has at most this many rows.
pub const BATCH_ROWS: usize = 1 << 18;
/// Narrower rows are read too often to be decoded each time.
const NARROWEST_CODED: usize = 256;
/// Fewer values would not make up for their dictionary.
const FEWEST_CODED: usize = 1024;

/// Holds the entries of all rows of a batch, back to back.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// The values are doubles.
    F64(&'a [f64]),
    /// The values are floats, which only dense rows may have.
    F32(&'a [f32]),
}

/// Holds any number of consecutive rows of one partition.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// Every row has this length.
    pub columns: usize,
    /// Holds for each row either [`DENSE_ROW`] or the count of its sparse entries.
    pub entries: &'a [i32],
    /// Holds the values of dense and sparse rows.
    pub values: Values<'a>,
    /// Holds the columns of the sparse rows' values.
    pub indices: &'a [i32],
    /// Holds a weight for each row, if the input has weights.
    pub weights: Option<&'a [f64]>,
}

/// Records what validation learnt about a batch.
pub(crate) struct BatchFacts {
    pub values: Magnitudes,
    pub weights: Magnitudes,
    pub has_sparse_rows: bool,
    /// Holds the values as codes, if they are worth coding.
    pub coded: Option<Coded>,
    /// This is empty unless directions are needed or a row is sparse.
    pub norms: Vec<f64>,
}

impl<'a> Batch<'a> {
    pub(crate) fn value_count(&self) -> usize {
        match self.values {
            Values::F64(values) => values.len(),
            Values::F32(values) => values.len(),
        }
    }

    /// Removes and returns the rows of the first block, unless that block goes on beyond them.
    /// `next` counts the values of the row that follows the batch, if there is one.
    ///
    /// A block takes rows for as long as they fit, so its end depends on the rows alone.
    pub(crate) fn take_block(&mut self, next: Option<usize>) -> Result<Option<Self>, Error> {
        let value_bytes = if matches!(self.values, Values::F32(_)) { 4 } else { 8 };
        let fits = |rows, values| rows <= BATCH_ROWS && values <= BATCH_VALUE_BYTES / value_bytes;
        let (rows, values) = (self.entries.len(), self.value_count());
        if rows == 0 || next.is_some_and(|next| fits(rows + 1, values + next)) {
            return Ok(None);
        } else if rows == 1 || fits(rows, values) {
            return Ok(Some(std::mem::replace(self, Self { entries: &[], ..*self })));
        }
        self.check_lengths()?;
        let ends = (1..).zip(self.ends().map(|end| end as usize));
        let fitting = ends.take_while(|&(rows, end)| rows == 1 || fits(rows, end));
        let (rows, values) = fitting.last().expect("the first row is always taken");
        let indices = sparse_entries(&self.entries[..rows]);
        Ok(Some(Self {
            columns: self.columns,
            entries: take(&mut self.entries, rows)?,
            values: match &mut self.values {
                Values::F64(all) => Values::F64(take(all, values)?),
                Values::F32(all) => Values::F32(take(all, values)?),
            },
            indices: take(&mut self.indices, indices)?,
            weights: self.weights.as_mut().map(|all| take(all, rows)).transpose()?,
        }))
    }

    /// Returns where each row's values end.
    pub(crate) fn ends(self) -> impl Iterator<Item = u32> {
        self.entries.iter().scan(0, move |end, &entries| {
            *end += u32::try_from(entries).unwrap_or(self.columns as u32);
            Some(*end)
        })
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

    /// Checks the rows, and numbers them from `first_row` in errors.
    pub(crate) fn validate(
        &self,
        first_row: u64,
        needs_direction: bool,
        may_code: bool,
        isa: Isa,
    ) -> Result<BatchFacts, Error> {
        let bad = |(row, problem)| Error::BadRow { row: first_row + row as u64, problem };
        if self.columns > MAX_COLUMNS {
            return Err(bad((0, Problem::TooWide(self.columns))));
        }
        let has_sparse_rows = self.check_lengths()?;
        let is_large = self.columns >= NARROWEST_CODED && self.value_count() >= FEWEST_CODED;
        let coded = match self.values {
            _ if has_sparse_rows || !may_code || !is_large || !is_enabled("dictionary") => None,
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
        if let Some(row) = weights.iter().position(|it| !(0.0..f64::INFINITY).contains(it)) {
            return Err(bad(match weights[row] {
                weight if weight.is_nan() => (row, Problem::NanWeight),
                weight => (row, Problem::WeightOutOfRange(weight)),
            }));
        }
        let norms = match self.values {
            _ if has_sparse_rows => memory::collect(self.rows().map(Row::norm))?,
            _ if !needs_direction => Vec::new(),
            Values::F64(values) => self.dense_norms(values)?,
            Values::F32(values) => self.dense_norms(values)?,
        };
        if let Some(row) = norms.iter().position(|&norm| needs_direction && norm == 0.0) {
            return Err(bad((row, Problem::NoDirection)));
        }
        Ok(BatchFacts {
            values: values.expect("every row is finite"),
            weights: Magnitudes::of(weights, isa).expect("every weight is finite"),
            has_sparse_rows,
            coded,
            norms,
        })
    }

    /// Gives the bits of [`Row::norm`]. Each addition there waits for the last, so this sums four
    /// rows side by side.
    fn dense_norms<T: Copy + Into<f64>>(&self, values: &[T]) -> Result<Vec<f64>, Error> {
        let mut norms = memory::zeroed::<f64>(self.entries.len())?;
        let last = norms.len().saturating_sub(1);
        let row = |index: usize| &values[index.min(last) * self.columns..][..self.columns];
        for (first, norms) in (0..).step_by(4).zip(norms.chunks_mut(4)) {
            let (rows, mut squares) = ([0, 1, 2, 3].map(|at| row(first + at)), [0.0; 4]);
            for column in 0..self.columns {
                for (sum, row) in squares.iter_mut().zip(rows) {
                    *sum += row[column].into() * row[column].into();
                }
            }
            norms.iter_mut().zip(squares).for_each(|(norm, sum)| *norm = f64::sqrt(sum));
        }
        Ok(norms)
    }

    /// Checks that the arrays agree in length, and returns whether any row is sparse.
    fn check_lengths(&self) -> Result<bool, Error> {
        let dense_rows = self.entries.iter().filter(|&&entries| entries < 0).count();
        let dense_entries = dense_rows.saturating_mul(self.columns);
        let sparse_entries = sparse_entries(self.entries);
        let has_sparse_rows = dense_rows < self.entries.len();
        let agree = self.indices.len() == sparse_entries
            && self.value_count().checked_sub(sparse_entries) == Some(dense_entries)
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

fn sparse_entries(entries: &[i32]) -> usize {
    entries.iter().map(|&count| count.max(0) as usize).sum()
}

/// Removes and returns the first `count` elements of one of a batch's arrays.
pub(crate) fn take<'a, T>(array: &mut &'a [T], count: usize) -> Result<&'a [T], Error> {
    array.split_off(..count).ok_or(Error::MalformedBatch)
}
