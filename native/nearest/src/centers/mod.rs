//! A set of centers, dense or sparse.

mod saved;

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use firesteel_blocks::{Row, Rows};
use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use ndarray::ArrayView2;
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::Result;
use crate::point::Point;

/// Centers, or candidates for them. Those of sparse data are kept sparse.
#[derive(Clone, Debug, PartialEq)]
pub struct Centers {
    columns: usize,
    /// Holds the stored values of one center after another.
    values: Vec<f64>,
    /// Says where the values belong, if the centers are stored as compressed sparse rows.
    sparse: Option<Compressed>,
    /// Holds the norms that MLlib would use, which for a cosine center is exactly one.
    norms: Vec<f64>,
    /// Has a 1 for each center that MLlib holds as a sparse vector, which only `random` seeding
    /// leads to. The zeros after the last 1 are left out.
    sparse_flags: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
struct Compressed {
    offsets: Vec<u32>,
    indices: Vec<u32>,
}

impl Centers {
    /// Makes an empty set for centers with so many `columns`.
    pub fn empty(columns: usize, sparse: bool) -> Self {
        let sparse = sparse.then(|| Compressed { offsets: vec![0], indices: Vec::new() });
        Self { columns, values: Vec::new(), sparse, norms: Vec::new(), sparse_flags: Vec::new() }
    }

    /// Returns a matrix with one row for each center, unless they are stored sparse.
    pub fn as_matrix(&self) -> Option<ArrayView2<'_, f64>> {
        let matrix = ArrayView2::from_shape((self.len(), self.columns), &self.values);
        matrix.ok().filter(|_| !self.is_sparse())
    }

    /// Returns an empty set with the same columns and the same kind of storage.
    pub fn cleared(&self) -> Self {
        Self::empty(self.columns(), self.is_sparse())
    }

    /// Removes all centers, and keeps their memory for later ones.
    pub fn clear(&mut self) {
        if let Some(Compressed { offsets, indices }) = &mut self.sparse {
            offsets.truncate(1);
            indices.clear();
        }
        self.values.clear();
        self.norms.clear();
        self.sparse_flags.clear();
    }

    /// Copies the centers. Without memory it fails, where `clone` would abort.
    pub fn try_clone(&self) -> Result<Self> {
        self.stored(self.is_sparse())
    }

    /// Copies the centers into sparse or dense storage.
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
        self.sparse.iter_mut().try_for_each(|sparse| sparse.indices.try_room(more))?;
        Ok(self.values.try_room(more)?)
    }

    /// Returns the number of centers.
    #[allow(clippy::len_without_is_empty, reason = "a model always has a center")]
    #[inline]
    pub fn len(&self) -> usize {
        self.norms.len()
    }

    /// Returns the number of columns.
    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Returns the center at `index` with all its columns, including the zeros.
    pub fn to_dense(&self, index: usize) -> Result<Vec<f64>> {
        let mut values = memory::with_capacity(self.columns())?;
        self.row(index).append_to(self.columns(), &mut values);
        Ok(values)
    }

    /// Whether only their entries other than zero are stored.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// How many values are stored.
    pub fn value_count(&self) -> u64 {
        self.values().len() as u64
    }

    /// Returns the stored values of one center after another.
    #[inline(always)]
    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    /// Views the centers as rows, so that they can be searched or packed like any others.
    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        let rows = match &self.sparse {
            None => Rows::dense(self.columns, &self.values, &self.norms),
            Some(Compressed { offsets, indices }) => {
                Rows::compressed(self.columns, offsets, indices, &self.values, &self.norms)
            }
        };
        rows.with_sparse_flags(&self.sparse_flags)
    }

    /// Returns the values of the center at `index`.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        self.rows().row(index)
    }

    /// Returns the center at `index`, ready to be measured.
    #[inline(always)]
    pub fn point(&self, index: usize) -> Point<'_> {
        Point::of(&self.rows(), index)
    }

    /// Returns the norm of each center.
    pub fn norms(&self) -> &[f64] {
        &self.norms
    }

    /// Adds a center that MLlib would hold as a dense vector.
    pub fn push(&mut self, row: Row) -> Result<()> {
        self.push_measured(row, false)
    }

    /// Adds a center, and measures its norm.
    pub fn push_measured(&mut self, row: Row, arrived_sparse: bool) -> Result<()> {
        self.push_point(Point { row, norm: row.norm(), arrived_sparse })
    }

    /// Adds a center whose norm is known.
    pub fn push_point(&mut self, Point { row, norm, arrived_sparse }: Point) -> Result<()> {
        // All room is made first, so that an error leaves the centers as they were.
        let (count, columns) = (self.len(), self.columns());
        self.norms.try_room(1)?;
        self.sparse_flags.try_room(if arrived_sparse { count + 1 } else { 0 })?;
        let entries = match row {
            Row::Sparse(indices, _) if self.is_sparse() => indices.len(),
            _ => columns,
        };
        self.reserve(entries)?;
        let values = &mut self.values;
        match &mut self.sparse {
            None => row.append_to(columns, values),
            Some(Compressed { offsets, indices }) => {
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

    /// Copies the centers at `indices`, and measures their norms anew.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut selected = self.cleared();
        for point in indices.into_iter().map(|index| self.point(index)) {
            selected.push_measured(point.row, point.arrived_sparse)?;
        }
        Ok(selected)
    }

    /// Removes every center that equals an earlier one, without copying the set.
    pub fn keep_distinct(&mut self) -> Result<()> {
        let mut seen = HashSet::new();
        seen.try_reserve(self.len()).map_err(|_| AllocationError::of::<Bits>(self.len()))?;
        let kept = memory::collect((0..self.len()).filter(|&at| seen.insert(Bits(self.row(at)))))?;
        drop(seen);
        let values = &mut self.values;
        match &mut self.sparse {
            None => keep(values, &kept, self.columns),
            Some(Compressed { offsets, indices }) => {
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

    /// Hashes the first `count` centers, so that a cache can recognise them without keeping a copy.
    pub fn digest(&self, count: usize) -> u128 {
        let mut hasher = Xxh3Default::new();
        for center in (0..count.min(self.len())).map(|index| Bits(self.row(index))) {
            let (indices, values) = center.parts();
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

/// Visits the entries other than +0. MLlib tells a dense vector's -0 from +0, so that one is kept.
pub fn for_each_set(row: Row, mut visit: impl FnMut(usize, f64)) {
    row.for_each(|column, value| {
        if value.to_bits() != 0 {
            visit(column, value);
        }
    });
}

/// Compares centers, bit for bit.
struct Bits<'a>(Row<'a>);

impl Bits<'_> {
    fn parts(&self) -> (&[u32], &[u8]) {
        match self.0 {
            Row::F64(values) => (&[], bytemuck::cast_slice(values)),
            Row::Sparse(indices, values) => (indices, bytemuck::cast_slice(values)),
            Row::F32(_) | Row::Coded(..) => unreachable!("centers are held as f64"),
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
