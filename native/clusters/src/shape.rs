//! What the whole input looks like, and the choices that follow from it.

use firesteel_blocks::Magnitudes;
use firesteel_nearest::{Centers, Distance, Space};
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_rounds::Error;
use firesteel_scan::InputStats;
use serde::{Deserialize, Serialize};

/// The largest k.
pub const MAX_K: usize = 1 << 20;
/// The largest k × columns: a model of 2 GiB.
pub const MAX_CELLS: usize = 1 << 28;

/// The sparse search is the faster when fewer than one value in this many is given.
const SPARSE_BELOW: u64 = 12;

/// What the whole input looks like. It is the same on every worker, since it comes from the
/// statistics of all partitions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Facts", into = "Facts")]
pub struct Shape {
    /// The most clusters that there can be.
    pub k: usize,
    /// The statistics of all partitions together.
    pub input: InputStats,
    /// What a search needs to know.
    pub space: Space,
    /// Whether centers are kept sparse, and searched by an index of their columns.
    pub sparse: bool,
    /// Whether the clusters' sums travel as lists, in place of the full table.
    pub sparse_sums: bool,
    /// Says how integers hold a cluster's sum of one column.
    pub value_format: ExactSumFormat,
    /// Says how integers hold a cluster's weight.
    pub weight_format: ExactSumFormat,
    /// The most rows of a span. Costs are summed span by span, so it must not vary by machine.
    pub span_rows: usize,
}

/// What a [`Shape`] follows from. Only this is saved, so loading one repeats every check.
#[derive(Serialize, Deserialize)]
struct Facts {
    k: usize,
    distance: Distance,
    input: InputStats,
    /// The largest magnitude in the user's initial centers; it counts if the rows have no larger.
    largest_given: f64,
    /// Whether the sums of sparse rows are lists.
    prefers_lists: bool,
}

impl From<Shape> for Facts {
    fn from(Shape { k, input, space, sparse_sums, .. }: Shape) -> Self {
        Self {
            k,
            distance: space.distance,
            input,
            largest_given: space.largest,
            prefers_lists: sparse_sums,
        }
    }
}

impl TryFrom<Facts> for Shape {
    type Error = Error;

    fn try_from(
        Facts { k, distance, input, largest_given, prefers_lists }: Facts,
    ) -> Result<Self, Error> {
        let has_size = input.is_consistent() && input.rows > 0 && (1..=MAX_K).contains(&k);
        if !has_size || !(1..=MAX_CELLS).contains(&(k * input.columns)) {
            return Err(Error::BadPlan);
        }
        let InputStats { rows, columns, entries, values, weights, norms, .. } = input;
        let largest = values.largest.max(largest_given);
        let widest_cost =
            4.0 * columns as f64 * largest.max(1.0).powi(2) * weights.largest.max(1.0);
        if widest_cost * rows as f64 > 1e290 || weights.largest > 1e140 {
            return Err(Error::BadPlan);
        }

        // Rounding is monotonic, so these bound every rounded product.
        let value_format = match distance {
            Distance::Euclidean => ExactSumFormat::new(
                weights.smallest * values.smallest,
                weights.largest * values.largest,
                values.fit_f32 && weights == Magnitudes::ONE,
                rows,
            ),
            Distance::Cosine => {
                let smallest = weights.smallest / norms.largest * values.smallest;
                ExactSumFormat::new(smallest, 2.0 * weights.largest, false, rows)
            }
        };
        let sparse = u128::from(entries * SPARSE_BELOW) < u128::from(rows) * columns as u128
            && is_enabled("index");
        let width = if sparse { (entries / rows).max(1) as usize } else { columns };
        // Narrow rows are sorted by cluster within a span, which pays more in long spans. So their
        // spans grow with the input, as long as there are enough to keep all threads busy.
        let span_values =
            if width < 64 { (entries as usize / 128).clamp(1 << 16, 1 << 19) } else { 1 << 18 };
        Ok(Self {
            k,
            input,
            space: Space {
                distance,
                columns,
                largest,
                has_sparse_rows: input.has_sparse_rows,
                smallest_norm: norms.smallest,
            },
            sparse,
            sparse_sums: sparse && prefers_lists,
            value_format,
            weight_format: ExactSumFormat::new(
                weights.smallest,
                weights.largest,
                weights.fit_f32,
                rows,
            ),
            // A span's rows must stay in the cache, and take so little time that a cancellation is
            // seen soon.
            span_rows: (span_values / width).min((1 << 31) / (k * width)).clamp(16, 1 << 15),
        })
    }
}

impl Shape {
    /// `largest_given` is the largest magnitude in any centers that do not come from the rows.
    /// `None` unless the input has rows and columns, keeps to the limits, and cannot overflow.
    pub fn new(
        k: usize,
        distance: Distance,
        input: InputStats,
        largest_given: f64,
    ) -> Option<Self> {
        let prefers_lists =
            input.entries.saturating_mul(2) < k.saturating_mul(input.columns) as u64;
        Facts { k, distance, input, largest_given, prefers_lists }.try_into().ok()
    }

    /// Overrides whether sparse sums travel as lists. The sums of dense rows never do.
    pub fn preferring_lists(self, prefers_lists: bool) -> Self {
        Self { sparse_sums: self.sparse && prefers_lists, ..self }
    }

    /// How many rows are still in the cache for a second pass.
    pub fn cached_rows(&self) -> usize {
        if self.sparse { self.span_rows } else { ((1 << 15) / self.space.columns).max(192) }
    }

    /// The most values that k means of the rows can store.
    pub fn most_values(&self) -> u64 {
        let cells = (self.k * self.space.columns) as u64;
        if self.sparse { cells.min(self.input.entries) } else { cells }
    }

    /// The memory of centers that store so many values.
    pub fn bytes_of_values(&self, values: u64) -> u64 {
        values * if self.sparse { 12 } else { 8 }
    }

    /// The first of `centers` that has no length, if the distance needs one.
    pub fn first_without_direction(&self, centers: &Centers) -> Option<usize> {
        let first = centers.norms().iter().position(|&norm| norm == 0.0);
        first.filter(|_| self.space.distance == Distance::Cosine)
    }

    /// Whether the centers of a loaded plan can be searched, as can those that came before them.
    pub fn allows_step(&self, previous: Option<&Centers>, centers: &Centers) -> bool {
        (1..=self.k).contains(&centers.len())
            && previous.into_iter().chain([centers]).all(|it| {
                it.len() == centers.len()
                    && self.allows_points(it)
                    && self.first_without_direction(it).is_none()
            })
    }

    /// Whether the points of a loaded plan could be rows of this input, or means of them.
    pub fn allows_points(&self, points: &Centers) -> bool {
        let mut are_within = true;
        for (index, &norm) in points.norms().iter().enumerate() {
            // A search by the cosine divides a point by its norm, and relies on what that leaves.
            let is_divided = self.space.distance == Distance::Cosine && norm > 0.0;
            let limit = self.largest_mean().min(if is_divided { 8.0 * norm } else { f64::MAX });
            points.row(index).for_each(|_, value| are_within &= value.abs() <= limit);
        }
        (points.columns(), points.is_sparse()) == (self.space.columns, self.sparse)
            && are_within
            && self.allows_norms(points)
    }

    /// Checks only the norms, which is the part of [`Shape::allows_points`] that is quick enough
    /// for every round.
    pub fn allows_norms(&self, points: &Centers) -> bool {
        let limit = self.largest_mean() * (self.space.columns as f64).sqrt();
        points.norms().iter().all(|norm| (0.0..=limit).contains(norm))
    }

    /// Whether `counts` share out all rows among `centers`.
    pub fn counts_rows(&self, counts: &[i64], centers: &Centers) -> bool {
        let total = counts.iter().map(|&count| u128::from(count as u64)).sum::<u128>();
        counts.len() == centers.len() && total == self.input.rows.into()
    }

    /// Bounds the values of a mean, or of a unit vector. The factor leaves room for underflow,
    /// which can double them twice.
    fn largest_mean(&self) -> f64 {
        8.0 * self.space.largest.max(1.0)
    }
}
