use crate::Distance;

/// MLlib's params, and ours.
#[derive(Clone, Debug)]
pub struct Params {
    /// How many centers to look for.
    pub k: usize,
    /// The most iterations to run. With zero, the model has the initial centers.
    pub max_iterations: u32,
    /// The fit ends when no center moves further than this.
    pub tolerance: f64,
    /// How the distance between a row and a center is measured.
    pub distance: Distance,
    /// MLlib's `seed` param.
    pub seed: i64,
    /// Where the first centers come from.
    pub init: Init,
}

/// A way to choose the first centers.
#[derive(Clone, Debug)]
pub enum Init {
    /// MLlib's `random`.
    Random,
    /// MLlib's `k-means||`.
    Parallel {
        /// How many times candidates are drawn.
        steps: u32,
    },
    /// Coarse clusters first, and then centers within each. It is quick for large k.
    Hierarchical,
    /// The same method, for clusters of even size. Its centers are the model, so its own iterations
    /// are the only ones, and the cost and the sizes are estimates.
    Balanced {
        /// The sample usually has about this many rows for each center.
        rows_per_center: u32,
    },
    /// The fit starts from exactly these centers.
    Given(Vec<Vec<f64>>),
}
