//! A worker keeps the residuals of its sampled rows as floats, slice by slice.

use std::sync::Mutex;

use bytemuck::cast_slice;
use firesteel_balanced::{Fit, Sample};
use firesteel_blocks::{Batch, BatchRows, DENSE_ROW, Magnitudes, Values};
use firesteel_nearest::NearestCenters;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Cancel, Error};
use firesteel_scan::{LocalRows, Span};
use xxhash_rust::xxh3::xxh3_64;

use crate::cells::subtract;
use crate::error::Result;
use crate::schedule::WINDOWS;

/// About this many values are searched at a time.
pub(crate) const BATCH_VALUES: usize = 1 << 17;
/// A fit gets at most this many rows at a time, which stay in the cache for their sums.
const BATCH_ROWS: usize = 1024;

/// Holds the rows of one window, in any order.
pub(crate) struct Window {
    keys: Vec<u64>,
    /// Rows that are equal as far as training sees them have equal digests.
    pub digests: Vec<u64>,
    /// Holds for each subspace the slices of all rows, back to back.
    slices: Vec<Vec<f32>>,
}

/// Reads the `sample` of a worker's `rows`, and returns its [`WINDOWS`].
pub(crate) fn draw(
    rows: &LocalRows,
    sample: Sample,
    cells: &NearestCenters,
    subspaces: usize,
    cancel: &Cancel,
) -> Result<Vec<Window>> {
    let (mut counts, columns) = ([0; WINDOWS], cells.centers().columns());
    let keys = rows.blocks().iter().flat_map(|block| sample.of(block));
    keys.for_each(|(_, key)| counts[key as usize % WINDOWS] += 1);
    let windows = counts.map(|count| Window::with_room(count, subspaces, columns).map(Mutex::new));
    let windows = windows.into_iter().collect::<Result<Vec<_>>>()?;
    // Spans of any length are whole blocks.
    rows.scan(usize::MAX, 0, cancel, |Span { rows, place, .. }, _| -> Result<()> {
        let (mut values, mut floats) = (Vec::new(), memory::zeroed::<f32>(columns)?);
        for taken in memory::collect(sample.of(place))?.chunks(BATCH_VALUES.div_ceil(columns)) {
            cancel.check()?;
            values.clear();
            values.try_room(taken.len() * columns)?;
            taken.iter().for_each(|&(index, _)| rows.row(index).append_to(columns, &mut values));
            let entries = &memory::filled(DENSE_ROW, taken.len())?;
            let labels = cells.labels(dense(columns, entries, Values::F64(&values)))?;
            for ((&(_, key), cell), row) in taken.iter().zip(labels).zip(values.chunks_mut(columns))
            {
                subtract(cells.centers().row(cell as usize), row);
                // Adding zero turns −0 into 0, so that equal numbers have equal bits.
                floats.iter_mut().zip(row).for_each(|(float, x)| *float = *x as f32 + 0.0);
                let digest = xxh3_64(cast_slice(&floats)) ^ u64::from(cell);
                let window = windows[key as usize % WINDOWS].lock();
                window.expect("there is room for every row").push(key, digest, &floats);
            }
        }
        Ok(())
    })?;
    Ok(windows.into_iter().map(|it| it.into_inner().expect("no thread has panicked")).collect())
}

impl Window {
    fn with_room(rows: usize, subspaces: usize, columns: usize) -> Result<Self> {
        let mut slices = memory::with_capacity(subspaces)?;
        for _ in 0..subspaces {
            slices.push(memory::with_capacity(rows * columns / subspaces)?);
        }
        Ok(Self {
            keys: memory::with_capacity(rows)?,
            digests: memory::with_capacity(rows)?,
            slices,
        })
    }

    fn push(&mut self, key: u64, digest: u64, residual: &[f32]) {
        self.keys.push(key);
        self.digests.push(digest);
        let parts = residual.chunks_exact(residual.len() / self.slices.len());
        self.slices.iter_mut().zip(parts).for_each(|(all, part)| all.extend_from_slice(part));
    }

    /// Returns the range of its values.
    pub(crate) fn magnitudes(&self, isa: Isa) -> Magnitudes {
        let each = self.slices.iter().filter_map(|values| Magnitudes::of_floats(values, isa));
        each.fold(Magnitudes::NONE, Magnitudes::union)
    }

    /// Adds the slices of one `subspace`, which have so many `columns`, to its `fit`.
    pub(crate) fn feed(
        &self,
        subspace: usize,
        columns: usize,
        fit: &mut Fit,
        isa: Isa,
    ) -> Result<(), Error> {
        let count = BATCH_ROWS.min(BATCH_VALUES.div_ceil(columns));
        for (keys, values) in
            self.keys.chunks(count).zip(self.slices[subspace].chunks(count * columns))
        {
            let batch = dense(columns, &[DENSE_ROW; BATCH_ROWS][..keys.len()], Values::F32(values));
            let rows = BatchRows::new(batch, false, isa).map_err(|_| Error::BadPlan)?;
            fit.add(&rows.rows(), |index| (1.0, keys[index]))?;
        }
        Ok(())
    }
}

fn dense<'a>(columns: usize, entries: &'a [i32], values: Values<'a>) -> Batch<'a> {
    Batch { columns, entries, values, indices: &[], weights: None }
}
