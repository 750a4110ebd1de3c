//! Decides which round comes next, and has the model after the last.

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{InputStats, LocalRows, Need, map_in_parallel};
use serde::{Deserialize, Serialize};

use crate::density::Density;
use crate::error::{Error, Result};
use crate::expectation::Expectation;
use crate::gaussian::{Gaussian, triangle};
use crate::header::{self, HEADER};
use crate::listed_moments::ListedMoments;
use crate::samples::{self, PER_COMPONENT, Place};
use crate::truncated::Truncated;
use crate::truncation::{LEAST_COLUMNS, Truncation};
use crate::weighted_moments::WeightedMoments;

const MAX_K: usize = 1 << 16;
/// With k × columns² at this limit, a model takes 2 GiB.
const MAX_CELLS: usize = 1 << 28;
/// A weight times two such values can be summed exactly, over any number of rows.
const LARGEST_VALUE: f64 = 1e85;
/// The sums have room for a component whose weight falls to this share of the least so far.
const SHRINKAGE: f64 = 1e-6;

/// Holds MLlib's params other than k and the seed, from which the samples follow.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Params {
    /// This is MLlib's `maxIter`.
    pub max_iterations: usize,
    /// This is MLlib's `tol`, which applies to the total log-likelihood.
    pub tolerance: f64,
}

/// Says how far a plan has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The round fetches the rows that the components start from.
    Sampling,
    /// The round is an iteration of expectation and maximisation.
    Iterating,
    /// The round counts each component's rows.
    Counting,
    /// The model is ready.
    Done,
}

/// Describes one training, between two rounds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mixture {
    params: Params,
    input: InputStats,
    phase: Phase,
    #[serde(deserialize_with = "memory::deserialize")]
    samples: Vec<Place>,
    #[serde(deserialize_with = "memory::deserialize")]
    gaussians: Vec<Gaussian>,
    /// The sums keep all digits of the components that have at least this weight.
    least_weight: f64,
    pub(crate) truncation: Truncation,
    #[serde(deserialize_with = "memory::deserialize")]
    likelihoods: Vec<f64>,
    #[serde(deserialize_with = "memory::deserialize")]
    sizes: Vec<i64>,
}

impl Mixture {
    /// Plans a mixture with one component for each five `samples`. A sample is a partition and the
    /// number of a row in it.
    pub fn new(params: Params, samples: Vec<Place>, input: InputStats) -> Result<Self> {
        Self::check(samples.len() / PER_COMPONENT, &input)?;
        Ok(Self {
            params,
            input,
            phase: Phase::Sampling,
            truncation: Truncation::new(samples.len() / PER_COMPONENT)?,
            samples,
            gaussians: Vec::new(),
            least_weight: input.weights.smallest.min(input.weights.largest) * SHRINKAGE,
            likelihoods: Vec::new(),
            sizes: Vec::new(),
        })
    }

    /// Returns the widest rows that `k` components can have.
    pub fn max_columns(k: usize) -> Result<usize> {
        if !(1..=MAX_K).contains(&k) {
            return Err(Error::KOutOfRange { found: k, most: MAX_K });
        }
        Ok((MAX_CELLS / k).isqrt())
    }

    /// Refuses what is past a limit.
    pub fn check(k: usize, input: &InputStats) -> Result<()> {
        input.require_columns(Self::max_columns(k)?, k)?;
        let largest = input.values.largest.max(input.weights.largest);
        if largest > LARGEST_VALUE { Err(Error::Overflow(largest)) } else { Ok(()) }
    }

    /// Returns the phase of the coming round.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Returns the components so far.
    pub fn gaussians(&self) -> &[Gaussian] {
        &self.gaussians
    }

    /// Returns for each iteration the log-likelihood of the components that entered it.
    pub fn likelihoods(&self) -> &[f64] {
        &self.likelihoods
    }

    /// Returns the rows that are predicted to belong to each component, once the plan is done.
    pub fn sizes(&self) -> &[i64] {
        &self.sizes
    }

    /// Returns the most memory that any round takes, for a worker with these `rows`.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let (k, columns) = (self.k(), self.input.columns);
        let answer = 8 * (HEADER + self.moments().len()) as u64;
        let samples = 3 * PER_COMPONENT * (columns + 8);
        let own = 8 * (triangle(columns + 1) + samples) as u64;
        // A component's `DensityBounds` take under half the memory of its `Density`.
        let own = own + 3 * Density::bytes(columns) / 2;
        let decomposing = 16 * (columns * (columns + 2)) as u64;
        let mut scanning = answer + Expectation::scratch_bytes(k, columns);
        if columns >= LEAST_COLUMNS {
            let listed = 8 * (HEADER + ListedMoments::new(&self.moments()).len()) as u64;
            scanning = scanning.max(listed + Truncated::scratch_bytes(k, columns));
        }
        let scanning = scanning + rows.reading_bytes();
        Need { shared: k as u64 * own + answer, per_thread: decomposing.max(scanning) }
    }

    fn k(&self) -> usize {
        self.samples.len() / PER_COMPONENT
    }

    fn moments(&self) -> WeightedMoments {
        WeightedMoments::new(self.k(), &self.input, self.least_weight)
    }

    fn expect(&self, rows: &LocalRows, cancel: &Cancel) -> Result<Answer> {
        let (densities, moments) = (&Density::of_each(&self.gaussians, cancel)?, self.moments());
        let Truncation { cutoffs, is_on } = &self.truncation;
        if *is_on {
            Truncated::new(&self.gaussians, densities, cutoffs, cancel)?
                .sum(rows, &ListedMoments::new(&moments))
        } else {
            Expectation { densities, rows, cancel }.sum(&moments, cutoffs)
        }
    }

    fn maximize(&mut self, total: &Answer, cancel: &Cancel) -> Result<()> {
        let moments = self.moments();
        let (header, sums) = total.sums.split_at_checked(HEADER).ok_or(BadAnswer)?;
        if sums.len() != moments.len() {
            return Err(BadAnswer.into());
        }
        let ((kept, likelihood), InputStats { rows, columns, .. }) =
            (header::read(header), self.input);
        let kept = kept as f64 / (rows as f64 * self.k() as f64);
        if !self.truncation.review(&moments.least_shares(sums)?, kept, columns) {
            return Ok(());
        }
        let weights = moments.weights(sums)?;
        let least = weights.iter().copied().fold(f64::INFINITY, f64::min);
        if least < self.least_weight {
            // A component with little weight has lost digits, so the round is repeated with wider
            // sums.
            self.least_weight = least.max(self.least_weight * 1e-50) * SHRINKAGE;
            return Ok(());
        }
        let whole = weights.iter().sum();
        // The budget has room for only one set of components.
        self.gaussians.clear();
        self.gaussians = all_finite(map_in_parallel(self.k(), |index| {
            cancel.check()?;
            moments.gaussian(sums, index, whole)
        })?)?;
        Ok(self.likelihoods.try_push(likelihood)?)
    }

    fn next_phase(&self) -> Phase {
        let change = match self.likelihoods[..] {
            [.., before, now] => (now - before).abs(),
            _ => f64::MAX,
        };
        let has_room = self.likelihoods.len() < self.params.max_iterations;
        if has_room && change > self.params.tolerance { Phase::Iterating } else { Phase::Counting }
    }
}

/// A component without weight has been divided by zero. The error names the first such one.
fn all_finite(gaussians: Vec<Gaussian>) -> Result<Vec<Gaussian>> {
    let weightless = gaussians.iter().position(|it| !it.is_finite());
    weightless.map_or(Ok(gaussians), |index| Err(Error::NoWeight(index)))
}

impl Plan for Mixture {
    type Worker = LocalRows;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    fn answer(&self, rows: &mut LocalRows, cancel: &Cancel) -> Result<Answer> {
        rows.require_part_of(&self.input)?;
        rows.workspace.reserve(self.need(rows), "the covariances of the mixture")?;
        rows.workspace.run(|| match self.phase {
            Phase::Sampling => samples::answer(&self.samples, rows, cancel),
            Phase::Iterating => self.expect(rows, cancel),
            Phase::Counting => {
                let densities = &Density::of_each(&self.gaussians, cancel)?;
                Expectation { densities, rows, cancel }.count()
            }
            Phase::Done => Ok(Answer::default()),
        })
    }

    fn advance(&mut self, total: Answer, Host { cancel, .. }: Host) -> Result<()> {
        self.phase = match self.phase {
            Phase::Sampling => {
                self.gaussians =
                    all_finite(samples::gaussians(&total, self.k(), self.input.columns)?)?;
                self.next_phase()
            }
            Phase::Iterating => {
                self.maximize(&total, cancel)?;
                self.next_phase()
            }
            Phase::Counting if total.sums.len() != self.k() => return Err(BadAnswer.into()),
            Phase::Counting => {
                self.sizes = total.sums;
                Phase::Done
            }
            Phase::Done => Phase::Done,
        };
        Ok(())
    }

    fn is_consistent(&self) -> bool {
        let columns = self.input.columns;
        let is_whole = |it: &Gaussian| {
            (it.mean.len(), it.covariance.len()) == (columns, triangle(columns)) && it.is_finite()
        };
        self.input.is_consistent()
            && Self::check(self.k(), &self.input).is_ok()
            && (0.0..=LARGEST_VALUE).contains(&self.least_weight)
            && self.truncation.is_for(self.k())
            && (self.phase == Phase::Sampling || self.gaussians.len() == self.k())
            && self.gaussians.iter().all(is_whole)
    }
}
