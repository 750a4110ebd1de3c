//! The two rounds that follow the clusters' sums: their spreads, and the rows' scores.

use std::sync::Arc;

use firesteel_blocks::Row;
use firesteel_clusters::{Shape, Totals};
use firesteel_nearest::Centers;
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Answer, Cancel, Error, Host};
use firesteel_scan::{ExactTotals, Need, Span};
use serde::{Deserialize, Serialize};

use super::clusters::{Clusters, Separation, noise};
use super::dense::DenseMeans;
use super::shortlisted::ClusterSearch;
use super::sparse::SparseMeans;
use crate::indices::{Dispersions, Scores};

/// The most clusters of a silhouette, for which each thread takes about 650 bytes a cluster.
pub const MAX_CLUSTERS: usize = 1 << 16;

/// A silhouette between two rounds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Silhouette {
    clusters: Arc<Clusters>,
    has_spreads: bool,
    /// Whether the last round also adds up each cluster's distances to its mean.
    measures_radii: bool,
}

/// A worker's side of one round of a [`Silhouette`].
pub struct SilhouetteRound<'a> {
    silhouette: &'a Silhouette,
    means: Means<'a>,
    noise: f64,
}

/// What one row adds to a round, before it is weighted.
pub struct Measured {
    cluster: u32,
    /// The distance to the cluster's mean, which is squared in the round of the spreads.
    distance: f64,
    /// The row's silhouette, once the spreads are known.
    score: f64,
}

/// The means, prepared for measuring.
enum Means<'a> {
    Dense(DenseMeans<'a>, Option<ClusterSearch>),
    Sparse(SparseMeans<'a>),
}

impl Silhouette {
    /// Starts from the sums of `count` clusters. `None` unless two of them have weight.
    pub fn new(shape: &Shape, totals: &Totals, count: usize) -> Result<Option<Self>, Error> {
        let weights = memory::collect((0..count).map(|cluster| totals.weight(cluster)))?;
        let mut means = Centers::empty(shape.space.columns, shape.sparse);
        for (cluster, &weight) in weights.iter().enumerate() {
            let (indices, mut values) = totals.sum(cluster)?;
            if weight > 0.0 {
                values.iter_mut().for_each(|value| *value /= weight);
            }
            means
                .push(indices.as_ref().map_or(Row::F64(&values), |at| Row::Sparse(at, &values)))?;
        }
        if !shape.allows_norms(&means) {
            return Err(Error::BadAnswer);
        }
        let is_defined = weights.iter().filter(|&&weight| weight > 0.0).count() >= 2;
        let clusters = Arc::new(Clusters { means, weights, spreads: memory::zeroed(count)? });
        Ok(is_defined.then_some(Self { clusters, has_spreads: false, measures_radii: false }))
    }

    /// Makes the rounds measure what [`Silhouette::advance_to_scores`] needs.
    pub fn with_scores(self) -> Self {
        Self { measures_radii: true, ..self }
    }

    /// Returns the memory that a round takes beside the means, for the search and each thread's
    /// spreads.
    pub fn need(shape: &Shape) -> Need {
        let spreads = (totals(shape.k + 1).sums() * size_of::<i64>()) as u64;
        Need { shared: spreads, per_thread: spreads } + ClusterSearch::need(shape)
    }

    /// Whether the rows of some cluster have no weight at all.
    pub fn has_weightless_cluster(&self) -> bool {
        self.clusters.weights.contains(&0.0)
    }

    /// Whether it could be a silhouette of `count` clusters of this input.
    pub fn is_consistent(&self, shape: &Shape, count: usize) -> bool {
        let Clusters { means, weights, spreads } = &*self.clusters;
        shape.allows_points(means) && [means.len(), weights.len(), spreads.len()] == [count; 3]
    }

    /// Prepares to answer the coming round.
    pub fn round<'a>(
        &'a self,
        shape: &Shape,
        isa: Isa,
        cancel: &'a Cancel,
    ) -> Result<SilhouetteRound<'a>, Error> {
        let clusters = &*self.clusters;
        let means = if shape.sparse {
            Means::Sparse(SparseMeans::new(shape.space, clusters, isa, cancel)?)
        } else {
            let means = DenseMeans::new(shape.space.distance, clusters, isa);
            let search = self.has_spreads.then(|| ClusterSearch::new(&means, shape.space.largest));
            Means::Dense(means, search.transpose()?.flatten())
        };
        Ok(SilhouetteRound { silhouette: self, means, noise: noise(shape.space) })
    }

    /// Moves to the next round, or returns the weighted mean of the rows' silhouettes.
    pub fn advance(&mut self, total: &Answer) -> Result<Option<f64>, Error> {
        let Clusters { means, weights, .. } = &*self.clusters;
        if self.has_spreads {
            return Ok(Some(self.totals().read(total)?[0] / weights.iter().sum::<f64>()));
        }
        let sums = self.totals().read(total)?;
        let spread = |(sum, &weight)| if weight > 0.0 { sum / weight } else { f64::INFINITY };
        let clusters = Arc::new(Clusters {
            spreads: memory::collect(sums.into_iter().zip(weights).map(spread))?,
            means: means.try_clone()?,
            weights: memory::copied(weights)?,
        });
        *self = Self { clusters, has_spreads: true, ..*self };
        Ok(None)
    }

    /// Does what [`Silhouette::advance`] does, and returns all scores in the end. The silhouette
    /// must have been made [`Silhouette::with_scores`].
    pub fn advance_to_scores(
        &mut self,
        shape: &Shape,
        total: &Answer,
        host: Host,
    ) -> Result<Option<Scores>, Error> {
        if !self.measures_radii {
            return Err(Error::BadPlan);
        }
        let Some(silhouette) = self.advance(total)? else { return Ok(None) };
        let Clusters { means, weights, spreads } = &*self.clusters;
        let sums = self.totals().read(total)?.into_iter().skip(1);
        let radii = &memory::collect(sums.zip(weights).map(|(sum, weight)| sum / weight))?;
        Dispersions { means, weights, spreads, radii }.scores(shape, silhouette, host).map(Some)
    }

    /// What the coming round adds up. The first has each cluster's weighted squared distances to
    /// its mean. The second has the rows' scores, and then perhaps each cluster's weighted
    /// distances.
    fn totals(&self) -> ExactTotals {
        let clusters = self.clusters.weights.len();
        totals(match (self.has_spreads, self.measures_radii) {
            (false, _) => clusters,
            (true, false) => 1,
            (true, true) => 1 + clusters,
        })
    }
}

impl SilhouetteRound<'_> {
    /// How many sums the answer has.
    pub fn sums(&self) -> usize {
        self.silhouette.totals().sums()
    }

    /// Measures the rows of `piece`, whose clusters are `labels`.
    pub fn measure(&self, piece: &Span, labels: &[u32]) -> Result<Vec<Measured>, Error> {
        let Silhouette { clusters, has_spreads, measures_radii } = self.silhouette;
        if !has_spreads {
            let each = labels.iter().zip(self.means.to_own(piece, labels)?);
            let measured =
                each.map(|(&cluster, distance)| Measured { cluster, distance, score: 0.0 });
            return Ok(memory::collect(measured)?);
        }
        let each = piece.range.clone().zip(labels).zip(self.means.separations(piece, labels)?);
        Ok(memory::collect(each.map(|((index, &cluster), separation)| {
            let (total, spread) =
                (clusters.weights[cluster as usize], clusters.spreads[cluster as usize]);
            let score = separation.silhouette(piece.rows.weight(index), total, self.noise);
            // `max` also turns the NaN of a cluster without weight into zero.
            let distance =
                if *measures_radii { (separation.own - spread).max(0.0).sqrt() } else { 0.0 };
            Measured { cluster, distance, score }
        }))?)
    }

    /// Weights what was `measured` of the rows of `span`, and adds it to `answer`.
    pub fn add(
        &self,
        span: &Span,
        measured: &[Measured],
        answer: &mut Answer,
    ) -> Result<(), Error> {
        let Silhouette { clusters, has_spreads, measures_radii } = self.silhouette;
        let totals = self.silhouette.totals();
        let weighted = || span.range.clone().map(|index| span.rows.weight(index)).zip(measured);
        if *has_spreads {
            totals.add(answer, 0, weighted().map(|(weight, row)| weight * row.score).sum());
        }
        if !has_spreads || *measures_radii {
            let mut sums = memory::zeroed::<f64>(clusters.weights.len())?;
            weighted()
                .for_each(|(weight, row)| sums[row.cluster as usize] += weight * row.distance);
            let sums = (usize::from(*has_spreads)..).zip(sums).filter(|(_, sum)| *sum != 0.0);
            sums.for_each(|(at, sum)| totals.add(answer, at, sum));
        }
        Ok(())
    }
}

fn totals(count: usize) -> ExactTotals {
    ExactTotals::new(count, ExactSumFormat::ANY)
}

impl Means<'_> {
    /// Each row's squared distance to its own mean, while the spreads are still zero.
    fn to_own(&self, span: &Span, labels: &[u32]) -> Result<Vec<f64>, Error> {
        match self {
            Self::Dense(means, _) => means.to_own(span, labels),
            Self::Sparse(means) => {
                Ok(memory::collect(means.separations(span, labels)?.iter().map(|it| it.own))?)
            }
        }
    }

    fn separations(&self, span: &Span, labels: &[u32]) -> Result<Vec<Separation>, Error> {
        match self {
            Self::Dense(means, Some(search)) => search.separations(means, span, labels),
            Self::Dense(means, None) => means.separations(span, labels),
            Self::Sparse(means) => means.separations(span, labels),
        }
    }
}
