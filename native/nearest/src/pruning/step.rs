//! Follows each row's label from one set of centers to the next, with any strategy.

use std::ops::Range;

use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use super::strategy::{Assigner, Movement, SpanBounds, Strategy};
use crate::centers::Centers;
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::{Move, apply_labels, moves_between};
use crate::outliers::{OutlierSearch, Split};
use crate::search::refiner::Refiner;
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;

/// A pruning strategy, and what it keeps for a whole fit.
pub struct Pruning {
    pub(crate) domain: Domain,
    pub(crate) strategy: Box<dyn Strategy>,
}

/// What is known about the rows of a span.
pub struct SpanState {
    /// Each row's nearest center.
    pub labels: Vec<u32>,
    /// The strategy keeps these bounds for the inliers, if the span has any.
    bounds: Option<SpanBounds>,
    /// Lists the offsets of the outliers, which keep no bounds.
    outliers: Vec<u32>,
}

/// Brings spans from one set of centers to another. Once cancelled, labels may be wrong.
pub struct Step<'a> {
    centers: usize,
    assigner: Box<dyn Assigner + 'a>,
    outlier_search: OutlierSearch<'a>,
}

/// What a step did to a span.
pub struct Labeled<'a> {
    /// Each row's nearest center.
    pub labels: &'a [u32],
    /// Lists the rows that changed their label, unless the rows had no labels before.
    pub moves: Option<Vec<Move>>,
    /// How many distances were screened.
    pub distances: u64,
}

impl Pruning {
    /// Returns the memory that a [`SpanState`] takes for each row.
    pub fn bytes_per_row(&self, centers: &Centers) -> usize {
        4 + self.strategy.bytes_per_row(centers) + 4 * usize::from(self.domain.inliers.is_some())
    }

    /// Prepares the move from the `old` centers to the `new` ones. Each step must start where the
    /// one before ended, but a span may skip a step in which no center moves.
    pub fn step<'a>(
        &'a self,
        [old, new]: [&'a Centers; 2],
        isa: Isa,
        cancel: &'a Cancel,
    ) -> Result<Step<'a>> {
        let domain = &self.domain;
        let refiner = Refiner { isa, distance: domain.space.distance, centers: new, cancel };
        Ok(Step {
            centers: new.len(),
            assigner: self.strategy.prepare(Movement { domain, old, new, refiner })?,
            outlier_search: OutlierSearch::new(domain, refiner),
        })
    }
}

impl SpanState {
    /// Keeps only the labels, so that any strategy can take the span over.
    pub fn forget_bounds(&mut self) {
        (self.bounds, self.outliers) = (None, Vec::new());
    }
}

impl Step<'_> {
    /// Brings `state` up to date for `span`. It is unusable after an error.
    pub fn apply<'n>(
        &self,
        rows: &Rows,
        span: Range<usize>,
        state: &'n mut Option<SpanState>,
        scratch: &mut Scratch,
    ) -> Result<Labeled<'n>> {
        let state = match state {
            Some(state) => state,
            None => {
                let labels = memory::zeroed(span.len())?;
                let state = state.insert(SpanState { labels, bounds: None, outliers: Vec::new() });
                let distances = self.start(rows, span.start, state, scratch)? as u64;
                return Ok(Labeled { labels: &state.labels, moves: None, distances });
            }
        };
        let (moves, distances) = match &mut state.bounds {
            Some(bounds) if !self.outlier_search.takes_all_rows(1) => {
                let (mut moves, distances) =
                    self.assigner.update(rows, span.start, &mut state.labels, bounds, scratch)?;
                moves.try_extend(self.label_outliers(rows, span.start, state)?)?;
                (moves, distances)
            }
            _ => {
                let before = memory::copied(&state.labels)?;
                let distances = self.start(rows, span.start, state, scratch)?;
                (moves_between(&before, &state.labels)?, distances)
            }
        };
        Ok(Labeled { labels: &state.labels, moves: Some(moves), distances: distances as u64 })
    }

    /// Labels the rows from `first` on afresh. Returns how many distances were screened.
    fn start(
        &self,
        rows: &Rows,
        first: usize,
        state: &mut SpanState,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let all = memory::collect(0..state.labels.len() as u32)?;
        let Split { inliers, outliers } =
            self.outlier_search.split(Selection::new(rows, first, &all), 1)?;
        (state.bounds, state.outliers) = (None, outliers);
        if !inliers.is_empty() {
            let chosen = Selection::new(rows, first, &inliers);
            state.bounds = Some(self.assigner.start(chosen, &mut state.labels, scratch)?);
        }
        self.label_outliers(rows, first, state)?;
        Ok(inliers.len() * self.centers)
    }

    fn label_outliers(
        &self,
        rows: &Rows,
        first: usize,
        state: &mut SpanState,
    ) -> Result<Vec<Move>> {
        let new_labels = self.outlier_search.label(Selection::new(rows, first, &state.outliers))?;
        Ok(apply_labels(new_labels, &mut state.labels))
    }
}
