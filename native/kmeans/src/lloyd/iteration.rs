//! The plan's side of an iteration.

use std::sync::Arc;

use firesteel_clusters::{List, Shape, Totals};
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Cancel};
use serde::{Deserialize, Serialize};

use super::header::{HEADER, MOVED, SENT_CHANGES, WITHOUT_LABELS, WITHOUT_ROOM};
use super::update;
use crate::Centers;
use crate::error::Result;
use crate::shape::require_directions;

/// What one iteration did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Iteration {
    /// The cost against the centers that it started from. It is measured in the first and the last.
    /// The others follow from the clusters' sums, to about 1e-15 of the rows' total variation.
    pub cost: f64,
    /// Counts the rows that changed cluster, which in the first iteration is all of them. It is
    /// unknown if the memory budget had no room for the rows' labels.
    pub moved_rows: Option<u64>,
}

/// Iterations under way.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lloyd {
    pub centers: Arc<Centers>,
    /// One fixed point amid the rows, against which costs are estimated.
    origin: Centers,
    /// The part of the cost that no center changes; known after the first iteration.
    fixed_cost: Option<f64>,
    /// The sparse sums of the iteration before. While they are kept, workers send only the
    /// changes from rows that moved. They are not saved, since they would be most of the plan.
    #[serde(skip)]
    lists: Vec<List>,
}

impl Lloyd {
    pub(crate) fn new(shape: &Shape, centers: Arc<Centers>) -> Result<Self> {
        require_directions(shape, &centers)?;
        Ok(Self { origin: centers.select([0])?, centers, fixed_cost: None, lists: Vec::new() })
    }

    /// Makes a round that is needed only for the clusters' sums, and so measures no cost.
    pub(crate) fn for_sums(shape: &Shape, centers: Arc<Centers>) -> Result<Self> {
        Ok(Self { fixed_cost: Some(0.0), ..Self::new(shape, centers)? })
    }

    pub(crate) fn totals<'a>(&mut self, shape: &'a Shape, total: &'a Answer) -> Result<Totals<'a>> {
        let tables = total.sums.get(HEADER..).ok_or(BadAnswer)?;
        let earlier = std::mem::take(&mut self.lists);
        Ok(Totals::read(shape, self.centers.len(), tables, &total.records, earlier)?)
    }

    pub(crate) fn is_consistent(&self, shape: &Shape, previous: Option<&Centers>) -> bool {
        shape.allows_step(previous, &self.centers) && shape.allows_step(None, &self.origin)
    }

    pub(super) fn wants_changes(&self) -> bool {
        !self.lists.is_empty()
    }

    pub(crate) fn needs_cost(&self) -> bool {
        self.fixed_cost.is_none()
    }

    /// Moves the centers. Returns the iteration and whether it converged, or `None` if the round
    /// must be repeated.
    pub(crate) fn advance(
        &mut self,
        shape: &Shape,
        tolerance: f64,
        total: &Answer,
        cancel: &Cancel,
    ) -> Result<Option<(Iteration, bool)>> {
        let header = total.sums.get(..HEADER).ok_or(BadAnswer)?;
        let all_have_labels = header[WITHOUT_LABELS] == 0;
        if header[SENT_CHANGES] == 0 {
            self.lists.clear();
        } else if !self.wants_changes() {
            return Err(BadAnswer.into());
        } else if !all_have_labels {
            // Some workers sent changes, and others whole sums, which cannot be added up.
            self.lists.clear();
            return Ok(None);
        }
        let totals = self.totals(shape, total)?;
        let is_known = all_have_labels || self.needs_cost();
        let moved_rows = is_known.then_some(header[MOVED] as u64);
        let moved = update::move_centers(
            shape,
            &self.centers,
            self.origin.point(0),
            &totals,
            tolerance,
            cancel,
        )?;
        if !shape.allows_norms(&moved.centers) {
            return Err(BadAnswer.into());
        }
        let cost = match self.fixed_cost {
            Some(fixed) => (fixed + moved.varying_cost).max(0.0),
            None => ExactSumFormat::ANY.value(header),
        };
        self.fixed_cost.get_or_insert(cost - moved.varying_cost);
        self.centers = Arc::new(moved.centers);
        if all_have_labels && header[WITHOUT_ROOM] == 0 {
            self.lists = totals.lists;
        }
        Ok(Some((Iteration { cost, moved_rows }, moved.converged)))
    }
}
