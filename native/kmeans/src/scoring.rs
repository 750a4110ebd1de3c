//! The scores of a model, for which each row's cluster is its nearest center.

use std::sync::Arc;

use firesteel_clusters::Shape;
use firesteel_nearest::Centers;
use firesteel_rounds::{Answer, Host};
use firesteel_scores::{Scores, Silhouette};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::lloyd::{Assignment, Lloyd};
use crate::pass::Pass;

/// The round that the scoring has come to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Scoring {
    /// This round is answered as an iteration is, though no center moves.
    Summing(Lloyd),
    Measuring(Silhouette),
}

impl Scoring {
    pub(crate) fn new(shape: &Shape, centers: &Arc<Centers>) -> Result<Self> {
        Ok(Self::Summing(Lloyd::for_sums(shape, Arc::clone(centers))?))
    }

    /// Whether it scores as many clusters as there are `centers`.
    pub(crate) fn is_consistent(&self, shape: &Shape, centers: &Centers) -> bool {
        match self {
            Self::Summing(lloyd) => lloyd.is_consistent(shape, Some(centers)),
            Self::Measuring(silhouette) => silhouette.is_consistent(shape, centers.len()),
        }
    }

    /// Answers the round for the clusters of `centers`.
    pub(crate) fn answer(
        &self,
        pass: Pass,
        assignment: &mut Assignment,
        centers: &Arc<Centers>,
    ) -> Result<Answer> {
        match self {
            Self::Summing(lloyd) => Ok(assignment.iterate(pass, lloyd, 0)?.0),
            Self::Measuring(silhouette) => {
                let round = silhouette.round(pass.shape, pass.rows.isa, pass.cancel)?;
                assignment.scan(
                    pass,
                    centers,
                    round.sums(),
                    |piece, labels, _, _| Ok(round.measure(piece, labels)?),
                    |span, measured, answer| Ok(round.add(span, measured, answer)?),
                )
            }
        }
    }

    /// Returns the scores after the last round.
    pub(crate) fn advance(
        &mut self,
        shape: &Shape,
        total: &Answer,
        host: Host,
    ) -> Result<Option<Scores>> {
        match self {
            Self::Summing(lloyd) => {
                let totals = lloyd.totals(shape, total)?;
                let Some(silhouette) = Silhouette::new(shape, &totals, lloyd.centers.len())? else {
                    return Ok(Some(Scores::UNDEFINED));
                };
                *self = Self::Measuring(silhouette.with_scores());
                Ok(None)
            }
            Self::Measuring(silhouette) => Ok(silhouette.advance_to_scores(shape, total, host)?),
        }
    }
}
