//! The plan of an evaluation: the clusters' ids, their sums, and the two rounds of the silhouette.

use firesteel_blocks::PartitionStats;
use firesteel_clusters::{MAX_CELLS, Shape, Sums, Totals};
use firesteel_nearest::{Distance, labeling_bytes};
use firesteel_numerics::memory;
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{Error, InputStats, LocalRows, Need};
use serde::{Deserialize, Serialize};

use crate::cluster_ids::ClusterIds;
use crate::silhouette::{MAX_CLUSTERS, Silhouette};

/// A thread needs this much for a span, beside its block and one row.
const SCRATCH_BYTES: u64 = 2 << 20;
/// Each cluster takes this much for its id, weight, norm and spread.
const BYTES_PER_CLUSTER: u64 = 64;

/// The silhouette of labeled rows, between two rounds.
#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    distance: Distance,
    weightless: WeightlessClusters,
    input: InputStats,
    ids: ClusterIds,
    stage: Stage,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    FindingIds,
    Summing(Shape),
    Measuring(Shape, Silhouette),
    Done(Outcome),
}

/// What to do about a cluster whose rows all have zero weight, and so have no mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WeightlessClusters {
    /// The cluster is ignored when a row looks for its nearest other one.
    Skip,
    /// End with [`Outcome::WeightlessCluster`].
    Refuse,
}

/// The silhouette, or why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The weighted mean of the rows' silhouettes.
    Silhouette(f64),
    /// There are no rows, or they have no columns.
    Empty,
    /// All rows have the same id.
    OneCluster,
    /// An id is NaN, or both 0 and −0 are ids.
    AmbiguousIds,
    /// There are more than [`MAX_CLUSTERS`] clusters, or their means have more than [`MAX_CELLS`]
    /// values.
    TooManyClusters,
    /// Squared distances could overflow.
    TooLarge,
    /// A cluster has no weight, and either that is refused or fewer than two others remain.
    WeightlessCluster,
}

impl Evaluation {
    /// Plans for the partitions with these statistics. They need labels, and for the cosine, norms.
    pub fn new(
        distance: Distance,
        weightless: WeightlessClusters,
        all_stats: &[PartitionStats],
    ) -> Result<Self, Error> {
        let input = InputStats::of(all_stats)?;
        let is_empty = input.rows == 0 || input.columns == 0;
        let stage = if is_empty { Stage::Done(Outcome::Empty) } else { Stage::FindingIds };
        Ok(Self { distance, weightless, input, ids: ClusterIds::default(), stage })
    }

    /// The result, once the plan is done.
    pub fn outcome(&self) -> Option<Outcome> {
        if let Stage::Done(outcome) = self.stage { Some(outcome) } else { None }
    }

    /// How many clusters there are, once the first round has found them.
    pub fn clusters(&self) -> usize {
        self.ids.count()
    }

    fn shape(&self) -> Result<Shape, Outcome> {
        match self.ids.count() {
            _ if !self.ids.are_distinct_numbers() => Err(Outcome::AmbiguousIds),
            1 => Err(Outcome::OneCluster),
            count if count > MAX_CLUSTERS || count * self.input.columns > MAX_CELLS => {
                Err(Outcome::TooManyClusters)
            }
            count => Shape::new(count, self.distance, self.input, 0.0).ok_or(Outcome::TooLarge),
        }
    }

    fn sum(&self, shape: &Shape, rows: &LocalRows, cancel: &Cancel) -> Result<Answer, Error> {
        let mut sums = Sums::new(shape, shape.k, 0, &rows.budget)?;
        let adder = sums.adder()?;
        let mut answer = rows.scan(shape.span_rows, 0, cancel, |span, _| -> Result<(), Error> {
            let members = span.range.clone().zip(self.ids.numbers(span)?);
            let changes = memory::collect(members.map(|(row, cluster)| (row, cluster, 1.0)))?;
            Ok(adder.add(rows.isa, &span.rows, &changes)?)
        })?;
        drop(adder);
        sums.move_into(&mut answer)?;
        Ok(answer)
    }

    /// The most memory that any round from now on takes, as far as the clusters are known.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let per_thread = rows.reading_bytes() + SCRATCH_BYTES;
        let (Stage::Summing(shape) | Stage::Measuring(shape, _)) = &self.stage else {
            return Need { shared: 0, per_thread };
        };
        let (count, values) = (shape.k as u64, shape.most_values());
        let means = shape.bytes_of_values(values) + BYTES_PER_CLUSTER * count;
        let index = if shape.sparse { labeling_bytes(shape.space, true, count, values) } else { 0 };
        // The means are made from the sums, and are then searched or copied.
        let shared = means + Sums::bytes(shape).max(index).max(means);
        let rows_spread_out = if shape.sparse { 0 } else { 24 * shape.space.columns as u64 };
        Need { shared, per_thread: per_thread + rows_spread_out } + Silhouette::need(shape)
    }
}

impl Plan for Evaluation {
    type Worker = LocalRows;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.outcome().is_some()
    }

    fn answer(&self, rows: &mut LocalRows, cancel: &Cancel) -> Result<Answer, Error> {
        rows.require_part_of(&self.input)?;
        rows.workspace.reserve(self.need(rows), "the clusters' means and their sums")?;
        rows.workspace.run(|| match &self.stage {
            Stage::FindingIds => ClusterIds::answer(rows, cancel),
            Stage::Summing(shape) => self.sum(shape, rows, cancel),
            Stage::Measuring(shape, silhouette) => {
                let round = silhouette.round(shape, rows.isa, cancel)?;
                rows.scan_and_sum(
                    &mut rows.cache_in_pieces::<()>(shape.span_rows, 0)?,
                    round.sums(),
                    cancel,
                    |piece, _, _, (): &mut ()| Ok(round.measure(piece, &self.ids.numbers(piece)?)?),
                    |span, measured, answer| Ok(round.add(span, measured, answer)?),
                )
            }
            Stage::Done(_) => Ok(Answer::default()),
        })
    }

    fn advance(&mut self, total: Answer, _: Host) -> Result<(), Error> {
        match &mut self.stage {
            Stage::FindingIds => {
                self.ids = ClusterIds::read(&total)?;
                self.stage = self.shape().map_or_else(Stage::Done, Stage::Summing);
            }
            Stage::Summing(shape) => {
                let totals = Totals::read(shape, shape.k, &total.sums, &total.records, vec![])?;
                let may_skip = self.weightless == WeightlessClusters::Skip;
                self.stage = match Silhouette::new(shape, &totals, shape.k)? {
                    Some(next) if may_skip || !next.has_weightless_cluster() => {
                        Stage::Measuring(*shape, next)
                    }
                    _ => Stage::Done(Outcome::WeightlessCluster),
                };
            }
            Stage::Measuring(_, silhouette) => {
                if let Some(value) = silhouette.advance(&total)? {
                    self.stage = Stage::Done(Outcome::Silhouette(value));
                }
            }
            Stage::Done(_) => {}
        }
        Ok(())
    }

    fn is_consistent(&self) -> bool {
        self.input.is_consistent()
            && match &self.stage {
                Stage::FindingIds | Stage::Done(_) => true,
                Stage::Summing(shape) => self.shape() == Ok(*shape),
                Stage::Measuring(shape, silhouette) => {
                    self.shape() == Ok(*shape) && silhouette.is_consistent(shape, shape.k)
                }
            }
    }
}
