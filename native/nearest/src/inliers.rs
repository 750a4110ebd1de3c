//! Tells ordinary rows from outliers, such as those with a fill value of 3.4e38 in a column.
//!
//! One f32 scale cannot serve both: with room for the outliers, the other rows' squares underflow.

use firesteel_blocks::Row;
use firesteel_numerics::memory;
use ndarray::{ArrayView1, s};

use crate::centers::Centers;
use crate::distance::Distance;
use crate::error::Result;
use crate::space::{Space, suits_the_screen};

/// An inlier is within this many typical gaps between centers of the origin. Further out, f32 could
/// not resolve such a gap.
const GAPS_PER_RADIUS: f64 = (1 << 24) as f64;
/// A center this many radii away is *remote*: in up to 2¹⁷ columns it is over twice as far from an
/// inlier as any center among the inliers.
const RADII_TO_REMOTE: f64 = (1 << 11) as f64;
/// Squares of less could underflow in f64, and let a remote center tie with a near one.
const SMALLEST_RADIUS: f64 = 1e-100;
/// The typical gap is measured from a sample of this many centers.
const PROBES: usize = 32;
/// Each of those is compared with a sample of this many others.
const NEIGHBORS: usize = 128;

/// A cube that holds the ordinary rows.
pub(crate) struct Inliers {
    origin: Vec<f64>,
    /// Half of the cube's side.
    radius: f64,
}

impl Inliers {
    /// Finds the cube, or returns `None` if one scale serves all rows of `space`.
    pub(crate) fn find(space: Space, centers: &Centers) -> Result<Option<Self>> {
        if space.distance == Distance::Cosine || !suits_the_screen(centers) {
            return Ok(None);
        }
        // A cube of this radius would hold every row.
        let widest = 2.0 * space.largest;
        let found = match space.has_sparse_rows {
            true => Self::around_zero(centers)?,
            false => Self::around_close_centers(centers, widest / GAPS_PER_RADIUS)?,
        };
        Ok(found.filter(|inliers| inliers.radius < widest))
    }

    fn new(origin: Vec<f64>, gap: f64) -> Self {
        Self { origin, radius: (gap * GAPS_PER_RADIUS).max(SMALLEST_RADIUS) }
    }

    /// MLlib measures a sparse row by norms, so its errors grow with the distance from zero.
    fn around_zero(centers: &Centers) -> Result<Option<Self>> {
        let mut norms =
            memory::collect(centers.norms().iter().copied().filter(|&norm| norm > 0.0))?;
        if norms.is_empty() {
            return Ok(None);
        }
        let quartile = norms.len() / 4;
        let typical = *norms.select_nth_unstable_by(quartile, f64::total_cmp).1;
        Ok(Some(Self::new(memory::zeroed(centers.columns())?, typical)))
    }

    /// Finds the cube with the most centers, if a quarter of them have a neighbor nearer than
    /// `close`.
    fn around_close_centers(centers: &Centers, close: f64) -> Result<Option<Self>> {
        let matrix = centers.as_matrix().expect("screened centers are dense");
        let sample = |most: usize| matrix.slice(s![..;matrix.nrows().div_ceil(most), ..]);
        let (probes, neighbors) = (sample(PROBES), sample(NEIGHBORS));
        // On ordinary data the first column already shows that two centers are not close.
        let gap = |a: ArrayView1<f64>, b: ArrayView1<f64>, limit: f64| {
            let mut gaps = a.iter().zip(b).map(|(a, b)| (a - b).abs());
            gaps.try_fold(0.0, |most: f64, gap| (gap < limit).then_some(most.max(gap)))
        };
        let least_gap = |probe| {
            let gaps = neighbors.outer_iter().filter_map(|other| gap(probe, other, close));
            gaps.filter(|&gap| gap > 0.0).reduce(f64::min)
        };
        let mut gaps: Vec<_> = probes.outer_iter().filter_map(least_gap).collect();
        if 4 * gaps.len() < probes.nrows() {
            return Ok(None);
        }
        gaps.sort_unstable_by(f64::total_cmp);
        let mut inliers = Self::new(Vec::new(), gaps[(gaps.len() - 1) / 2]);
        let centers_around = |&probe: &ArrayView1<f64>| {
            neighbors.outer_iter().filter_map(|other| gap(probe, other, inliers.radius)).count()
        };
        let origin = probes.outer_iter().max_by_key(centers_around).expect("there is a center");
        inliers.origin = memory::collect(origin.iter().copied())?;
        Ok(Some(inliers))
    }

    pub(crate) fn contains(&self, row: Row) -> bool {
        self.is_within(row, self.radius)
    }

    /// Whether every row with no magnitude above `largest` is an inlier.
    pub(crate) fn contains_all_up_to(&self, largest: f64) -> bool {
        self.origin.iter().all(|origin| origin.abs() + largest <= self.radius)
    }

    /// Whether `center` is no inlier's nearest, provided that some center lies among the inliers.
    pub(crate) fn is_remote(&self, center: Row) -> bool {
        !self.is_within(center, self.remote_radius())
    }

    /// How far from the origin a center can be, in any column, without being remote.
    pub(crate) fn remote_radius(&self) -> f64 {
        self.radius * RADII_TO_REMOTE
    }

    /// Returns `value` if an inlier can have it in `column`, and otherwise the origin's value
    /// there.
    pub(crate) fn pull_inside(&self, column: usize, value: f64) -> f64 {
        if (value - self.origin[column]).abs() <= self.radius { value } else { self.origin[column] }
    }

    /// The columns that a sparse row leaves out need no look, since its origin is zero.
    fn is_within(&self, row: Row, radius: f64) -> bool {
        let mut is_within = true;
        row.for_each(|column, x| is_within &= (x - self.origin[column]).abs() <= radius);
        is_within
    }
}
