//! An exact search at any scale: the leaves of a k-d tree of the centers, each with its bounding
//! box.
//!
//! Rounding is monotonic. So MLlib's own expression, applied to the point of a box that is nearest
//! to a row, is at most its value for any center in the box. That needs no allowance for errors,
//! and also rules out centers that can only tie, as all do from far enough away.

use firesteel_blocks::Rows;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Isa, WIDE, Wide, WideSimd, set_bits, with_simd};
use firesteel_rounds::Cancel;
use ndarray::{Array2, ArrayView2};

use crate::centers::Centers;
use crate::error::{Result, check};
use crate::work::count_f64_distances;

/// This many vectors are summed side by side, which hides the latency of an addition.
const VECTORS: usize = 4;
/// A bucket has this many centers, and a group has this many buckets' boxes.
const BUCKET: usize = VECTORS * WIDE;

/// One column of [`BUCKET`] centers, or of as many boxes' sides. Unused lanes are infinite.
type Column = [Wide; VECTORS];

/// Finds the nearest of some dense centers for dense Euclidean rows.
pub(crate) struct KdBuckets {
    /// The centers' numbers, bucket by bucket, increasing within each.
    order: Vec<u32>,
    /// Has one row for each bucket, and one column for each column of the data.
    centers: Array2<Column>,
    /// Has one row for each group of boxes, with their lower and their upper sides in each column.
    boxes: Array2<[Column; 2]>,
}

impl KdBuckets {
    pub(crate) fn new(centers: &Centers) -> Result<Self> {
        let matrix = centers.as_matrix().expect("screened centers are dense");
        let mut order = memory::collect(0..matrix.nrows() as u32)?;
        split(matrix, &mut order, &mut memory::zeroed(matrix.ncols())?);
        // Of boxes that tie, the first is searched first, so it should hold the first center.
        order.as_chunks_mut::<BUCKET>().0.sort_unstable_by_key(|bucket| bucket[0]);
        let (buckets, unused) = (order.len().div_ceil(BUCKET), [[f64::INFINITY; WIDE]; VECTORS]);
        let mut centers = filled_matrix(unused, (buckets, matrix.ncols()))?;
        let mut boxes = filled_matrix([unused; 2], (buckets.div_ceil(BUCKET), matrix.ncols()))?;
        for ((bucket, column), lanes) in centers.indexed_iter_mut() {
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            for (lane, &center) in
                lanes.as_flattened_mut().iter_mut().zip(&order[bucket * BUCKET..])
            {
                *lane = matrix[[center as usize, column]];
                (low, high) = (low.min(*lane), high.max(*lane));
            }
            for (sides, side) in boxes[[bucket / BUCKET, column]].iter_mut().zip([low, high]) {
                sides.as_flattened_mut()[bucket % BUCKET] = side;
            }
        }
        Ok(Self { order, centers, boxes })
    }

    /// Labels the rows at these indices.
    pub(crate) fn label<'l>(
        &self,
        isa: Isa,
        rows: &Rows,
        wanted: impl Iterator<Item = (usize, &'l mut u32)>,
        cancel: &Cancel,
    ) -> Result<()> {
        let mut expanded = memory::with_capacity(self.centers.ncols())?;
        let mut bounds = memory::zeroed(self.boxes.nrows())?;
        with_simd!(isa, |simd| for (index, label) in wanted {
            if cancel.is_cancelled() {
                break;
            }
            let row = rows.row(index).to_dense(self.centers.ncols(), &mut expanded);
            *label = self.nearest(simd, row, &mut bounds);
        });
        check(cancel)
    }

    #[inline(always)]
    fn nearest<S: WideSimd>(&self, simd: S, row: &[f64], bounds: &mut [Column]) -> u32 {
        let mut first = (f64::INFINITY, 0);
        for (group, bounds) in bounds.iter_mut().enumerate() {
            *bounds = box_distances(simd, row, row_of(&self.boxes, group));
            let (least, lane) = least_lane(simd, bounds);
            if least < first.0 {
                first = (least, group * BUCKET + lane);
            }
        }
        // The bucket with the nearest box usually rules out all others.
        let mut nearest = self.nearest_in(simd, row, first.1);
        for (group, bounds) in bounds.iter().enumerate() {
            for lane in set_bits(lanes_at_most(simd, bounds, nearest.0)) {
                let (bucket, bound) = (group * BUCKET + lane, bounds.as_flattened()[lane]);
                let lowest = self.order.get(bucket * BUCKET);
                if bucket != first.1 && lowest.is_some_and(|&lowest| (bound, lowest) < nearest) {
                    let found = self.nearest_in(simd, row, bucket);
                    nearest = if found < nearest { found } else { nearest };
                }
            }
        }
        nearest.1
    }

    /// Returns the least distance in a bucket, summed as MLlib sums it, and the first center that
    /// has it.
    #[inline(always)]
    fn nearest_in<S: WideSimd>(&self, simd: S, row: &[f64], bucket: usize) -> (f64, u32) {
        count_f64_distances(BUCKET);
        let mut sums = [[0.0; WIDE]; VECTORS];
        for (&x, centers) in row.iter().zip(row_of(&self.centers, bucket)) {
            for (sum, &centers) in sums.iter_mut().zip(centers) {
                let gap = simd.wide_sub([x; WIDE], centers);
                *sum = simd.wide_add(*sum, simd.wide_mul(gap, gap));
            }
        }
        let (least, lane) = least_lane(simd, &sums);
        (least, self.order[bucket * BUCKET + lane])
    }
}

/// Orders `members` into buckets, halving them again and again across their widest column.
fn split(matrix: ArrayView2<f64>, members: &mut [u32], ranges: &mut [[f64; 2]]) {
    if members.len() <= BUCKET {
        return members.sort_unstable();
    }
    ranges.fill([f64::INFINITY, f64::NEG_INFINITY]);
    for &center in &*members {
        for ([low, high], &x) in ranges.iter_mut().zip(matrix.row(center as usize)) {
            (*low, *high) = (low.min(x), high.max(x));
        }
    }
    let widths = ranges.iter().map(|[low, high]| high - low).enumerate();
    let column = matrix.column(widths.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0));
    let cut = members.len().div_ceil(BUCKET) / 2 * BUCKET;
    members.select_nth_unstable_by(cut, |&a, &b| column[a as usize].total_cmp(&column[b as usize]));
    let (first, second) = members.split_at_mut(cut);
    split(matrix, first, ranges);
    split(matrix, second, ranges);
}

#[inline(always)]
fn box_distances<S: WideSimd>(simd: S, row: &[f64], boxes: &[[Column; 2]]) -> Column {
    count_f64_distances(BUCKET);
    let mut sums = [[0.0; WIDE]; VECTORS];
    for (&x, [lows, highs]) in row.iter().zip(boxes) {
        for (vector, sum) in sums.iter_mut().enumerate() {
            let (above, below) =
                (simd.wide_sub([x; WIDE], lows[vector]), simd.wide_sub(highs[vector], [x; WIDE]));
            let gap = simd.wide_min(simd.wide_min(above, below), [0.0; WIDE]);
            *sum = simd.wide_add(*sum, simd.wide_mul(gap, gap));
        }
    }
    sums
}

/// The least value, and the first lane that has it.
#[inline(always)]
fn least_lane<S: WideSimd>(simd: S, values: &Column) -> (f64, usize) {
    let [a, b, c, d] = *values;
    let mut least = f64::INFINITY;
    for value in simd.wide_min(simd.wide_min(a, b), simd.wide_min(c, d)) {
        least = if value < least { value } else { least };
    }
    (least, lanes_at_most(simd, values, least).trailing_zeros() as usize)
}

#[inline(always)]
fn lanes_at_most<S: WideSimd>(simd: S, values: &Column, limit: f64) -> u32 {
    let mut bits = 0;
    for (vector, &values) in values.iter().enumerate() {
        bits |= u32::from(simd.wide_at_most(values, [limit; WIDE])) << (vector * WIDE);
    }
    bits
}

fn filled_matrix<T: Clone>(value: T, shape: (usize, usize)) -> Result<Array2<T>> {
    let cells = memory::filled(value, shape.0 * shape.1)?;
    Ok(Array2::from_shape_vec(shape, cells).expect("the cells fill the shape"))
}

#[inline(always)]
fn row_of<T>(matrix: &Array2<T>, index: usize) -> &[T] {
    matrix.row(index).to_slice().expect("the matrix is in row-major order")
}
