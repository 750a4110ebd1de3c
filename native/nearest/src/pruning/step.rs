//! Follows each row's label from one set of centres to the next, with any strategy.

use std::ops::Range;

use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use super::strategy::{Assigner, Movement, SpanBounds, Strategy};
use crate::centres::Centres;
use crate::dense::scratch::Scratch;
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::{Move, apply_labels, moves_between};
use crate::outliers::OutlierSearch;
use crate::selection::Selection;
use crate::tie_breaker::TieBreaker;

/// A pruning strategy, and what it keeps for a whole fit.
pub struct Pruning {
    pub(crate) domain: Domain,
    pub(crate) strategy: Box<dyn Strategy>,
}

/// What is known about the rows of a span.
pub struct SpanState {
    /// Each row's nearest centre.
    pub labels: Vec<u32>,
    /// Of the inliers, if there are any.
    bounds: Option<SpanBounds>,
    /// The offsets of the other rows.
    outliers: Vec<u32>,
}

/// Brings spans from one set of centres to another. Once cancelled, labels may be wrong.
pub struct Step<'a> {
    centres: usize,
    assigner: Box<dyn Assigner + 'a>,
    outlier_search: OutlierSearch<'a>,
}

/// What a step did to a span.
pub struct Labelled<'a> {
    /// Each row's nearest centre.
    pub labels: &'a [u32],
    /// `None` if its rows had no labels before.
    pub moves: Option<Vec<Move>>,
    /// How many distances were screened.
    pub distances: u64,
}

impl Pruning {
    /// The size of a [`SpanState`].
    pub fn bytes_per_row(&self, centres: &Centres) -> usize {
        4 + self.strategy.bytes_per_row(centres) + 4 * usize::from(self.domain.inliers.is_some())
    }

    /// Each step must start where the one before ended. Spans may skip one that goes nowhere.
    pub fn step<'a>(
        &'a self,
        [old, new]: [&'a Centres; 2],
        isa: Isa,
        cancel: &'a Cancel,
    ) -> Result<Step<'a>> {
        let domain = &self.domain;
        let tie_breaker = TieBreaker { isa, distance: domain.space.distance, centres: new, cancel };
        Ok(Step {
            centres: new.len(),
            assigner: self.strategy.prepare(Movement { domain, old, new, tie_breaker })?,
            outlier_search: OutlierSearch::new(domain, tie_breaker),
        })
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
    ) -> Result<Labelled<'n>> {
        let state = match state {
            Some(state) => state,
            None => {
                let labels = memory::zeroed(span.len())?;
                let state = state.insert(SpanState { labels, bounds: None, outliers: Vec::new() });
                let distances = self.start(rows, span.start, state, scratch)? as u64;
                return Ok(Labelled { labels: &state.labels, moves: None, distances });
            }
        };
        let (moves, distances) = match &mut state.bounds {
            Some(bounds) if !self.outlier_search.takes_all_rows() => {
                let (mut moves, distances) =
                    self.assigner.update((rows, span.start), &mut state.labels, bounds, scratch)?;
                moves.try_extend(self.label_outliers(rows, span.start, state)?)?;
                (moves, distances)
            }
            _ => {
                let before = memory::copied(&state.labels)?;
                let distances = self.start(rows, span.start, state, scratch)?;
                (moves_between(&before, &state.labels)?, distances)
            }
        };
        Ok(Labelled { labels: &state.labels, moves: Some(moves), distances: distances as u64 })
    }

    /// Labels the rows from `first` on afresh. Returns how many distances were screened.
    fn start(
        &self,
        rows: &Rows,
        first: usize,
        state: &mut SpanState,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let span = first..first + state.labels.len();
        let [inliers, outliers] = self.outlier_search.split(rows, span, f64::INFINITY)?;
        (state.bounds, state.outliers) = (None, outliers);
        if !inliers.is_empty() {
            let chosen = Selection { rows, first, offsets: &inliers };
            state.bounds = Some(self.assigner.start(chosen, &mut state.labels, scratch)?);
        }
        self.label_outliers(rows, first, state)?;
        Ok(inliers.len() * self.centres)
    }

    fn label_outliers(
        &self,
        rows: &Rows,
        first: usize,
        state: &mut SpanState,
    ) -> Result<Vec<Move>> {
        let new_labels =
            self.outlier_search.label(Selection { rows, first, offsets: &state.outliers })?;
        Ok(apply_labels(new_labels, &mut state.labels))
    }
}
