//! The sparse search: a row's entries look up the centres that share their columns.
//!
//! Each centre's dot product gathers in f64 and in column order, so it is MLlib's to the bit, and
//! the many exact ties of sparse data cost no second pass.

use std::ops::Range;

use firesteel_blocks::Rows;

use super::Space;
use crate::distance::Point;
use crate::error::{Result, zeroed};
use crate::simd::with_simd;
use crate::{Centres, Distance, Isa};

/// A column that one centre in this many uses is stored in full, and added by vectors.
const FULL_FROM: usize = 6;
const WIDTH: usize = 8;

/// Centres, transposed.
pub(crate) struct Index<'a> {
    isa: Isa,
    distance: Distance,
    centres: &'a Centres,
    /// Per column, where its entries start. A full column has one for each of `slope`.
    starts: Vec<usize>,
    owners: Vec<u32>,
    values: Vec<f64>,
    /// `offset + slope * dot` orders the centres as their distances do, up to rounding.
    offset: Vec<[f64; WIDTH]>,
    slope: Vec<[f64; WIDTH]>,
    largest_squared_norm: f64,
}

impl<'a> Index<'a> {
    pub(super) fn new(space: Space, centres: &'a Centres, isa: Isa) -> Result<Self> {
        let full = centres.len().next_multiple_of(WIDTH);
        let mut filled = zeroed::<u32>(space.columns)?;
        (0..centres.len())
            .for_each(|centre| centres.row(centre).for_each(|column, _| filled[column] += 1));
        let mut starts = zeroed::<usize>(space.columns + 1)?;
        for (column, count) in filled.iter_mut().enumerate() {
            let count = std::mem::take(count) as usize;
            starts[column + 1] =
                starts[column] + if count * FULL_FROM >= full { full } else { count };
        }
        let (mut owners, mut values) =
            (zeroed(starts[space.columns])?, zeroed(starts[space.columns])?);
        for centre in 0..centres.len() {
            centres.row(centre).for_each(|column, value| {
                if starts[column + 1] - starts[column] == full {
                    values[starts[column] + centre] = value;
                } else {
                    let at = starts[column] + filled[column] as usize;
                    (owners[at], values[at]) = (centre as u32, value);
                    filled[column] += 1;
                }
            });
        }

        let mut offset = vec![[f64::INFINITY; WIDTH]; full / WIDTH];
        let mut slope = vec![[0.0; WIDTH]; full / WIDTH];
        for (centre, norm) in centres.norms().iter().enumerate() {
            (offset.as_flattened_mut()[centre], slope.as_flattened_mut()[centre]) =
                match space.distance {
                    Distance::Euclidean => (norm * norm, -2.0),
                    Distance::Cosine => (0.0, -1.0 / norm),
                };
        }
        let largest_squared_norm =
            centres.norms().iter().fold(0.0, |most, norm| f64::max(most, norm * norm));
        let distance = space.distance;
        Ok(Self {
            isa,
            distance,
            centres,
            starts,
            owners,
            values,
            offset,
            slope,
            largest_squared_norm,
        })
    }

    pub(super) fn centre_count(&self) -> usize {
        self.centres.len()
    }

    pub(super) fn label(&self, rows: &Rows, span: Range<usize>, labels: &mut [u32]) {
        let mut dots = vec![[0.0; WIDTH]; self.slope.len()];
        with_simd!(self.isa, |_simd| for (index, label) in span.zip(labels) {
            let point = Point::of(rows, index);
            self.gather_dots(point, &mut dots);
            *label = self.nearest(point, &dots);
        });
    }

    #[inline(always)]
    fn gather_dots(&self, point: Point, dots: &mut [[f64; WIDTH]]) {
        dots.fill([0.0; WIDTH]);
        let mut position = 0;
        while let Some((column, x)) = point.row.entry(position) {
            position += 1;
            let span = self.starts[column]..self.starts[column + 1];
            let values = &self.values[span.clone()];
            if values.len() == dots.len() * WIDTH {
                for (dots, values) in dots.iter_mut().zip(values.as_chunks::<WIDTH>().0) {
                    let mut sums = *dots;
                    sums.iter_mut().zip(*values).for_each(|(sum, value)| *sum += x * value);
                    *dots = sums;
                }
            } else {
                for (&owner, value) in self.owners[span].iter().zip(values) {
                    dots.as_flattened_mut()[owner as usize] += x * value;
                }
            }
        }
    }

    #[inline(always)]
    fn nearest(&self, point: Point, dots: &[[f64; WIDTH]]) -> u32 {
        let mut least = [f64::INFINITY; WIDTH];
        for chunk in 0..dots.len() {
            for (least, score) in least.iter_mut().zip(self.scores(dots, chunk)) {
                *least = if score < *least { score } else { *least };
            }
        }
        let threshold = least.into_iter().fold(f64::INFINITY, f64::min) + self.tolerance(point);
        let mut nearest = (f64::INFINITY, 0);
        for chunk in 0..dots.len() {
            let scores = self.scores(dots, chunk);
            if !scores.iter().fold(false, |any, &score| any | (score <= threshold)) {
                continue;
            }
            for lane in (0..WIDTH).filter(|&lane| scores[lane] <= threshold) {
                let centre = chunk * WIDTH + lane;
                let distance =
                    self.distance
                        .decisive_given(point, self.centres.point(centre), || dots[chunk][lane]);
                if distance < nearest.0 {
                    nearest = (distance, centre as u32);
                }
            }
        }
        nearest.1
    }

    #[inline(always)]
    fn scores(&self, dots: &[[f64; WIDTH]], chunk: usize) -> [f64; WIDTH] {
        let (mut scores, slope, dots) = (self.offset[chunk], self.slope[chunk], dots[chunk]);
        (0..WIDTH).for_each(|lane| scores[lane] += slope[lane] * dots[lane]);
        scores
    }

    /// How far above the least score the decisive distance may still find its winner.
    #[inline(always)]
    fn tolerance(&self, point: Point) -> f64 {
        match self.distance {
            Distance::Cosine => 64.0 * f64::EPSILON * point.norm,
            Distance::Euclidean => {
                let norm = if point.norm.is_nan() { point.row.norm() } else { point.norm };
                let size = norm * norm + self.largest_squared_norm + f64::MIN_POSITIVE;
                8.0 * (self.centres.columns() + 8) as f64 * f64::EPSILON * size
            }
        }
    }
}
