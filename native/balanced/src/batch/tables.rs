//! Lays out the sums of a round.
//!
//! Each cluster has a *table* of sums. One that may be split has a second table, which gets a
//! random half of its rows.

use firesteel_clusters::Shape;
use firesteel_nearest::Distance;
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory;
use firesteel_rounds::Error;

/// Values may be rounded by this share of their typical deviation within a cluster.
const PRECISION: f64 = 1.0 / 65536.0;

/// Says where the sums of a round lie, and how integers hold them.
pub(super) struct Tables {
    /// This is the batch's shape, but its sums may take fewer integers.
    pub shape: Shape,
    /// The most that those sums move a value.
    pub resolution: f64,
    /// Holds the table of each half of each cluster. They are the same unless it may be split.
    pub of_halves: Vec<[u32; 2]>,
    /// If a cluster has a cost here, its second half is not random, but the rows that cost more.
    pub far_costs: Vec<Option<f64>>,
    pub count: usize,
    pub cost_format: ExactSumFormat,
}

impl Tables {
    /// Gives a second table to the `halved` ones of so many `clusters`, whose typical `variance`
    /// says how finely the rows must be added.
    pub fn new(
        shape: &Shape,
        clusters: usize,
        halved: &[usize],
        variance: f64,
    ) -> Result<Self, Error> {
        let mut of_halves = memory::collect((0..clusters as u32).map(|table| [table; 2]))?;
        (clusters as u32..).zip(halved).for_each(|(table, &at)| of_halves[at][1] = table);

        // Each term is rounded on its own, so the order of the terms still does not matter.
        let resolution = PRECISION * (variance / shape.space.columns as f64).sqrt();
        let weights = shape.input.weights;
        let largest =
            if shape.space.distance == Distance::Cosine { 2.0 } else { shape.space.largest };
        let smallest = weights.smallest * resolution / f64::from(f32::EPSILON);
        let value_format =
            ExactSumFormat::new(smallest, weights.largest * largest, true, shape.input.rows);
        let (shape, resolution) = match value_format.limbs < shape.value_format.limbs {
            true => (Shape { value_format, ..*shape }, resolution),
            false => (*shape, 0.0),
        };
        let (count, cost_format) = (clusters + halved.len(), cost_format(&shape, resolution));
        let far_costs = memory::filled(None, clusters)?;
        Ok(Self { shape, resolution, of_halves, far_costs, count, cost_format })
    }

    /// Before the tables, an answer has so many integers for each: its count of rows, and its cost.
    pub fn header_len(&self) -> usize {
        1 + self.cost_format.limbs
    }
}

/// Returns a format for the weighted costs of rows, down to those of rounding errors: of f64, or of
/// sums with this `resolution`.
pub(super) fn cost_format(shape: &Shape, resolution: f64) -> ExactSumFormat {
    let (values, weights) = (shape.input.values, shape.input.weights);
    let least_gap = resolution.max(f64::EPSILON * values.smallest);
    let widest_gap = 2.0 * shape.space.largest;
    let (least, most) = match shape.space.distance {
        Distance::Euclidean => {
            (least_gap * least_gap, shape.space.columns as f64 * widest_gap * widest_gap)
        }
        Distance::Cosine => (f64::EPSILON, 4.0),
    };
    ExactSumFormat::new(least * weights.smallest, most * weights.largest, true, shape.input.rows)
}
