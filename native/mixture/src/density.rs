//! Computes a component's weighted density, for eight rows at a time.
//!
//! Each lane has one chain of fused multiply-adds, so its bits depend on no instruction set.

use std::array::from_fn;
use std::f64::consts::TAU;

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{WIDE, Wide, WideSimd};
use firesteel_rounds::Cancel;
use firesteel_scan::map_in_parallel;

use crate::eigen::dot;
use crate::error::Result;
use crate::exp::exp;
use crate::gaussian::Gaussian;
use crate::whitening::Whitening;

/// A tile is this many vectors, which fill twelve of AVX2's sixteen registers.
pub(crate) const HEIGHT: usize = 6;

pub(crate) struct Density {
    weight: f64,
    pub log_weight: f64,
    /// Holds the logarithm of the density at the mean.
    pub log_peak: f64,
    pub panels: Vec<Panel<f64>>,
}

/// Holds some rows of the whitening, without the columns of zeros at either end.
pub(crate) struct Panel<T> {
    pub first: usize,
    pub columns: Vec<[T; HEIGHT]>,
    /// Holds the negated product of each of these rows with the mean.
    pub offsets: [T; HEIGHT],
}

impl Density {
    pub(crate) fn bytes(columns: usize) -> u64 {
        (8 * (columns + HEIGHT) * (columns + 5) + size_of::<Self>()) as u64
    }

    pub(crate) fn of_each(all: &[Gaussian], cancel: &Cancel) -> Result<Vec<Self>> {
        map_in_parallel(all.len(), |at| Self::new(&all[at], cancel))
    }

    fn new(gaussian: &Gaussian, cancel: &Cancel) -> Result<Self> {
        let size = gaussian.mean.len();
        let whitening = Whitening::of(&gaussian.covariance, size, cancel)?;
        let mut panels = Vec::new();
        // The rows are cut from the end, so that the panel that is not full has the shortest rows
        // of a triangle.
        for rows in whitening.rows.rchunks(HEIGHT * size) {
            let row = |at: usize| rows.get(at * size..(at + 1) * size).unwrap_or_default();
            let cell = |at: usize, column: usize| row(at).get(column).copied().unwrap_or(0.0);
            let is_used = |&column: &usize| (0..HEIGHT).any(|at| cell(at, column) != 0.0);
            let [first, last] =
                [(0..size).find(is_used), (0..size).rfind(is_used)].map(|it| it.unwrap_or(0));
            let columns = (first..=last).map(|column| from_fn(|at| cell(at, column)));
            let offsets = from_fn(|at| -dot(row(at), &gaussian.mean));
            panels.try_push(Panel { first, columns: memory::collect(columns)?, offsets })?;
        }
        let log_peak = -0.5 * (size as f64 * libm::log(TAU) + whitening.log_determinant);
        Ok(Self {
            weight: gaussian.weight,
            log_weight: libm::log(gaussian.weight),
            log_peak,
            panels,
        })
    }

    /// Returns the logarithms of the densities, without the weight.
    #[inline(always)]
    pub(crate) fn log_of<S: WideSimd>(&self, simd: S, group: &[Wide]) -> Wide {
        let mut squares = [0.0; WIDE];
        for panel in &self.panels {
            let mut tile = [[0.0; WIDE]; HEIGHT];
            for (sums, &offset) in tile.iter_mut().zip(&panel.offsets) {
                *sums = [offset; WIDE];
            }
            for (factors, &values) in panel.columns.iter().zip(&group[panel.first..]) {
                for (sums, &factor) in tile.iter_mut().zip(factors) {
                    *sums = simd.wide_mul_add([factor; WIDE], values, *sums);
                }
            }
            // Three short chains end sooner than one long one.
            let [a, b, c, d, e, f] = tile;
            let first = simd.wide_mul_add(b, b, simd.wide_mul(a, a));
            let second = simd.wide_mul_add(d, d, simd.wide_mul(c, c));
            let third = simd.wide_mul_add(f, f, simd.wide_mul(e, e));
            squares = simd.wide_add(simd.wide_add(first, second), simd.wide_add(third, squares));
        }
        simd.wide_mul_add(squares, [-0.5; WIDE], [self.log_peak; WIDE])
    }

    /// Turns logarithms into weighted densities and adds ε, as MLlib does. A row that is far from
    /// all components is then shared evenly among them.
    #[inline(always)]
    pub(crate) fn floored<S: WideSimd>(&self, simd: S, logs: Wide) -> Wide {
        simd.wide_add(simd.wide_mul(exp(simd, logs), [self.weight; WIDE]), [f64::EPSILON; WIDE])
    }
}
