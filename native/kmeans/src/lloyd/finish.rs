//! The round after the last iteration.

use std::sync::Arc;

use firesteel_clusters::Shape;
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory;
use firesteel_rounds::Answer;
use firesteel_rounds::Error::BadAnswer;
use serde::{Deserialize, Serialize};

use super::header::HEADER;
use crate::Centers;
use crate::error::Result;
use crate::shape::require_directions;

/// Measures the cost as MLlib reports it, and the sizes of the final clusters.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finish {
    /// The centers that the last iteration started from, if there was one. The cost is theirs.
    pub previous: Option<Arc<Centers>>,
    pub centers: Arc<Centers>,
}

impl Finish {
    pub(crate) fn new(
        shape: &Shape,
        previous: Option<Arc<Centers>>,
        centers: &Centers,
    ) -> Result<Self> {
        // A model measures its centers' norms, where training took a cosine center's to be one.
        let centers = Arc::new(centers.select(0..centers.len())?);
        require_directions(shape, &centers)?;
        Ok(Self { previous, centers })
    }

    pub(crate) fn is_consistent(&self, shape: &Shape) -> bool {
        shape.allows_step(self.previous.as_deref(), &self.centers)
    }

    /// Reads the cost and the sizes of k clusters from the merged answers.
    pub(crate) fn read(&self, shape: &Shape, total: &Answer) -> Result<(f64, Vec<u64>)> {
        let counts = total.sums.get(HEADER..).filter(|it| shape.counts_rows(it, &self.centers));
        let counts = counts.ok_or(BadAnswer)?;
        let mut sizes = memory::zeroed(shape.k)?;
        sizes[..counts.len()].copy_from_slice(bytemuck::cast_slice(counts));
        Ok((ExactSumFormat::ANY.value(&total.sums), sizes))
    }
}
