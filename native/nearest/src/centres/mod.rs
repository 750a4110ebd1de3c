//! A set of centres, dense or sparse.

mod saved;

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use firesteel_blocks::{Row, Rows};
use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use ndarray::{Array2, ArrayView2};
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::Result;
use crate::point::Point;

/// Centres, or candidates for them. Those of sparse data are kept sparse.
#[derive(Clone, Debug, PartialEq)]
pub struct Centres {
    storage: Storage,
    /// What MLlib takes each norm to be, which for a cosine centre is exactly one.
    norms: Vec<f64>,
    /// See [`Point::arrived_sparse`], which only `random` seeding hands on. It ends at the last 1.
    sparse_flags: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
enum Storage {
    /// (centres, columns), in row-major order.
    Dense(Array2<f64>),
    /// Compressed sparse rows.
    Sparse { columns: usize, offsets: Vec<u32>, indices: Vec<u32>, values: Vec<f64> },
}

impl Centres {
    /// No centres yet, of `columns` columns each.
    pub fn empty(columns: usize, sparse: bool) -> Self {
        let storage = match sparse {
            true => Storage::Sparse {
                columns,
                offsets: vec![0],
                indices: Vec::new(),
                values: Vec::new(),
            },
            false => Storage::Dense(Array2::zeros((0, columns))),
        };
        Self { storage, norms: Vec::new(), sparse_flags: Vec::new() }
    }

    /// The rows of a (centres, columns) matrix.
    pub fn from_matrix(matrix: ArrayView2<f64>) -> Result<Self> {
        let mut centres = Self::empty(matrix.ncols(), false);
        centres.reserve(matrix.len())?;
        for row in matrix.rows() {
            centres.push(Row::F64(&memory::collect(row.iter().copied())?))?;
        }
        Ok(centres)
    }

    /// The (centres, columns) matrix, unless they are stored sparse.
    pub fn as_matrix(&self) -> Option<ArrayView2<'_, f64>> {
        match &self.storage {
            Storage::Dense(matrix) => Some(matrix.view()),
            Storage::Sparse { .. } => None,
        }
    }

    /// None, stored as these are.
    pub fn cleared(&self) -> Self {
        Self::empty(self.columns(), self.is_sparse())
    }

    /// Removes all, and keeps their room.
    pub fn clear(&mut self) {
        match &mut self.storage {
            Storage::Dense(matrix) => with_cells(matrix, Vec::clear),
            Storage::Sparse { offsets, indices, values, .. } => {
                offsets.truncate(1);
                indices.clear();
                values.clear();
            }
        }
        self.norms.clear();
        self.sparse_flags.clear();
    }

    /// A copy, or an error where `clone` would abort.
    pub fn try_clone(&self) -> Result<Self> {
        self.stored(self.is_sparse())
    }

    /// A copy that is stored sparse, or dense.
    pub(crate) fn stored(&self, sparse: bool) -> Result<Self> {
        let mut copy = Self::empty(self.columns(), sparse);
        if sparse == self.is_sparse() {
            copy.reserve(self.values().len())?;
        }
        (0..self.len()).try_for_each(|index| copy.push_point(self.point(index)))?;
        Ok(copy)
    }

    /// Makes room for `more` values, which spares copying them as they come.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        Ok(match &mut self.storage {
            Storage::Dense(matrix) => with_cells(matrix, |cells| cells.try_room(more)),
            Storage::Sparse { indices, values, .. } => {
                indices.try_room(more).and(values.try_room(more))
            }
        }?)
    }

    /// How many there are.
    #[allow(clippy::len_without_is_empty, reason = "a model always has a centre")]
    #[inline]
    pub fn len(&self) -> usize {
        self.norms.len()
    }

    /// The length of each.
    #[inline]
    pub fn columns(&self) -> usize {
        match &self.storage {
            Storage::Dense(matrix) => matrix.ncols(),
            Storage::Sparse { columns, .. } => *columns,
        }
    }

    /// Every column of the one at `index`.
    pub fn to_dense(&self, index: usize) -> Result<Vec<f64>> {
        let mut values = memory::with_capacity(self.columns())?;
        self.row(index).append_to(self.columns(), &mut values);
        Ok(values)
    }

    /// Whether only their entries other than zero are stored.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        matches!(self.storage, Storage::Sparse { .. })
    }

    /// How many values are stored.
    pub fn value_count(&self) -> u64 {
        self.values().len() as u64
    }

    /// The stored values, back to back.
    #[inline(always)]
    pub(crate) fn values(&self) -> &[f64] {
        match &self.storage {
            Storage::Dense(matrix) => matrix.as_slice().expect("the matrix is in row-major order"),
            Storage::Sparse { values, .. } => values,
        }
    }

    /// All of them, as rows.
    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        let rows = match &self.storage {
            Storage::Dense(matrix) => Rows::dense(matrix.ncols(), self.values(), &self.norms),
            Storage::Sparse { columns, offsets, indices, values } => {
                Rows::compressed(*columns, offsets, indices, values, &self.norms)
            }
        };
        rows.with_sparse_flags(&self.sparse_flags)
    }

    /// The values of the one at `index`.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        self.rows().row(index)
    }

    /// The one at `index`, ready to be measured.
    #[inline(always)]
    pub fn point(&self, index: usize) -> Point<'_> {
        Point::of(&self.rows(), index)
    }

    /// The norm of each.
    pub fn norms(&self) -> &[f64] {
        &self.norms
    }

    /// Adds a centre that MLlib would hold as a dense vector.
    pub fn push(&mut self, row: Row) -> Result<()> {
        self.push_measured(row, false)
    }

    /// Adds a centre, and measures its norm.
    pub fn push_measured(&mut self, row: Row, arrived_sparse: bool) -> Result<()> {
        self.push_point(Point { row, norm: row.norm(), arrived_sparse })
    }

    /// Adds a centre whose norm is known.
    pub fn push_point(&mut self, Point { row, norm, arrived_sparse }: Point) -> Result<()> {
        // All room is made first, so that an error leaves the centres as they were.
        let (count, columns) = (self.len(), self.columns());
        self.norms.try_room(1)?;
        self.sparse_flags.try_room(if arrived_sparse { count + 1 } else { 0 })?;
        let entries = match row {
            Row::Sparse(indices, _) if self.is_sparse() => indices.len(),
            _ => columns,
        };
        self.reserve(entries)?;
        match &mut self.storage {
            Storage::Dense(matrix) => with_cells(matrix, |cells| row.append_to(columns, cells)),
            Storage::Sparse { offsets, indices, values, .. } => {
                offsets.try_room(1)?;
                let most = indices.len() + entries;
                u32::try_from(most).map_err(|_| AllocationError::of::<f64>(most))?;
                match row {
                    Row::Sparse(columns, given) if given.iter().all(|x| x.to_bits() != 0) => {
                        indices.extend_from_slice(columns);
                        values.extend_from_slice(given);
                    }
                    _ => for_each_set(row, |column, value| {
                        indices.push(column as u32);
                        values.push(value);
                    }),
                }
                offsets.push(indices.len() as u32);
            }
        }
        if arrived_sparse {
            self.sparse_flags.resize(count, 0);
            self.sparse_flags.push(1);
        }
        self.norms.push(norm);
        Ok(())
    }

    /// Those at `indices`, with their norms measured anew.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut selected = self.cleared();
        for point in indices.into_iter().map(|index| self.point(index)) {
            selected.push_measured(point.row, point.arrived_sparse)?;
        }
        Ok(selected)
    }

    /// Keeps the first of each set of equal ones, and makes no copy.
    pub fn keep_distinct(&mut self) -> Result<()> {
        let mut seen = HashSet::new();
        seen.try_reserve(self.len()).map_err(|_| AllocationError::of::<Bits>(self.len()))?;
        let kept = memory::collect((0..self.len()).filter(|&at| seen.insert(Bits(self.row(at)))))?;
        drop(seen);
        let columns = self.columns();
        match &mut self.storage {
            Storage::Dense(matrix) => with_cells(matrix, |cells| keep(cells, &kept, columns)),
            Storage::Sparse { offsets, indices, values, .. } => {
                let mut end = 0;
                for (to, &from) in kept.iter().enumerate() {
                    let entries = offsets[from] as usize..offsets[from + 1] as usize;
                    indices.copy_within(entries.clone(), end);
                    values.copy_within(entries.clone(), end);
                    offsets[to] = end as u32;
                    end += entries.len();
                }
                offsets[kept.len()] = end as u32;
                offsets.truncate(kept.len() + 1);
                indices.truncate(end);
                values.truncate(end);
            }
        }
        keep(&mut self.norms, &kept, 1);
        let flagged = kept.iter().rposition(|&at| self.sparse_flags.get(at) == Some(&1));
        keep(&mut self.sparse_flags, &kept[..flagged.map_or(0, |last| last + 1)], 1);
        Ok(())
    }

    /// A hash of the bits of the first `count`, which tells them from others without keeping them.
    pub fn digest(&self, count: usize) -> u128 {
        let mut hasher = Xxh3Default::new();
        for centre in (0..count.min(self.len())).map(|index| Bits(self.row(index))) {
            let (indices, values) = centre.parts();
            hasher.update(&values.len().to_ne_bytes());
            hasher.update(bytemuck::cast_slice(indices));
            hasher.update(values);
        }
        hasher.digest128()
    }
}

/// Keeps the runs of `width` items whose numbers are in `kept`, which rise.
fn keep<T: Copy>(items: &mut Vec<T>, kept: &[usize], width: usize) {
    for (to, &from) in kept.iter().enumerate().filter(|(to, from)| to != *from) {
        items.copy_within(from * width..(from + 1) * width, to * width);
    }
    items.truncate(kept.len() * width);
}

/// Lets `change` add whole rows to the cells of `matrix`. `Array2::push_row` would abort where
/// memory is refused.
fn with_cells<T>(matrix: &mut Array2<f64>, change: impl FnOnce(&mut Vec<f64>) -> T) -> T {
    let columns = matrix.ncols();
    let (mut cells, _) = std::mem::take(matrix).into_raw_vec_and_offset();
    let result = change(&mut cells);
    let shape = (cells.len() / columns.max(1), columns);
    *matrix = Array2::from_shape_vec(shape, cells).expect("only whole rows are added");
    result
}

/// Visits the entries other than +0. MLlib tells a dense vector's -0 from +0, so that one is kept.
pub fn for_each_set(row: Row, mut visit: impl FnMut(usize, f64)) {
    row.for_each(|column, value| {
        if value.to_bits() != 0 {
            visit(column, value);
        }
    });
}

/// Compares centres, bit for bit.
struct Bits<'a>(Row<'a>);

impl Bits<'_> {
    fn parts(&self) -> (&[u32], &[u8]) {
        match self.0 {
            Row::F64(values) => (&[], bytemuck::cast_slice(values)),
            Row::Sparse(indices, values) => (indices, bytemuck::cast_slice(values)),
            Row::F32(_) | Row::Coded(..) => unreachable!("centres are held as f64"),
        }
    }
}

impl PartialEq for Bits<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Eq for Bits<'_> {}

impl Hash for Bits<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}
