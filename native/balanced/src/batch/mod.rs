//! Many small fits of k-means that share their rounds.
//!
//! A fit *grows* from one center. In each round its centers move to their means, and the heaviest
//! clusters are split into the means of two random halves, which the next round pulls apart. So no
//! center starts as a single row, which in many columns could not compete with a mean. Once the
//! centers are all there they *settle*, and those of light clusters may move to heavy ones.

mod means;
mod sharing;
mod tables;
mod tally;

use std::ops::Range;

use firesteel_blocks::Row;
use firesteel_clusters::{Shape, Sums};
use firesteel_nearest::{Centers, Distance};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::{Answer, Cancel, Error, Host, bulk};
use firesteel_scan::LocalRows;
use serde::{Deserialize, Serialize};

use self::means::{Cluster, Means};
pub use self::sharing::Load;
use self::sharing::{Fate, Sharing, heaviest_first, numbers};
use self::tables::Tables;
use self::tally::Round;
pub use self::tally::{Fit, Tally};
use crate::sample::mix;

/// After this many rounds, every round counts as settled, so that any batch ends.
const MOST_ROUNDS: u32 = 96;
/// A round is repeated while the imbalance of the loads is above this. The further above, the more
/// repeats are allowed.
const EVEN_ENOUGH: f64 = 1.17;
const REPEATS_PER_IMBALANCE: f64 = 100.0;
const MOST_REPEATS: f64 = 40.0;
/// A batch is nearly full once it lacks at most one center in this many.
const NEARLY_FULL: usize = 4;
/// A cluster is wide with so many times the typical variance, and a row is far if it costs so many
/// times its cluster's variance.
const WIDE: f64 = 2.0;
const FAR: f64 = 8.0;
/// A usual sample has enough of the heaviest rows if they weigh at most so many times the mean.
const HEAVY: f64 = 4.0;
/// The tables for second halves are at most one in this many of the goal.
const CLUSTERS_PER_HALF: usize = 4;
/// Beside its values, a center takes this much for its norm, load, fate and the like.
const BYTES_PER_CENTER: u64 = 256;

/// How many centers a batch looks for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// Each fit gets this many.
    Each(usize),
    /// The fits share this many, by their loads. One that gets no rows may be left with none.
    InAll(usize),
}

/// What one round does. Its answers and its `advance` must be given the same step.
#[derive(Clone, Copy)]
pub struct Step {
    /// Dense centers move this many times as far as their means lie. More than one saves rounds.
    pub relaxation: f64,
    /// Whether the centers of light clusters may move to heavy ones.
    pub reseeds: bool,
    /// Whether the round counts as settled even if a few centers are missing.
    pub may_lack_centers: bool,
    /// Whether the round does not count if its loads are far from even.
    pub may_repeat: bool,
    /// Whether no later round will see other rows. Only then does a fit that has run out of
    /// distinct rows count as settled.
    pub sees_all_rows: bool,
}

/// The centers of many fits, between two rounds. They all have the columns of one [`Shape`], whose
/// k is at least their total number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    goal: Goal,
    load: Load,
    centers: Centers,
    /// Holds the fit of each center, in rising order.
    #[serde(with = "bulk")]
    fit_of: Vec<u32>,
    /// The loads of the last round say which clusters are worth halving in the next.
    #[serde(with = "bulk")]
    loads: Vec<f64>,
    #[serde(with = "bulk")]
    sizes: Vec<u64>,
    #[serde(with = "bulk")]
    variances: Vec<f64>,
    cost: f64,
    /// The median of the clusters' variances in the last round.
    variance: f64,
    rounds: u32,
    settled: u32,
    repeats: u32,
    stalls: u32,
    /// The mean weight of the last round's rows.
    row_weight: f64,
    /// Whether the last round added centers.
    has_grown: bool,
}

impl Batch {
    /// Starts so many `fits`, of which nothing is known yet.
    pub fn new(shape: &Shape, fits: usize, goal: Goal, load: Load) -> Result<Self, Error> {
        // Any first center will do, since the first round moves it to the mean.
        let mut centers = Centers::empty(shape.space.columns, shape.sparse);
        let value = f64::from(shape.space.distance == Distance::Cosine);
        (0..fits).try_for_each(|_| centers.push(Row::Sparse(&[0], &[value])))?;
        Self::from_centers(centers, goal, load, shape.input.weights.largest)
    }

    /// Starts one fit from each center of this batch, whose sample is enlarged as much.
    pub(crate) fn next_level(&self, goal: Goal) -> Result<Self, Error> {
        let next = Self::from_centers(self.centers.try_clone()?, goal, self.load, self.row_weight)?;
        Ok(Self { stalls: self.stalls, ..next })
    }

    fn from_centers(
        centers: Centers,
        goal: Goal,
        load: Load,
        row_weight: f64,
    ) -> Result<Self, Error> {
        Ok(Self {
            goal,
            load,
            fit_of: memory::collect(0..centers.len() as u32)?,
            loads: memory::zeroed(centers.len())?,
            sizes: memory::zeroed(centers.len())?,
            variances: memory::zeroed(centers.len())?,
            centers,
            cost: 0.0,
            variance: 0.0,
            rounds: 0,
            settled: 0,
            repeats: 0,
            stalls: 0,
            row_weight,
            has_grown: false,
        })
    }

    /// Returns the most memory that a batch and its rounds take, apart from each thread's [`Fit`].
    pub fn bytes(shape: &Shape) -> u64 {
        let (k, sets) = (shape.k as u64, 3 + u64::from(shape.sparse));
        let sums = Sums::bytes(shape) + 16 * k * (1 + tables::cost_format(shape, 0.0).limbs as u64);
        let tables = k + k.div_ceil(CLUSTERS_PER_HALF as u64);
        sets * shape.bytes_of_values(shape.most_values()) + BYTES_PER_CENTER * k + sums / k * tables
    }

    /// Whether a batch that came over the network has so many `fits` of this `shape`, and this `goal`.
    pub fn is_consistent(&self, shape: &Shape, fits: usize, goal: Goal) -> bool {
        self.fit_of.is_sorted()
            && self.fit_of.last().is_some_and(|&last| (last as usize) < fits)
            && (matches!(goal, Goal::InAll(_)) || self.groups().count() == fits)
            && [self.fit_of.len(), self.loads.len(), self.sizes.len(), self.variances.len()]
                == [self.centers.len(); 4]
            && shape.allows_step(None, &self.centers)
            && self.goal == goal
            && self.groups().all(|(group, goal)| group.len() <= goal)
            && self.sizes.iter().all(|&size| size <= 2 * shape.input.rows)
    }

    /// Returns the centers of one fit after another. A fit with too few distinct rows stays short.
    pub fn centers(&self) -> &Centers {
        &self.centers
    }

    /// Returns the numbers of the centers of one `fit`.
    pub fn numbers(&self, fit: usize) -> Range<usize> {
        numbers(&self.fit_of, fit as u32)
    }

    /// Counts the rounds so far that ran with all centers, and with loads not far from even.
    pub fn settled_rounds(&self) -> usize {
        self.settled as usize
    }

    /// Whether more than a few centers are missing.
    pub fn is_growing(&self) -> bool {
        self.groups().any(|(group, goal)| group.len() + goal / NEARLY_FULL < goal)
    }

    /// Returns how many times larger than usual a sample must be. It needs more rows if a few have
    /// most of the weight, and after each round that lacked centers but could split no cluster.
    pub(crate) fn enlargement(&self, shape: &Shape) -> f64 {
        let for_weights = shape.input.weights.largest / (HEAVY * self.row_weight);
        libm::pow(4.0, self.stalls.into()).max(for_weights)
    }

    /// Whether a round had to be repeated because its loads were far from even.
    pub(crate) fn was_uneven(&self) -> bool {
        self.repeats > 0
    }

    /// Counts the rows that each center had in the last round.
    pub(crate) fn sizes(&self) -> &[u64] {
        &self.sizes
    }

    /// Returns the cost of the last round's rows against the means of their clusters.
    pub(crate) fn cost(&self) -> f64 {
        self.cost
    }

    /// Answers the coming round with the rows that `feed` adds to its tally. It may give a row to
    /// any number of fits.
    pub fn answer<E: From<Error>>(
        &self,
        shape: &Shape,
        step: Step,
        rows: &LocalRows,
        cancel: &Cancel,
        feed: impl FnOnce(&Tally) -> Result<(), E>,
    ) -> Result<Answer, E> {
        let (tables, salt) = (&self.tables(shape, step)?, mix(self.rounds.into()));
        Round { centers: &self.centers, tables, salt, rows, cancel }.answer(feed)
    }

    /// Moves to the next round, given the total of all answers.
    pub fn advance(
        &mut self,
        shape: &Shape,
        step: Step,
        total: &Answer,
        host: Host,
    ) -> Result<(), Error> {
        let (tables, Host { isa, cancel, .. }) = (self.tables(shape, step)?, host);
        let means = Means::read(&tables, total)?;
        let (centers, clusters) = means.of_all(&self.centers, step.relaxation, cancel)?;
        self.centers = centers;
        // A cluster without weight has NaN, which `max` leaves out.
        self.variances =
            memory::collect(clusters.iter().map(|it| (it.spread / it.weight).max(0.0)))?;
        self.variance = median(self.variances.iter().copied())?;
        let weight: f64 = clusters.iter().map(|it| it.weight).sum();
        let sharing = Sharing {
            distance: shape.space.distance,
            load: self.load,
            typical_variance: self.variance,
            typical_spread: median(clusters.iter().map(|it| it.spread).filter(|&it| it > 0.0))?,
            average_weight: weight / clusters.len() as f64,
            centers: &self.centers,
            clusters: &clusters,
            fit_of: &self.fit_of,
            isa,
            cancel,
        };
        self.loads = memory::collect((0..clusters.len()).map(|at| sharing.load(at, 0.0)))?;
        let mut fates = memory::filled(Fate::Kept, clusters.len())?;
        for (group, goal) in self.groups() {
            sharing.decide(group, goal, step.reseeds, &self.loads, &mut fates)?;
        }
        self.count_round(step, &clusters, &fates);
        self.cost = clusters.iter().map(|cluster| cluster.spread).sum();
        self.sizes = memory::collect(clusters.iter().map(|cluster| cluster.sizes.iter().sum()))?;
        self.row_weight = weight / self.sizes.iter().map(|&size| size as f64).sum::<f64>();
        if fates.iter().any(|&fate| fate != Fate::Kept) {
            self.apply(&fates, &clusters, &means, cancel)?;
        }
        self.has_grown = self.centers.len() > clusters.len();
        Ok(())
    }

    /// Returns the centers that share a goal, with that goal.
    fn groups(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let (Goal::Each(goal) | Goal::InAll(goal)) = self.goal;
        let (is_shared, mut end) = (matches!(self.goal, Goal::InAll(_)), 0);
        self.fit_of.chunk_by(move |a, b| is_shared || a == b).map(move |run| {
            end += run.len();
            (end - run.len()..end, goal)
        })
    }

    /// Lays out the sums of the coming round, in which the heaviest clusters are halved.
    fn tables(&self, shape: &Shape, step: Step) -> Result<Tables, Error> {
        let mut halved = Vec::new();
        for (group, goal) in self.groups().filter(|(it, goal)| step.reseeds || it.len() < *goal) {
            let room = goal + goal.div_ceil(CLUSTERS_PER_HALF) - group.len();
            halved.try_extend(heaviest_first(group, &self.loads)?.into_iter().take(room))?;
        }
        // Fits that do not share a goal may have very different scales.
        let mut finest = self.variance;
        for (group, _) in self.groups().filter(|_| matches!(self.goal, Goal::Each(_))) {
            finest = finest.min(median(self.variances[group].iter().copied())?);
        }
        let mut tables = Tables::new(shape, self.centers.len(), &halved, finest)?;
        // The mean of a random half stays amid the ordinary rows, however far a few others lie. So
        // in every other round, a wide cluster is parted into its near rows and its far ones.
        if matches!(self.load, Load::Cost) && self.rounds.is_multiple_of(2) && !self.is_growing() {
            for at in halved.into_iter().filter(|&at| self.variances[at] > WIDE * self.variance) {
                tables.far_costs[at] = Some(FAR * self.variances[at]);
            }
        }
        Ok(tables)
    }

    fn count_round(&mut self, step: Step, clusters: &[Cluster], fates: &[Fate]) {
        let (mut is_complete, mut imbalance) = (true, 1f64);
        for (group, goal) in self.groups() {
            let may_lack = if step.may_lack_centers { goal / NEARLY_FULL } else { 0 };
            let is_exhausted = || clusters[group.clone()].iter().all(|cluster| cluster.is_exact);
            is_complete &= group.len() + may_lack >= goal || (step.sees_all_rows && is_exhausted());
            let loads = &self.loads[group];
            let total: f64 = loads.iter().sum();
            let squares: f64 = loads.iter().map(|load| (load / total) * (load / total)).sum();
            imbalance = imbalance.max(loads.len() as f64 * squares);
        }
        // Clusters that have just been split in large numbers are always uneven.
        let may_repeat = step.may_repeat && !self.has_grown;
        let most_repeats = MOST_REPEATS.min(REPEATS_PER_IMBALANCE * (imbalance - EVEN_ENOUGH));
        self.rounds = self.rounds.saturating_add(1);
        let counter = match is_complete {
            _ if self.rounds > MOST_ROUNDS => &mut self.settled,
            true if may_repeat && f64::from(self.repeats) < most_repeats => &mut self.repeats,
            true => &mut self.settled,
            // The first center may be too far from its rows for their spread to show.
            false if fates.contains(&Fate::Split) || self.rounds == 1 => return,
            false => &mut self.stalls,
        };
        *counter = counter.saturating_add(1);
    }

    /// Splits and drops centers as their `fates` say.
    fn apply(
        &mut self,
        fates: &[Fate],
        clusters: &[Cluster],
        means: &Means,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let (mut centers, mut origins, mut sizes) =
            (self.centers.cleared(), Vec::new(), Vec::new());
        let count = |fate| fates.iter().filter(|&&it| it == fate).count();
        let count = fates.len() + count(Fate::Split) - count(Fate::Dropped);
        centers.reserve(if centers.is_sparse() { 0 } else { count * centers.columns() })?;
        for (number, &fate) in fates.iter().enumerate().filter(|(_, fate)| **fate != Fate::Dropped)
        {
            cancel.check()?;
            let whole = self.centers.point(number);
            if fate == Fate::Split {
                for half in 0..2 {
                    let mean = means.of_half(number, half)?;
                    centers.push_point(mean.as_ref().map_or(whole, |mean| mean.point()))?;
                    origins.try_push((number, 0.5))?;
                    sizes.try_push(clusters[number].sizes[half])?;
                }
            } else {
                centers.push_point(whole)?;
                origins.try_push((number, 1.0))?;
                sizes.try_push(self.sizes[number])?;
            }
        }
        self.fit_of = memory::collect(origins.iter().map(|&(at, _)| self.fit_of[at]))?;
        self.loads = memory::collect(origins.iter().map(|&(at, share)| share * self.loads[at]))?;
        self.variances = memory::collect(origins.iter().map(|&(at, _)| self.variances[at]))?;
        (self.centers, self.sizes) = (centers, sizes);
        Ok(())
    }
}

/// Returns the median of `values`, or zero if there are none.
fn median(values: impl Iterator<Item = f64>) -> Result<f64, Error> {
    let mut values = memory::collect(values)?;
    values.sort_unstable_by(f64::total_cmp);
    Ok(values.get(values.len() / 2).copied().unwrap_or(0.0))
}
