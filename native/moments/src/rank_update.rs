//! Adds the products of all pairs of columns over some dense rows (a symmetric rank-k update).
//!
//! A cell's term is one chain of fused multiply-adds in row order. So its bits depend neither on
//! the shape of a tile nor on the instruction set.

use firesteel_numerics::memory::{AllocationError, TryGrow};
use firesteel_numerics::simd::{WIDE, Wide, WideSimd};
use firesteel_rounds::Cancel;

use crate::triangle::{add_rounded, row_offset};

/// A tile is this many vectors, which fill twelve of AVX2's sixteen registers.
const HEIGHT: usize = 6;
/// This many panels stay in the second-level cache while they are multiplied with all others in
/// turn.
const CACHED_PANELS: usize = 12;

/// Holds rows, cut into panels of a few columns. Both sides of a tile have a copy, in their own
/// width.
#[derive(Default)]
pub(crate) struct Panels {
    columns: usize,
    depth: usize,
    left: Vec<[f64; HEIGHT]>,
    right: Vec<Wide>,
}

impl Panels {
    /// Returns how long a row must be for [`Panels::set_row`], with zeros after its columns.
    pub(crate) fn padded(columns: usize) -> usize {
        columns.next_multiple_of(HEIGHT).max(columns.next_multiple_of(WIDE))
    }

    pub(crate) fn bytes(columns: usize, depth: usize) -> u64 {
        2 * 8 * (Self::padded(columns) * (depth + 1)) as u64
    }

    /// Makes room for `depth` rows, all of which must then be set.
    pub(crate) fn reshape(&mut self, columns: usize, depth: usize) -> Result<(), AllocationError> {
        (self.columns, self.depth) = (columns, depth);
        self.left.try_resize(columns.div_ceil(HEIGHT) * self.stride(), [0.0; HEIGHT])?;
        self.right.try_resize(columns.div_ceil(WIDE) * self.stride(), [0.0; WIDE])
    }

    #[inline(always)]
    pub(crate) fn set_row(&mut self, index: usize, row: &[f64]) {
        let stride = self.stride();
        scatter(row.as_chunks().0, &mut self.left[index..], stride);
        scatter(row.as_chunks().0, &mut self.right[index..], stride);
    }

    /// Adds the products to the triangle `cells`. It stops anywhere once it is cancelled.
    #[inline(always)]
    pub(crate) fn add_products<S: WideSimd>(&self, simd: S, cells: &mut [i64], cancel: &Cancel) {
        let panels = self.columns.div_ceil(WIDE);
        for first in (0..panels).step_by(CACHED_PANELS).take_while(|_| !cancel.is_cancelled()) {
            let end = panels.min(first + CACHED_PANELS);
            for top in (0..self.columns.min(end * WIDE)).step_by(HEIGHT) {
                let left = &self.left[top / HEIGHT * self.stride()..][..self.depth];
                for panel in first.max(top / WIDE)..end {
                    let right = &self.right[panel * self.stride()..][..self.depth];
                    self.add_tile(&multiply(simd, left, right), top, panel * WIDE, cells);
                }
            }
        }
    }

    /// The stride is odd, because otherwise the parts of a row would compete for a few sets of the
    /// cache.
    #[inline(always)]
    fn stride(&self) -> usize {
        self.depth | 1
    }

    #[inline(always)]
    fn add_tile(&self, tile: &[Wide; HEIGHT], top: usize, first: usize, cells: &mut [i64]) {
        for (row, terms) in (top..self.columns).zip(tile) {
            let cells = &mut cells[row_offset(self.columns, row)..][..self.columns];
            match cells[first..].first_chunk_mut::<WIDE>() {
                Some(whole) if first >= row => {
                    whole.iter_mut().zip(terms).for_each(|(cell, &term)| add_rounded(cell, term));
                }
                _ => {
                    for column in first.max(row)..self.columns.min(first + WIDE) {
                        add_rounded(&mut cells[column], terms[column - first]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn scatter<T: Copy>(pieces: &[T], panels: &mut [T], stride: usize) {
    panels.iter_mut().step_by(stride).zip(pieces).for_each(|(place, piece)| *place = *piece);
}

#[inline(always)]
fn multiply<S: WideSimd>(simd: S, left: &[[f64; HEIGHT]], right: &[Wide]) -> [Wide; HEIGHT] {
    let mut tile = [[0.0; WIDE]; HEIGHT];
    for (left, &right) in left.iter().zip(right) {
        for (sums, &x) in tile.iter_mut().zip(left) {
            *sums = simd.wide_mul_add([x; WIDE], right, *sums);
        }
    }
    tile
}
