//! Sums the rows' products for each component, weighted by its responsibility for each row.
//!
//! With a column of ones after the others, the lower triangle of a row's outer product holds all
//! three moments: the products, then the row itself, then one.

use std::array::from_fn;

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{WIDE, Wide, WideSimd};
use firesteel_rounds::Cancel;
use firesteel_scan::InputStats;

use crate::columns::Columns;
use crate::density::HEIGHT;
use crate::error::Result;
use crate::gaussian::{Gaussian, triangle};

/// A variance of this part of a mean square, or more, keeps enough digits when rows are left out.
const LEAST_SPREAD: f64 = 1e-3;

/// At most this many rows are summed in floating point before the exact sums take them.
pub(crate) const SPAN_ROWS: usize = 512;

/// Lays out the sums as integers: by cell of the triangle, then by eight components, then by limb.
pub(crate) struct WeightedMoments {
    pub k: usize,
    pub columns: usize,
    pub format: ExactSumFormat,
    pub rounders: Vec<f64>,
}

impl WeightedMoments {
    /// The sums of a component keep all their digits if its weight is at least `least_weight`.
    pub(crate) fn new(k: usize, input: &InputStats, least_weight: f64) -> Self {
        let InputStats { values, weights, columns, rows, .. } = *input;
        let small = values.smallest.max(1e-30 * values.largest).min(1.0);
        let largest = (2 * SPAN_ROWS) as f64 * weights.largest * values.largest.max(1.0).powi(2);
        // In a truncated round, a span adds to a component once more through the floor.
        let format = ExactSumFormat::new(least_weight * small * small, largest, false, 2 * rows);
        Self { k, columns, format, rounders: format.rounders() }
    }

    pub(crate) fn len(&self) -> usize {
        triangle(self.columns + 1) * self.cell_len() * WIDE
    }

    /// Adds a span. For each eight components, `shares` has a vector for each of its rows. It stops
    /// anywhere once it is cancelled.
    #[inline(always)]
    pub(crate) fn add<S: WideSimd>(
        &self,
        simd: S,
        columns: &Columns,
        shares: &[Wide],
        sums: &mut [i64],
        cancel: &Cancel,
    ) {
        let rows = shares.len() / self.k.div_ceil(WIDE);
        let mut cells = (0..=self.columns).flat_map(|row| (0..=row).map(move |at| (row, at)));
        let mut products = [[[0.0; WIDE]; HEIGHT]; SPAN_ROWS / WIDE];
        let tiles = sums.as_chunks_mut::<WIDE>().0.chunks_mut(HEIGHT * self.cell_len());
        for sums in tiles.take_while(|_| !cancel.is_cancelled()) {
            let pairs: [_; HEIGHT] = from_fn(|_| cells.next().unwrap_or_default());
            for (products, group) in products.iter_mut().zip(columns.groups()) {
                for (product, (a, b)) in products.iter_mut().zip(pairs) {
                    *product = simd.wide_mul(group[a], group[b]);
                }
            }
            for (panel, shares) in shares.chunks_exact(rows).enumerate() {
                let tile = multiply(simd, &products, shares.as_chunks().0);
                for (terms, sums) in tile.into_iter().zip(sums.chunks_exact_mut(self.cell_len())) {
                    let limbs = &mut sums[panel * self.format.limbs..];
                    ExactSumFormat::add_wide(simd, &self.rounders, terms, limbs);
                }
            }
        }
    }

    /// Returns each component's total responsibility.
    pub(crate) fn weights(&self, sums: &[i64]) -> Result<Vec<f64>> {
        let (last, limbs) = (triangle(self.columns + 1) - 1, &mut vec![0; self.format.limbs]);
        Ok(memory::collect((0..self.k).map(|index| self.value(sums, index, last, limbs)))?)
    }

    /// Returns for each component the least share that it has of the weight or of any column's
    /// squares. Where its variance is a tiny part of those squares, the share counts that much
    /// less.
    pub(crate) fn least_shares(&self, sums: &[i64]) -> Result<Vec<f64>> {
        let (mut shares, mut squares) = (memory::filled(1f64, self.k)?, memory::zeroed(self.k)?);
        let limbs = &mut vec![0; self.format.limbs];
        let (weights, products) = (self.weights(sums)?, triangle(self.columns));
        for column in 0..=self.columns {
            for (index, own) in squares.iter_mut().enumerate() {
                *own = self.value(sums, index, triangle(column) + column, limbs).max(0.0);
            }
            let total: f64 = squares.iter().sum();
            for (index, share) in shares.iter_mut().enumerate().filter(|_| total > 0.0) {
                let (own, sum) =
                    (squares[index], self.value(sums, index, products + column, limbs));
                let spread = (own - sum / weights[index] * sum).max(0.0) / LEAST_SPREAD;
                *share =
                    share.min(if column < self.columns { own.min(spread) } else { own } / total);
            }
        }
        Ok(shares)
    }

    /// Computes the maximisation step for one component, by MLlib's formulas.
    pub(crate) fn gaussian(&self, sums: &[i64], index: usize, whole: f64) -> Result<Gaussian> {
        let (products, limbs) = (triangle(self.columns), &mut vec![0; self.format.limbs]);
        let mut sum = |cell: usize| self.value(sums, index, cell, limbs);
        let weight = sum(products + self.columns);
        let scale = weight.recip();
        let mean = memory::collect((0..self.columns).map(|at| sum(products + at) * scale))?;
        let mut covariance = memory::with_capacity(products)?;
        for (row, first) in mean.iter().enumerate() {
            for second in &mean[..=row] {
                covariance.push((sum(covariance.len()) - weight * first * second) * scale);
            }
        }
        Ok(Gaussian { weight: weight / whole, mean, covariance })
    }

    /// Returns the index of the first vector of a component's cell.
    #[inline(always)]
    pub(crate) fn start(&self, index: usize, cell: usize) -> usize {
        cell * self.cell_len() + index / WIDE * self.format.limbs
    }

    fn value(&self, sums: &[i64], index: usize, cell: usize, limbs: &mut [i64]) -> f64 {
        let stored = &sums.as_chunks::<WIDE>().0[self.start(index, cell)..];
        limbs.iter_mut().rev().zip(stored).for_each(|(limb, lanes)| *limb = lanes[index % WIDE]);
        self.format.value(limbs)
    }

    /// Returns how many vectors one cell of the triangle takes.
    fn cell_len(&self) -> usize {
        self.k.div_ceil(WIDE) * self.format.limbs
    }
}

#[inline(always)]
fn multiply<S: WideSimd>(
    simd: S,
    products: &[[Wide; HEIGHT]],
    shares: &[[Wide; WIDE]],
) -> [Wide; HEIGHT] {
    let mut tile = [[0.0; WIDE]; HEIGHT];
    for (products, shares) in products.iter().zip(shares) {
        for (row, &shares) in shares.iter().enumerate() {
            for (sums, products) in tile.iter_mut().zip(products) {
                *sums = simd.wide_mul_add([products[row]; WIDE], shares, *sums);
            }
        }
    }
    tile
}
