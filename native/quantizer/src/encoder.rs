//! Turns batches of rows into codes, with an exact search for each slice.

use firesteel_blocks::{Batch, BatchRows, Row, Rows};
use firesteel_nearest::{BatchError, Centers, Distance, Error, NearestCenters, Scratch, Selection};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;

use crate::cells::{largest_in, subtract};

/// A codebook has this many centers, so that a byte can name one.
pub const CODES: usize = 256;
/// The residuals of so many rows stay in the cache, and repay the start of a search.
const CHUNK_ROWS: usize = 96;

/// A finished model, ready to encode batches. Any number of threads can share it.
pub struct Encoder {
    cells: NearestCenters,
    largest_in_cells: f64,
    codebooks: Vec<NearestCenters>,
    isa: Isa,
}

impl Encoder {
    /// A row is encoded as its residual from the nearest of the dense `cells`. Each of `codebooks`
    /// holds [`CODES`] centers back to back, and together they must be as wide as the cells.
    pub fn new(
        cells: NearestCenters,
        codebooks: &[Vec<f64>],
        isa: Isa,
    ) -> Result<Self, BatchError> {
        let mut searches = Vec::new();
        for mut values in codebooks.iter().map(Vec::as_slice) {
            let width = values.len() / CODES;
            // Training pads a codebook with its first center, which would tie with all its copies.
            while values.len() > width && values.ends_with(&values[..width]) {
                values = &values[..values.len() - width];
            }
            let mut centers = Centers::empty(width, false);
            values.chunks_exact(width).try_for_each(|center| centers.push(Row::F64(center)))?;
            let search = NearestCenters::new(centers, Distance::Euclidean, isa)?;
            searches.try_push(search).map_err(Error::from)?;
        }
        Ok(Self { largest_in_cells: largest_in(cells.centers()), cells, codebooks: searches, isa })
    }

    /// Returns the memory of so many `codebooks`, beside that of the cells.
    pub fn bytes(codebooks: usize, columns: usize) -> u64 {
        codebooks as u64 * NearestCenters::bytes(CODES, columns / codebooks + 16)
    }

    /// Returns for one row after another its cell, as four little-endian bytes, and then its code.
    pub fn encode(&self, batch: Batch) -> Result<Vec<u8>, BatchError> {
        let cells = self.cells.labels(batch)?;
        let checked = BatchRows::new(batch, false, self.isa)?;
        let largest = checked.magnitudes().largest + self.largest_in_cells;
        Ok(self.records(&checked.rows(), &cells, largest)?)
    }

    fn records(&self, rows: &Rows, cells: &[u32], largest: f64) -> Result<Vec<u8>, Error> {
        let (count, chunk_rows) = (self.codebooks.len(), CHUNK_ROWS.min(cells.len()).max(1));
        let mut records = memory::with_capacity((4 + count) * cells.len())?;
        let mut residuals = memory::with_capacity(chunk_rows * rows.columns())?;
        let (mut codes, norms) =
            (memory::zeroed(chunk_rows * count)?, memory::zeroed(chunk_rows * count)?);
        let offsets = memory::collect((0..(chunk_rows * count) as u32).step_by(count))?;
        let scratch = &mut Scratch::default();
        for (first, cells) in (0..).step_by(chunk_rows).zip(cells.chunks(chunk_rows)) {
            residuals.clear();
            for (index, &cell) in (first..).zip(cells) {
                rows.row(index).append_to(rows.columns(), &mut residuals);
                let residual = &mut residuals[(index - first) * rows.columns()..];
                subtract(self.cells.centers().row(cell as usize), residual);
            }
            // Each slice counts as a row of its own, so none has to be copied.
            let norms = &norms[..cells.len() * count];
            let (rows, offsets) =
                (&Rows::dense(rows.columns() / count, &residuals, norms), &offsets[..cells.len()]);
            for (first, codebook) in self.codebooks.iter().enumerate() {
                let chosen = Selection { rows, first, offsets, largest };
                codebook.label_dense(chosen, &mut codes[first..], scratch)?;
            }
            for (cell, code) in cells.iter().zip(codes.chunks_exact(count)) {
                records.extend(cell.to_le_bytes());
                records.extend(code.iter().map(|&label| label as u8));
            }
        }
        Ok(records)
    }
}
