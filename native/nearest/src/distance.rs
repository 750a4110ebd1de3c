//! The f64 expressions that decide which center is nearest.
//!
//! Rounding settles near-ties, so [`Distance::between`] performs MLlib's operations in MLlib's
//! order. Rust never fuses or reorders them, which also makes them the same on every CPU.

use std::hint::select_unpredictable;

use firesteel_blocks::{Row, Rows, Values};
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Element, Isa, WIDE, Wide, WideSimd, prefetch, with_simd};
use serde::{Deserialize, Serialize};

use crate::centers::Centers;
use crate::error::Result;
use crate::point::Point;

/// MLlib trusts a sparse row's distance by norms up to this relative error.
pub(crate) const BY_NORMS_PRECISION: f64 = 1e-6;

/// Below this norm, squares underflow enough that a row divided by it need not be a unit vector.
pub const SMALLEST_SOUND_NORM: f64 = 1e-140;

/// Below this cosine distance so many digits cancel that the order of the sum shows in the cost.
const CANCELLING_COSINE: f64 = 1e-4;

/// This many binary searches run side by side, so that their cache misses overlap.
const SEARCHES: usize = 6;

/// MLlib's `distanceMeasure`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distance {
    /// The squared Euclidean distance.
    Euclidean,
    /// One minus the cosine. The rows must have been loaded with their directions.
    Cosine,
}

impl Distance {
    /// The distance as MLlib computes it. A row's label is the first center that minimises this.
    pub fn between(self, point: Point, center: Point) -> f64 {
        self.between_with_dot(point, center, || dot(point.row, center.row))
    }

    /// Computes [`Distance::between`] for a caller that may know the dot product already.
    #[inline(always)]
    pub(crate) fn between_with_dot(
        self,
        point: Point,
        center: Point,
        dot: impl Fn() -> f64,
    ) -> f64 {
        match self {
            Self::Cosine => 1.0 - dot() / center.norm / point.norm,
            Self::Euclidean if point.arrived_sparse || center.arrived_sparse => {
                by_norms(point, center, dot())
            }
            Self::Euclidean => squared_distance(point.row, center.row),
        }
    }

    /// Computes the distance that goes into costs. It may sum in another order than MLlib's, but
    /// always in the same. A coded row must be decoded first, to be summed as the others are.
    #[inline(always)]
    pub fn cost<S: WideSimd>(self, simd: S, point: Point, center: Point) -> f64 {
        let norms = [center.norm, point.norm];
        match (point.row, center.row) {
            _ if point.arrived_sparse || center.arrived_sparse => self.between(point, center),
            (Row::F64(x), Row::F64(c)) => self.dense_cost(simd, x, c, || norms),
            (Row::F32(x), Row::F64(c)) => self.dense_cost(simd, x, c, || norms),
            _ => self.between(point, center),
        }
    }

    /// Computes [`Distance::cost`] between each row from `first` on and the center of its label.
    pub fn costs(
        self,
        isa: Isa,
        rows: &Rows,
        first: usize,
        labels: &[u32],
        centers: &Centers,
    ) -> Result<Vec<f64>> {
        let (mut costs, mut decoded) = (memory::zeroed(labels.len())?, Vec::new());
        let centers = &centers.rows();
        // The first case computes the same as the second, but looks at the storage once for all
        // rows.
        match (self, rows.dense_values(), centers.dense_values()) {
            (Self::Euclidean, Some(values), Some(Values::F64(table)))
                if !rows.has_sparse_arrivals() && !centers.has_sparse_arrivals() =>
            {
                let columns = table.len() / centers.count();
                match values {
                    Values::F64(x) => squared_distances(
                        isa,
                        &x[first * columns..],
                        table,
                        columns,
                        labels,
                        &mut costs,
                    ),
                    Values::F32(x) => squared_distances(
                        isa,
                        &x[first * columns..],
                        table,
                        columns,
                        labels,
                        &mut costs,
                    ),
                }
            }
            _ => with_simd!(isa, |simd| {
                for ((cost, &label), index) in costs.iter_mut().zip(labels).zip(first..) {
                    let point = Point::of(rows, index).decoded(&mut decoded)?;
                    *cost = self.cost(simd, point, Point::of(centers, label as usize));
                }
                Result::<()>::Ok(())
            })?,
        }
        Ok(costs)
    }

    /// How far [`Distance::cost`] can lie from [`Distance::between`] near `cost`.
    #[inline]
    pub fn cost_error(self, cost: f64, columns: usize) -> f64 {
        let size = if self == Self::Cosine { 4.0 } else { cost };
        (columns + 4) as f64 * f64::EPSILON * size
    }

    /// What a row is multiplied by before it is added to its cluster's sum.
    #[inline(always)]
    pub fn factor(self, rows: &Rows, index: usize) -> f64 {
        match self {
            Self::Euclidean => rows.weight(index),
            Self::Cosine => rows.weight(index) / Point::of(rows, index).norm,
        }
    }

    #[inline(always)]
    fn dense_cost<S: WideSimd, T: Element>(
        self,
        simd: S,
        x: &[T],
        c: &[f64],
        norms: impl Fn() -> [f64; 2],
    ) -> f64 {
        let ((x_whole, x_rest), (c_whole, c_rest)) = (x.as_chunks::<WIDE>(), c.as_chunks::<WIDE>());
        let mut lanes = self.summands(simd, T::widen(simd, x_rest), simd.widen_f64(c_rest));
        for (x, &c) in x_whole.iter().zip(c_whole) {
            lanes = simd.wide_add(lanes, self.summands(simd, T::widen(simd, x), c));
        }
        let (center, [a, b, c, d, e, f, g, h]) = (c, lanes);
        let sum = ((a + b) + (c + d)) + ((e + f) + (g + h));
        match self {
            Self::Euclidean => sum,
            Self::Cosine => {
                let cost = |dot: f64| 1.0 - dot / norms()[0] / norms()[1];
                let in_order = || x.iter().zip(center).fold(0.0, |sum, (&x, c)| sum + x.into() * c);
                if cost(sum) < CANCELLING_COSINE { cost(in_order()) } else { cost(sum) }
            }
        }
    }

    #[inline(always)]
    fn summands<S: WideSimd>(self, simd: S, x: Wide, c: Wide) -> Wide {
        match self {
            Self::Euclidean => simd.wide_mul(simd.wide_sub(x, c), simd.wide_sub(x, c)),
            Self::Cosine => simd.wide_mul(x, c),
        }
    }
}

/// Measures each of the dense `rows` against the row of `table` that its label names.
fn squared_distances<T: Element>(
    isa: Isa,
    rows: &[T],
    table: &[f64],
    columns: usize,
    labels: &[u32],
    costs: &mut [f64],
) {
    let each_row = costs.iter_mut().zip(labels).zip(rows.chunks_exact(columns));
    with_simd!(isa, |simd| for ((cost, &label), x) in each_row {
        // Narrow rows take so many instructions per cache line that the CPU would fetch them too
        // late.
        let later = x.as_ptr().cast::<u8>().wrapping_add(2048);
        prefetch(later);
        prefetch(later.wrapping_add(size_of_val(x) / 2));
        let center = &table[label as usize * columns..][..columns];
        *cost = Distance::Euclidean.dense_cost(simd, x, center, || [f64::NAN; 2]);
    });
}

/// Computes ‖x‖² + ‖c‖² − 2 x·c, unless MLlib's estimate of its error is too large.
#[inline(always)]
fn by_norms(point: Point, center: Point, dot: f64) -> f64 {
    const EPSILON: f64 = f64::EPSILON;
    let norm = point.measured_norm();
    let (squares, gap) = (center.norm * center.norm + norm * norm, center.norm - norm);
    let distance = squares - 2.0 * dot;
    if 2.0 * EPSILON * squares / (gap * gap + EPSILON) < BY_NORMS_PRECISION {
        return distance;
    }
    let distance = distance.max(0.0);
    if EPSILON * (squares + 2.0 * dot.abs()) / (distance + EPSILON) > BY_NORMS_PRECISION {
        squared_distance(point.row, center.row)
    } else {
        distance
    }
}

/// Sums its terms in column order, as MLlib does.
pub fn squared_distance(a: Row, b: Row) -> f64 {
    let mut sum = 0.0;
    for_each_pair(a, b, |x, y| sum += (x - y) * (x - y));
    sum
}

/// Sums its terms in column order, as MLlib does.
pub fn dot(a: Row, b: Row) -> f64 {
    let mut sum = 0.0;
    match (a, b) {
        (_, Row::F64(dense)) => a.for_each(|column, x| sum += x * dense[column]),
        (Row::Sparse(few, x), Row::Sparse(many, values))
            if 8 * few.len() < many.len() || (few.len() <= 8 * SEARCHES && !many.is_empty()) =>
        {
            for (few, x) in few.chunks(SEARCHES).zip(x.chunks(SEARCHES)) {
                for ((column, x), at) in few.iter().zip(x).zip(places_of(few, many)) {
                    sum += x * (values[at] * f64::from(u8::from(many[at] == *column)));
                }
            }
        }
        _ => for_each_pair(a, b, |x, y| sum += x * y),
    }
    sum
}

/// Finds where each of `few` would be among the increasing `many`. The searches keep in step, so
/// that they wait for memory together.
#[inline(always)]
fn places_of(few: &[u32], many: &[u32]) -> [usize; SEARCHES] {
    let wanted: [_; SEARCHES] = std::array::from_fn(|search| few[search.min(few.len() - 1)]);
    let (mut places, mut left) = ([0; SEARCHES], many.len());
    while left > 1 {
        let half = left / 2;
        for (place, column) in places.iter_mut().zip(wanted) {
            *place = select_unpredictable(many[*place + half] <= column, *place + half, *place);
        }
        left -= half;
    }
    places
}

/// Visits, in order, both values of each column that either row stores.
#[inline(always)]
pub fn for_each_pair(a: Row, b: Row, mut visit: impl FnMut(f64, f64)) {
    if let (Row::F64(_) | Row::F32(_) | Row::Coded(..), Row::F64(dense)) = (a, b) {
        return a.for_each(|column, x| visit(x, dense[column]));
    }
    if let (Row::Sparse(a_columns, a), Row::Sparse(b_columns, b)) = (a, b) {
        let (mut i, mut j) = (0, 0);
        while i < a_columns.len() && j < b_columns.len() {
            let (in_a, in_b) = (a_columns[i] <= b_columns[j], b_columns[j] <= a_columns[i]);
            if in_a && in_b {
                visit(a[i], b[j]);
                (i, j) = (i + 1, j + 1);
            } else if in_a {
                visit(a[i], 0.0);
                i += 1;
            } else {
                visit(0.0, b[j]);
                j += 1;
            }
        }
        a[i..].iter().for_each(|&x| visit(x, 0.0));
        return b[j..].iter().for_each(|&y| visit(0.0, y));
    }
    let mut next = 0;
    a.for_each(|column, x| {
        let mut other = 0.0;
        while let Some((at, y)) = b.entry(next).filter(|&(at, _)| at <= column) {
            next += 1;
            if at == column { other = y } else { visit(0.0, y) }
        }
        visit(x, other);
    });
    (next..).map_while(|position| b.entry(position)).for_each(|(_, y)| visit(0.0, y));
}
