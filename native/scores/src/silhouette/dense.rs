//! Squared distances to dense means, as sums of squared differences in f64.

use std::array::from_fn;

use firesteel_blocks::{Row, Rows};
use firesteel_nearest::Distance;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Element, Isa, WIDE, Wide, WideSimd, with_simd};
use firesteel_rounds::Error;
use firesteel_scan::Span;

use super::clusters::{Clusters, Separation, scale};

/// This many columns are packed at a time, so that they stay in the first-level cache.
const PACKED_COLUMNS: usize = 256;
/// This many means share one pass over the packed rows, which hides the latency of an addition.
const AT_ONCE: usize = 4;

pub(super) struct DenseMeans<'a> {
    pub distance: Distance,
    pub clusters: &'a Clusters,
    pub isa: Isa,
    /// Holds the values of one mean after another.
    cells: &'a [f64],
    columns: usize,
}

impl<'a> DenseMeans<'a> {
    pub(super) fn new(distance: Distance, clusters: &'a Clusters, isa: Isa) -> Self {
        let cells = clusters.means.as_matrix().and_then(|matrix| matrix.to_slice());
        let cells = cells.expect("dense means are one matrix in row-major order");
        Self { distance, clusters, isa, cells, columns: clusters.means.columns() }
    }

    /// Each row's squared distance to the mean of its label. Columns lie in the lanes.
    pub(super) fn to_own(&self, span: &Span, labels: &[u32]) -> Result<Vec<f64>, Error> {
        let mut distances = memory::with_capacity(labels.len())?;
        let mut dense_row = memory::with_capacity(span.rows.columns())?;
        with_simd!(self.isa, |simd| for (index, &label) in span.range.clone().zip(labels) {
            let (mean, scale) =
                (self.mean(label as usize), scale(self.distance, &span.rows, index));
            distances.push(match span.rows.row(index) {
                Row::F32(x) => squared_distance(simd, x, scale, mean),
                row => {
                    squared_distance(simd, row.to_dense(mean.len(), &mut dense_row), scale, mean)
                }
            });
        });
        Ok(distances)
    }

    /// Measures every row against every mean. Rows lie in the lanes.
    pub(super) fn separations(
        &self,
        span: &Span,
        labels: &[u32],
    ) -> Result<Vec<Separation>, Error> {
        let Clusters { means, spreads, .. } = self.clusters;
        let mut separations = memory::with_capacity(labels.len())?;
        let mut packed = memory::filled([0.0; WIDE], PACKED_COLUMNS.min(means.columns()))?;
        let mut sums = memory::filled([0.0; WIDE], spreads.len())?;
        let groups = span.range.clone().step_by(WIDE).zip(labels.chunks(WIDE));
        with_simd!(self.isa, |simd| for (first, labels) in groups {
            sums.iter_mut().zip(spreads).for_each(|(sum, &spread)| *sum = [spread; WIDE]);
            for start in (0..means.columns()).step_by(PACKED_COLUMNS) {
                let packed = &mut packed[..PACKED_COLUMNS.min(means.columns() - start)];
                for lane in 0..labels.len() {
                    self.pack(&span.rows, first + lane, start, lane, packed);
                }
                self.add_packed(simd, packed, start, &mut sums);
            }
            let mut own = [0.0; WIDE];
            for (lane, &label) in labels.iter().enumerate() {
                own[lane] = std::mem::replace(&mut sums[label as usize][lane], f64::INFINITY);
            }
            let mut other = [f64::INFINITY; WIDE];
            for &sum in &sums {
                other = simd.wide_min(other, sum);
            }
            let lanes = own.into_iter().zip(other).take(labels.len());
            separations.extend(lanes.map(|(own, other)| Separation { own, other }));
        });
        Ok(separations)
    }

    #[inline(always)]
    pub(super) fn mean(&self, cluster: usize) -> &[f64] {
        &self.cells[cluster * self.columns..][..self.columns]
    }

    /// Puts a row's columns from `start` on into one lane.
    #[inline(always)]
    fn pack(&self, rows: &Rows, index: usize, start: usize, lane: usize, packed: &mut [Wide]) {
        let scale = scale(self.distance, rows, index);
        let cells = packed.iter_mut().map(|column| &mut column[lane]);
        match rows.row(index) {
            Row::F64(x) => cells.zip(&x[start..]).for_each(|(cell, x)| *cell = scale * x),
            Row::F32(x) => {
                cells.zip(&x[start..]).for_each(|(cell, &x)| *cell = scale * f64::from(x))
            }
            Row::Coded(codes, dictionary) => {
                let values = codes[start..].iter().map(|&code| dictionary[usize::from(code)]);
                cells.zip(values).for_each(|(cell, x)| *cell = scale * x)
            }
            Row::Sparse(columns, values) => {
                cells.for_each(|cell| *cell = 0.0);
                let position = |column| columns.partition_point(|&at| (at as usize) < column);
                for at in position(start)..position(start + packed.len()) {
                    packed[columns[at] as usize - start][lane] = scale * values[at];
                }
            }
        }
    }

    #[inline(always)]
    fn add_packed<S: WideSimd>(&self, simd: S, packed: &[Wide], start: usize, sums: &mut [Wide]) {
        let (batches, rest) = sums.as_chunks_mut::<AT_ONCE>();
        for (batch, sums) in batches.iter_mut().enumerate() {
            add_squares(
                simd,
                packed,
                from_fn(|at| &self.mean(batch * AT_ONCE + at)[start..]),
                sums,
            );
        }
        for (sum, cluster) in rest.iter_mut().zip(batches.len() * AT_ONCE..) {
            add_squares(simd, packed, [&self.mean(cluster)[start..]], std::array::from_mut(sum));
        }
    }
}

#[inline(always)]
fn add_squares<S: WideSimd, const N: usize>(
    simd: S,
    packed: &[Wide],
    means: [&[f64]; N],
    sums: &mut [Wide; N],
) {
    let (means, mut running): ([_; N], _) = (from_fn(|at| &means[at][..packed.len()]), *sums);
    for (column, &x) in packed.iter().enumerate() {
        for (sum, mean) in running.iter_mut().zip(means) {
            let difference = simd.wide_sub(x, [mean[column]; WIDE]);
            *sum = simd.wide_add(*sum, simd.wide_mul(difference, difference));
        }
    }
    *sums = running;
}

#[inline(always)]
fn squared_distance<S: WideSimd, T: Element>(simd: S, x: &[T], scale: f64, mean: &[f64]) -> f64 {
    let mut lanes = [0.0; WIDE];
    for (x, mean) in x.chunks(WIDE).zip(mean.chunks(WIDE)) {
        let scaled = simd.wide_mul(T::widen(simd, x), [scale; WIDE]);
        let difference = simd.wide_sub(scaled, simd.widen_f64(mean));
        lanes = simd.wide_add(lanes, simd.wide_mul(difference, difference));
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}
