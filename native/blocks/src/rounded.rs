//! Copies of a spilled block that are quicker to read than the block itself.
//!
//! A [`RoundedCopy`] has a byte for each value, which cuts its column's range into even steps. How
//! far that moves each row, its *displacement*, is measured. [`KeptRows`] has a few rows as they are.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use firesteel_numerics::memory::{self, Pages};
use firesteel_numerics::simd::{Element, Isa, WIDE, with_simd};

use crate::spillable::{Opened, Spillable};
use crate::{Block, Error, OpenBlock, Reads, Rows, Store, Values};

/// The range has a little more than 255 steps, so that no rounding takes the last one beyond it.
const STEPS: f64 = 255.001;

/// Holds each column's least value and its step, then all of the block that is not a value, then
/// the displacements, and last the bytes.
pub struct RoundedCopy(Arc<Spillable>);

/// Holds the values of some rows of a block, back to back.
pub struct KeptRows {
    indices: Vec<u32>,
    values: Arc<Spillable>,
}

/// A block's rows, of which some may be rounded. Weights and norms are always the true ones.
pub struct RoundedRows<'a> {
    block: &'a Block,
    open: OpenBlock,
    displacements: Vec<f32>,
}

/// What the values of a block that can be rounded are stored as.
trait Value: Element + Pod {
    fn nearest(value: f64) -> Self;
}

impl Value for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Value for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

impl Block {
    /// Returns the size of its [`RoundedCopy`], if it has plain numbers to round.
    pub fn rounded_bytes(&self) -> Option<usize> {
        let (layout, columns) = (self.layout, self.layout.columns);
        layout.is_plain().then(|| 16 * columns + layout.tail().len() + layout.rows * (4 + columns))
    }

    /// Returns the store that it spills to.
    pub fn store(&self) -> &Store {
        self.contents.store()
    }
}

impl RoundedCopy {
    /// Lets the disk fetch it while the caller works on another block.
    pub fn read_ahead(&self) {
        self.0.read_ahead();
    }
}

impl KeptRows {
    /// Lets the disk fetch them while the caller works on another block.
    pub fn read_ahead(&self) {
        self.values.read_ahead();
    }
}

impl<'a> RoundedRows<'a> {
    /// Opens the block itself, so that no row is rounded.
    pub fn exact(block: &'a Block, spare: &mut Option<Pages>) -> Result<Self, Error> {
        let displacements = memory::zeroed(block.row_count())?;
        Ok(Self { block, open: block.open_reusing(spare)?, displacements })
    }

    /// Reads the `copy` that was made of `block`, and expands it into the `spare` memory.
    pub fn read(
        block: &'a Block,
        copy: &RoundedCopy,
        isa: Isa,
        spare: &mut Option<Pages>,
    ) -> Result<Self, Error> {
        let (layout, copy) = (block.layout, copy.0.open(&mut None)?);
        let (grid, rest) = copy.bytes().split_at(16 * layout.columns);
        let (tail, rest) = rest.split_at(layout.tail().len());
        let (displacements, codes) = rest.split_at(4 * layout.rows);
        let mut pages = Pages::reusing(spare.take(), layout.bytes())?;
        pages.bytes_mut()[layout.tail()].copy_from_slice(tail);
        let (grid, values) = (cast_slice(grid), pages.bytes_mut());
        match layout.row_bytes() == Some(4 * layout.columns) {
            true => expand::<f32>(isa, grid, codes, cast_slice_mut(values)),
            false => expand::<f64>(isa, grid, codes, cast_slice_mut(values)),
        }
        let open = OpenBlock { layout, contents: Opened::FromDisk(pages) };
        Ok(Self { block, open, displacements: memory::copied(cast_slice(displacements))? })
    }

    /// Returns the rows as they are now.
    pub fn rows(&self) -> Rows<'_> {
        self.open.rows()
    }

    /// Returns for each row an upper bound on its distance from the true one. It is zero only for
    /// a row that has all its true bits.
    pub fn displacements(&self) -> &[f32] {
        &self.displacements
    }

    /// Gives the `kept` rows their true values.
    pub fn restore_kept(&mut self, kept: &KeptRows) -> Result<(), Error> {
        let (Opened::FromDisk(pages), Some(width)) =
            (&mut self.open.contents, self.open.layout.row_bytes())
        else {
            return Ok(());
        };
        let values = kept.values.open(&mut None)?;
        for (&index, row) in kept.indices.iter().zip(values.bytes().chunks_exact(width)) {
            pages.bytes_mut()[index as usize * width..][..width].copy_from_slice(row);
            self.displacements[index as usize] = 0.0;
        }
        Ok(())
    }

    /// Gives the rows of `reads` their true values, from the block.
    pub fn restore(&mut self, reads: &Reads) -> Result<(), Error> {
        if let (Opened::FromDisk(pages), Some(width)) =
            (&mut self.open.contents, self.open.layout.row_bytes())
        {
            self.block.contents.read_parts(reads.parts(width), pages.bytes_mut())?;
            reads.runs.iter().for_each(|run| self.displacements[run.clone()].fill(0.0));
        }
        Ok(())
    }

    /// Rounds the rows, which must all be true and have [`Block::rounded_bytes`]. The copy stays in
    /// memory if it `may_stay` and the budget has room, and otherwise goes to `store`'s disk.
    pub fn round(
        &self,
        store: &Arc<Store>,
        may_stay: bool,
        isa: Isa,
    ) -> Result<RoundedCopy, Error> {
        assert!(self.displacements.iter().all(|&it| it == 0.0), "only true rows are rounded");
        let (layout, len) = (self.open.layout, self.block.rounded_bytes());
        let (len, values) = len.zip(self.rows().dense_values()).expect("the rows are plain");
        let contents = Spillable::copy(store, len, may_stay, |bytes| {
            let (grid, rest) = bytes.split_at_mut(16 * layout.columns);
            let (tail, rest) = rest.split_at_mut(layout.tail().len());
            let (displacements, codes) = rest.split_at_mut(4 * layout.rows);
            tail.copy_from_slice(&self.open.contents.bytes()[layout.tail()]);
            let (grid, displacements) = (cast_slice_mut(grid), cast_slice_mut(displacements));
            match values {
                Values::F32(values) => round(isa, values, grid, codes, displacements),
                Values::F64(values) => round(isa, values, grid, codes, displacements),
            }
        })?;
        Ok(RoundedCopy(contents))
    }

    /// Copies the true rows at `indices`: to memory if the budget has room, and otherwise to
    /// `store`'s disk.
    pub fn keep(&self, indices: Vec<u32>, store: &Arc<Store>) -> Result<KeptRows, Error> {
        let width = self.open.layout.row_bytes().expect("the rows are plain");
        let values = Spillable::copy(store, indices.len() * width, true, |bytes| {
            for (&index, row) in indices.iter().zip(bytes.chunks_exact_mut(width)) {
                assert!(self.displacements[index as usize] == 0.0, "only true rows are kept");
                row.copy_from_slice(&self.open.contents.bytes()[index as usize * width..][..width]);
            }
        })?;
        Ok(KeptRows { indices, values })
    }

    /// Gives up its memory, for the next block.
    pub fn into_spare(self) -> Option<Pages> {
        self.open.into_spare()
    }
}

/// Returns the value that `code` stands for. It lies within the column's range.
#[inline(always)]
fn value_of<T: Value>(code: u8, least: f64, step: f64) -> T {
    T::nearest(least + f64::from(code) * step)
}

fn expand<T: Value>(isa: Isa, grid: &[f64], codes: &[u8], values: &mut [T]) {
    let (leasts, steps) = grid.split_at(grid.len() / 2);
    let rows = values.chunks_exact_mut(steps.len()).zip(codes.chunks_exact(steps.len()));
    with_simd!(isa, |_simd| for (row, codes) in rows {
        for (((value, &code), &least), &step) in row.iter_mut().zip(codes).zip(leasts).zip(steps) {
            *value = value_of(code, least, step);
        }
    });
}

fn round<T: Value>(
    isa: Isa,
    values: &[T],
    grid: &mut [f64],
    codes: &mut [u8],
    displacements: &mut [f32],
) {
    let (leasts, steps) = grid.split_at_mut(grid.len() / 2);
    let rows = values.chunks_exact(steps.len());
    leasts.fill(f64::INFINITY);
    // Until the steps are known, their places hold the greatest values.
    steps.fill(f64::NEG_INFINITY);
    with_simd!(isa, |_simd| {
        for row in rows.clone() {
            for ((least, greatest), &x) in leasts.iter_mut().zip(&mut *steps).zip(row) {
                (*least, *greatest) = (least.min(x.into()), greatest.max(x.into()));
            }
        }
        for (step, least) in steps.iter_mut().zip(&*leasts) {
            *step = ((*step - least) / STEPS).next_down().max(0.0);
        }
        for ((row, codes), displacement) in
            rows.zip(codes.chunks_exact_mut(steps.len())).zip(displacements)
        {
            let (mut squares, grid) = ([0.0; WIDE], leasts.iter().zip(&*steps));
            for (at, ((code, &x), (&least, &step))) in
                codes.iter_mut().zip(row).zip(grid).enumerate()
            {
                // The cast saturates, and turns the NaN of a constant column into zero.
                *code = ((x.into() - least) / step + 0.5) as u8;
                squares[at % WIDE] += (x.into() - value_of::<T>(*code, least, step).into()).powi(2);
            }
            // One step up in f32 is far more than the doubles can have lost, also by underflow.
            *displacement = (squares.iter().sum::<f64>().sqrt() as f32).next_up();
        }
    });
}
