//! Turns batches of rows into codes.

use bytemuck::cast_slice_mut;
use firesteel_blocks::{Batch, BatchRows, Row, Rows};
use firesteel_nearest::{BatchError, Error, NearestCenters};
use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, Simd, transpose, with_simd};

use crate::frame::Frame;
use crate::screen::{CODES, Screen, exact_code};

/// A finished model, ready to encode batches. Any number of threads can share it.
pub struct Encoder {
    cells: NearestCenters,
    codebooks: Vec<(Vec<f64>, Screen)>,
    /// These two hold the frames of all subspaces, with a value for each column.
    shifts: Vec<f64>,
    scales: Vec<f64>,
    isa: Isa,
}

impl Encoder {
    /// A row is encoded as its residual from the nearest of the `cells`. Each of `codebooks` holds
    /// [`CODES`] centers back to back, and together they must be as wide as the cells.
    pub fn new(
        cells: NearestCenters,
        codebooks: Vec<Vec<f64>>,
        isa: Isa,
    ) -> Result<Self, AllocationError> {
        let (mut screened, mut shifts, mut scales) = (Vec::new(), Vec::new(), Vec::new());
        for mut centers in codebooks {
            let width = centers.len() / CODES;
            // Training pads a codebook with its first center, which would tie with all its copies.
            while centers.len() > width && centers.ends_with(&centers[..width]) {
                centers.truncate(centers.len() - width);
            }
            let frame = Frame::of(&centers, width)?;
            let screen = Screen::new(&centers, &frame)?;
            screened.try_push((centers, screen))?;
            scales.try_resize(scales.len() + width, frame.scale)?;
            shifts.try_extend(frame.shift)?;
        }
        Ok(Self { cells, codebooks: screened, shifts, scales, isa })
    }

    /// Returns the memory of codebooks for so many `columns`, beside that of the cells.
    pub fn bytes(columns: usize) -> u64 {
        (17 * CODES * columns) as u64
    }

    /// Returns for one row after another its cell, as four little-endian bytes, and then its code.
    pub fn encode(&self, batch: Batch) -> Result<Vec<u8>, BatchError> {
        let cells = self.cells.labels(batch)?;
        let checked = BatchRows::new(batch, false, self.isa)?;
        Ok(self.records(&checked.rows(), &cells)?)
    }

    fn records(&self, rows: &Rows, cells: &[u32]) -> Result<Vec<u8>, Error> {
        let (columns, stride) = (self.shifts.len(), 4 + self.codebooks.len());
        let width = columns / self.codebooks.len();
        let mut records = memory::zeroed::<u8>(stride * cells.len())?;
        let mut residuals = memory::with_capacity::<f64>(LANES * columns)?;
        let mut framed = memory::zeroed::<Lanes>(columns.next_multiple_of(LANES))?;
        let mut panel = memory::zeroed::<Lanes>(framed.len())?;
        let chunks = cells.chunks(LANES).zip(records.chunks_mut(LANES * stride));
        with_simd!(self.isa, |simd| for (chunk, (cells, records)) in chunks.enumerate() {
            residuals.clear();
            for (lane, &cell) in cells.iter().enumerate() {
                records[lane * stride..][..4].copy_from_slice(&cell.to_le_bytes());
                rows.row(chunk * LANES + lane).append_to(columns, &mut residuals);
                let residual = &mut residuals[lane * columns..];
                self.cells.centers().row(cell as usize).for_each(|at, x| residual[at] -= x);
            }
            self.pack(simd, &residuals, &mut framed, &mut panel);
            for (subspace, (centers, screen)) in self.codebooks.iter().enumerate() {
                let codes = screen.codes(simd, &panel[subspace * width..][..width]);
                for (lane, record) in records.chunks_exact_mut(stride).enumerate() {
                    record[4 + subspace] = codes[lane].unwrap_or_else(|| {
                        let slice = &residuals[lane * columns + subspace * width..][..width];
                        exact_code(centers, width, Row::F64(slice))
                    });
                }
            }
        });
        Ok(records)
    }

    /// Writes a vector for each column of up to sixteen `residuals` into `panel`.
    #[inline(always)]
    fn pack<S: Simd>(&self, simd: S, residuals: &[f64], framed: &mut [Lanes], panel: &mut [Lanes]) {
        let vectors = framed.len() / LANES;
        for (row, framed) in residuals.chunks(self.shifts.len()).zip(framed.chunks_mut(vectors)) {
            let frame = self.shifts.iter().zip(&self.scales);
            for ((to, x), (shift, scale)) in cast_slice_mut(framed).iter_mut().zip(row).zip(frame) {
                *to = ((x - shift) * scale) as f32;
            }
        }
        for (at, columns) in panel.chunks_exact_mut(LANES).enumerate() {
            let mut square = std::array::from_fn(|lane| simd.load(&framed[lane * vectors + at]));
            transpose(simd, &mut square);
            columns.iter_mut().zip(square).for_each(|(to, column)| *to = simd.store(column));
        }
    }
}
