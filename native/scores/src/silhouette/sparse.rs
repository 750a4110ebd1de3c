//! Squared distances to sparse means: by norms, unless too many digits would cancel.

use firesteel_blocks::Row;
use firesteel_nearest::{Distance, InvertedIndex, Point, Space, for_each_pair};
use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Cancel, Error};
use firesteel_scan::Span;

use super::clusters::{Clusters, Separation, scale};
use crate::indices::CANCELLING;

/// A difference of two [`DoubleDouble`]s below this share of them has lost too many digits.
const CANCELLING_TWICE: f64 = 1e-20;

pub(super) struct SparseMeans<'a> {
    distance: Distance,
    clusters: &'a Clusters,
    index: InvertedIndex<'a>,
    /// Holds the sum of the squares of each mean's entries.
    squares: Vec<DoubleDouble>,
}

impl<'a> SparseMeans<'a> {
    pub(super) fn new(
        space: Space,
        clusters: &'a Clusters,
        isa: Isa,
        cancel: &'a Cancel,
    ) -> Result<Self, Error> {
        let index = InvertedIndex::new(space, &clusters.means, isa, cancel)?;
        let squares = memory::collect((0..clusters.means.len()).map(|cluster| {
            let mut sum = DoubleDouble::default();
            clusters.means.row(cluster).for_each(|_, value| sum.add(value * value));
            sum
        }))?;
        Ok(Self { distance: space.distance, clusters, index, squares })
    }

    /// Measures every row against every mean.
    pub(super) fn separations(
        &self,
        span: &Span,
        labels: &[u32],
    ) -> Result<Vec<Separation>, Error> {
        let Clusters { means, spreads, .. } = self.clusters;
        let rounding = (means.columns() + 8) as f64 * f64::EPSILON;
        let mut separations = memory::with_capacity(labels.len())?;
        self.index.for_each_dots(&span.rows, span.range.clone(), |index, dots| {
            let (point, scale) =
                (Point::of(&span.rows, index), scale(self.distance, &span.rows, index));
            let (norm, label) = (scale * point.measured_norm(), labels[separations.len()] as usize);
            let mut separation = Separation { own: 0.0, other: f64::INFINITY };
            for (cluster, (mean_norm, spread)) in means.norms().iter().zip(spreads).enumerate() {
                let squares = norm * norm + mean_norm * mean_norm;
                let mut distance = squares - 2.0 * scale * dots[cluster] + spread;
                let matters = cluster == label || distance - rounding * squares < separation.other;
                if distance < CANCELLING * squares && matters {
                    distance = self.by_differences(point.row, scale, cluster);
                }
                match cluster == label {
                    true => separation.own = distance,
                    false => separation.other = separation.other.min(distance),
                }
            }
            separations.push(separation);
            Ok(())
        })?;
        Ok(separations)
    }

    /// The mean squared distance to a cluster's rows. A mean has far more entries than a row, so
    /// those that the row lacks are not visited, but taken from the sum of all.
    fn by_differences(&self, row: Row, scale: f64, cluster: usize) -> f64 {
        let (mean, spread) = (self.clusters.means.row(cluster), self.clusters.spreads[cluster]);
        if let (Row::Sparse(columns, values), Row::Sparse(at, entries)) = (row, mean) {
            let (mut sum, mut rest) = (spread, self.squares[cluster]);
            for (column, x) in columns.iter().zip(values) {
                let y = at.binary_search(column).map_or(0.0, |position| entries[position]);
                sum += (scale * x - y) * (scale * x - y);
                rest.add(-y * y);
            }
            let distance = sum + rest.value();
            if distance >= CANCELLING_TWICE * self.squares[cluster].value() {
                return distance;
            }
        }
        let mut sum = 0.0;
        for_each_pair(row, mean, |x, y| sum += (scale * x - y) * (scale * x - y));
        sum + spread
    }
}

/// A sum with its rounding errors, which together have about 32 digits.
#[derive(Clone, Copy, Default)]
struct DoubleDouble {
    high: f64,
    low: f64,
}

impl DoubleDouble {
    /// Adds `term` by Knuth's two-sum, which keeps the rounding error.
    fn add(&mut self, term: f64) {
        let sum = self.high + term;
        let taken = sum - self.high;
        self.low += (self.high - (sum - taken)) + (term - taken);
        self.high = sum;
    }

    fn value(self) -> f64 {
        self.high + self.low
    }
}
