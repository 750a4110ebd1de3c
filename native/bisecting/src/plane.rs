//! Decides between two siblings by the plane halfway between them, with one dot product. Where
//! rounding could matter, MLlib's own expressions decide.

use std::sync::Arc;

use firesteel_blocks::{Row, Rows};
use firesteel_nearest::{Distance, Point, SMALLEST_SOUND_NORM, Space, dot};
use firesteel_numerics::simd::{Element, WIDE, Wide, WideSimd};

use crate::error::Result;
use crate::tree::Center;

/// Wraps a row with the factor that gives it unit length under the cosine distance.
#[derive(Clone, Copy)]
pub(crate) struct ScaledRow<'a> {
    pub point: Point<'a>,
    scale: f64,
    columns: usize,
}

impl<'a> ScaledRow<'a> {
    /// A coded row is decoded into `decoded`, which must have room for it.
    #[inline(always)]
    pub(crate) fn of(
        distance: Distance,
        rows: &Rows<'a>,
        index: usize,
        decoded: &'a mut Vec<f64>,
    ) -> Self {
        let mut point = Point::of(rows, index);
        if let Row::Coded(..) = point.row {
            point.row = Row::F64(point.row.to_dense(rows.columns(), decoded));
        }
        let scale = match distance {
            Distance::Euclidean => 1.0,
            // No comparison with NaN holds, so nothing is proved about such a row.
            Distance::Cosine if point.norm < SMALLEST_SOUND_NORM => f64::NAN,
            Distance::Cosine => point.norm.recip(),
        };
        Self { point, scale, columns: rows.columns() }
    }

    /// Returns the square of the row's norm, as MLlib rounds it. So a cluster of one row costs
    /// exactly zero.
    #[inline(always)]
    pub(crate) fn squares(self) -> f64 {
        self.point.measured_norm().powi(2)
    }

    /// Returns an upper bound on the row's distance from `center`.
    #[inline(always)]
    pub(crate) fn radius<S: WideSimd>(self, simd: S, center: &Center) -> f64 {
        let square = Term::SquaredGap { scale: self.scale };
        let radius = match (self.point.row, center.row()) {
            (Row::F64(x), Row::F64(center)) => sum(simd, x, center, square).sqrt(),
            (Row::F32(x), Row::F64(center)) => sum(simd, x, center, square).sqrt(),
            _ => self.point.measured_norm() * self.scale + center.norm,
        };
        radius + roundoff(self.columns) * (radius + center.norm)
    }

    /// Returns the row's length after scaling, given [`ScaledRow::squares`].
    #[inline(always)]
    pub(crate) fn length(self, squares: f64) -> f64 {
        squares.sqrt() * self.scale
    }
}

pub(crate) struct Plane {
    distance: Distance,
    pub siblings: [Arc<Center>; 2],
    /// The normal has unit length, and points towards the right sibling.
    normal: Vec<f64>,
    offset: f64,
    pub error: ErrorBound,
}

/// Bounds how near to a plane a row must be for rounding to matter.
#[derive(Clone, Copy, Default)]
pub(crate) struct ErrorBound {
    roundoff: f64,
    /// Holds the longer sibling's length.
    reach: f64,
    /// Holds one over the distance between the siblings.
    closeness: f64,
}

impl ErrorBound {
    /// Returns how near to the plane a row of at most this `length` must be for rounding to matter.
    /// The first term bounds the error of a margin. The second bounds that of MLlib's two squared
    /// distances, which differ by the margin times twice the gap.
    #[inline(always)]
    pub(crate) fn at(self, length: f64) -> f64 {
        let extent = length + self.reach;
        self.roundoff * extent * (1.0 + extent * self.closeness)
    }
}

impl Plane {
    pub(crate) fn new(
        &Space { distance, columns, .. }: &Space,
        siblings: [Arc<Center>; 2],
    ) -> Result<Self> {
        let [left, right] = &siblings;
        let mut normal = right.to_dense(columns)?;
        left.row().for_each(|column, x| normal[column] -= x);
        let gap = total(&normal, &normal, |x, _| x * x).sqrt();
        // Squares that underflow would void the bounds.
        let closeness = if gap < SMALLEST_SOUND_NORM { f64::NAN } else { gap.recip() };
        normal.iter_mut().for_each(|x| *x *= closeness);
        let offset = (along(&normal, left) + along(&normal, right)) / 2.0;
        let reach = left.norm.max(right.norm);
        let error = ErrorBound { roundoff: roundoff(normal.len()), reach, closeness };
        Ok(Self { distance, siblings, normal, offset, error })
    }

    /// Returns whether a row of at most this `length` goes right, and a lower bound on its distance
    /// from the plane. Ties go left.
    #[inline(always)]
    pub(crate) fn side<S: WideSimd>(&self, simd: S, row: ScaledRow, length: f64) -> (bool, f64) {
        let product = match row.point.row {
            Row::F64(x) => sum(simd, x, &self.normal, Term::Product),
            Row::F32(x) => sum(simd, x, &self.normal, Term::Product),
            Row::Sparse(columns, x) => {
                columns.iter().zip(x).map(|(&column, x)| x * self.normal[column as usize]).sum()
            }
            coded => dot(coded, Row::F64(&self.normal)),
        };
        let margin = product * row.scale - self.offset;
        let clearance = margin.abs() - self.error.at(length);
        if clearance > 0.0 { (margin > 0.0, clearance) } else { (self.is_right(row.point), 0.0) }
    }

    /// Returns how far the plane has turned and shifted since it was `before`. The margin of a row
    /// at a distance r from `pivot` has changed by at most r × turn + shift.
    pub(crate) fn drift(&self, before: &Self, pivot: &Center) -> (f64, f64) {
        let turn = total(&self.normal, &before.normal, |a, b| (a - b) * (a - b)).sqrt();
        let [now, then] = [self, before].map(|it| along(&it.normal, pivot) - it.offset);
        let ErrorBound { roundoff, reach, .. } = self.error;
        let extent = pivot.norm + reach + before.error.reach;
        (turn + roundoff, (now - then).abs() + roundoff * extent)
    }

    #[cold]
    fn is_right(&self, point: Point) -> bool {
        let [left, right] =
            self.siblings.each_ref().map(|it| self.distance.between(point, it.point()));
        right < left
    }
}

/// Returns a generous bound on the relative error of a sum over so many columns.
#[inline(always)]
fn roundoff(columns: usize) -> f64 {
    4.0 * (columns + 8) as f64 * f64::EPSILON
}

/// Selects what [`sum`] adds up. A closure would not be compiled for the caller's instruction set.
#[derive(Clone, Copy)]
enum Term {
    Product,
    SquaredGap { scale: f64 },
}

impl Term {
    #[inline(always)]
    fn of<S: WideSimd, X: Element>(self, simd: S, x: &[X], y: &[f64]) -> Wide {
        let (x, y) = (X::widen(simd, x), simd.widen_f64(y));
        match self {
            Self::Product => simd.wide_mul(x, y),
            Self::SquaredGap { scale } => {
                let gap = simd.wide_sub(simd.wide_mul(x, [scale; WIDE]), y);
                simd.wide_mul(gap, gap)
            }
        }
    }
}

#[inline(always)]
fn sum<S: WideSimd, X: Element>(simd: S, x: &[X], y: &[f64], term: Term) -> f64 {
    let ((x_whole, x_rest), (y_whole, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
    let (mut even, mut odd) = ([0.0; WIDE], [0.0; WIDE]);
    for (x, y) in x_whole.iter().zip(y_whole) {
        even = simd.wide_add(even, term.of(simd, x, y));
        odd = simd.wide_add(odd, term.of(simd, &x[WIDE..], &y[WIDE..]));
    }
    for (x, y) in x_rest.chunks(WIDE).zip(y_rest.chunks(WIDE)) {
        even = simd.wide_add(even, term.of(simd, x, y));
    }
    let [a, b, c, d, e, f, g, h] = simd.wide_add(even, odd);
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// Sums `term` over the columns without vector instructions, for the few points that are not rows.
fn total(x: &[f64], y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; WIDE];
    let ((x_whole, x_rest), (y_whole, y_rest)) = (x.as_chunks::<WIDE>(), y.as_chunks::<WIDE>());
    for (x, y) in x_whole.iter().zip(y_whole) {
        (0..WIDE).for_each(|lane| lanes[lane] += term(x[lane], y[lane]));
    }
    x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y)).chain(lanes).sum()
}

fn along(normal: &[f64], center: &Center) -> f64 {
    let Row::Sparse(columns, values) = center.row() else {
        return total(center.stored_values(), normal, |x, y| x * y);
    };
    let term = |column: u32, x: f64| x * normal[column as usize];
    let ((columns, last_columns), (values, last)) =
        (columns.as_chunks::<4>(), values.as_chunks::<4>());
    let mut lanes = [0.0; 4];
    for (columns, values) in columns.iter().zip(values) {
        (0..4).for_each(|lane| lanes[lane] += term(columns[lane], values[lane]));
    }
    last_columns.iter().zip(last).map(|(&column, &x)| term(column, x)).chain(lanes).sum()
}
