//! The plan of a fit: which round comes next, and the model after the last.

use std::sync::Arc;

use firesteel_balanced::{Levels, Purpose};
use firesteel_blocks::{PartitionStats, Row};
use firesteel_clusters::Shape;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{InputStats, LocalRows, Need};
use firesteel_scores::Scores;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::lloyd::{Assignment, Finish, Lloyd};
use crate::need;
use crate::pass::Pass;
use crate::scoring::Scoring;
use crate::seeding::Seeding;
use crate::shape::shape_of;
use crate::worker::Cache;
use crate::{Centers, Init, Iteration, MAX_SCORED_K, Params, Worker};

/// One fit of k-means, between two rounds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Training {
    shape: Shape,
    max_iterations: u32,
    tolerance: f64,
    #[serde(deserialize_with = "memory::deserialize")]
    history: Vec<Iteration>,
    /// The centers that the last iteration started from, while more are to come.
    previous: Option<Arc<Centers>>,
    wants_silhouette: bool,
    scores: Option<Scores>,
    stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    Seeding(Seeding),
    Levels(Box<Levels>),
    Iterating(Lloyd),
    /// Scoring comes before finishing, while the workers' labels are still those of the last
    /// iteration.
    Scoring(Box<Scoring>, Finish),
    Finishing(Finish),
    Done {
        centers: Arc<Centers>,
        #[serde(deserialize_with = "memory::deserialize")]
        sizes: Vec<u64>,
    },
}

/// How far a fit has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Choosing the first centers.
    Seeding,
    /// Moving the centers to the means of their rows.
    Iterating,
    /// Measuring the silhouette.
    Scoring,
    /// Measuring the cost and the clusters' sizes.
    Finishing,
    /// The model is ready.
    Done,
}

/// The result of a fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model<'a> {
    /// There are fewer than k centers if the rows have fewer distinct values.
    pub centers: &'a Centers,
    /// The cost is measured against the centers that the last iteration started from. Without an
    /// iteration it is zero.
    pub cost: f64,
    /// How many iterations ran.
    pub iterations: u32,
    /// Counts the rows of each final center, padded with zeros to k.
    pub sizes: &'a [u64],
}

impl Training {
    /// Plans a fit of the partitions with these statistics, in any order.
    pub fn new(params: Params, all_stats: &[PartitionStats]) -> Result<Self> {
        let mut partitions = memory::collect(all_stats)?;
        partitions.sort_unstable_by_key(|partition| partition.index);
        let shape = shape_of(&params, InputStats::of(partitions.iter().copied())?)?;
        let seeding =
            |steps| Seeding::new(&shape, &partitions, params.seed, steps).map(Stage::Seeding);
        let levels = |purpose| Levels::new(&shape, purpose, params.seed).map(Box::new);
        let stage = match &params.init {
            Init::Random => seeding(None)?,
            Init::Parallel { steps } => seeding(Some(*steps))?,
            Init::Hierarchical => Stage::Levels(levels(Purpose::Seeding)?),
            Init::Balanced { .. } if shape.input.weights.largest == 0.0 => {
                return Err(Error::NoWeight);
            }
            &Init::Balanced { rows_per_center } => Stage::Levels(levels(Purpose::Balance {
                rows_per_center,
                iterations: params.max_iterations,
            })?),
            Init::Given(given) => {
                let mut centers = Centers::empty(shape.space.columns, shape.sparse);
                given.iter().try_for_each(|values| centers.push(Row::F64(values)))?;
                Stage::starting_from(&shape, Arc::new(centers), params.max_iterations)?
            }
        };
        let Params { max_iterations, tolerance, .. } = params;
        Ok(Self {
            shape,
            max_iterations,
            tolerance,
            history: Vec::new(),
            previous: None,
            wants_silhouette: false,
            scores: None,
            stage,
        })
    }

    /// Makes a new plan measure its model's silhouette and other scores too, in three more rounds.
    pub fn with_silhouette(mut self) -> Result<Self> {
        if self.shape.k > MAX_SCORED_K {
            return Err(Error::TooManyToScore(self.shape.k));
        }
        self.wants_silhouette = true;
        self.score_before_finishing()?;
        Ok(self)
    }

    /// The phase of the coming round.
    pub fn phase(&self) -> Phase {
        match self.stage {
            Stage::Levels(_) if !self.history.is_empty() => Phase::Iterating,
            Stage::Seeding(_) | Stage::Levels(_) => Phase::Seeding,
            Stage::Iterating(_) => Phase::Iterating,
            Stage::Scoring(..) => Phase::Scoring,
            Stage::Finishing(_) => Phase::Finishing,
            Stage::Done { .. } => Phase::Done,
        }
    }

    /// The iterations so far.
    pub fn history(&self) -> &[Iteration] {
        &self.history
    }

    /// The result, once the fit is done.
    pub fn model(&self) -> Option<Model<'_>> {
        let Stage::Done { centers, sizes } = &self.stage else { return None };
        let cost = self.history.last().map_or(0.0, |last| last.cost);
        Some(Model { centers, cost, iterations: self.history.len() as u32, sizes })
    }

    /// The weighted mean of the rows' silhouettes, once measured. NaN unless two clusters have
    /// weight.
    pub fn silhouette(&self) -> Option<f64> {
        self.scores().map(|scores| scores.silhouette)
    }

    /// All of the model's scores, once measured.
    pub fn scores(&self) -> Option<&Scores> {
        self.scores.as_ref()
    }

    /// The most memory that any round from now on takes, for a worker with these `rows`.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let (shape, scores) = (&self.shape, self.wants_silhouette);
        match &self.stage {
            Stage::Seeding(seeding) => need::seeding(shape, rows, seeding, scores),
            Stage::Levels(levels) => need::levels(shape, rows, levels, scores),
            Stage::Iterating(Lloyd { centers, .. })
            | Stage::Scoring(_, Finish { centers, .. })
            | Stage::Finishing(Finish { centers, .. })
            | Stage::Done { centers, .. } => need::iterating(shape, rows, centers, scores),
        }
    }

    fn score_before_finishing(&mut self) -> Result<()> {
        if let Stage::Finishing(finish) = &self.stage
            && self.wants_silhouette
            && self.scores.is_none()
        {
            let scoring = Scoring::new(&self.shape, &finish.centers)?;
            self.stage = Stage::Scoring(Box::new(scoring), finish.clone());
        }
        Ok(())
    }
}

impl Stage {
    fn starting_from(shape: &Shape, centers: Arc<Centers>, max_iterations: u32) -> Result<Self> {
        Ok(match max_iterations {
            0 => Self::Finishing(Finish::new(shape, None, &centers)?),
            _ => Self::Iterating(Lloyd::new(shape, centers)?),
        })
    }
}

impl Plan for Training {
    type Worker = Worker;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.phase() == Phase::Done
    }

    fn answer(&self, worker: &mut Worker, cancel: &Cancel) -> Result<Answer> {
        let round = |pass: Pass, cache: &mut Cache| match &self.stage {
            Stage::Seeding(seeding) => seeding.answer(pass, &mut cache.seeding),
            Stage::Levels(levels) => {
                Ok(levels.answer(pass.shape, pass.rows, &mut cache.routes, cancel)?)
            }
            Stage::Iterating(lloyd) => {
                let left = self.max_iterations.saturating_sub(self.history.len() as u32 + 1);
                cache.iterate(pass, lloyd, self.previous.as_ref(), left)
            }
            Stage::Scoring(scoring, Finish { centers, .. }) => {
                let mut assignment =
                    Assignment::resume(cache.assignment.take(), pass, centers, false)?;
                let answer = scoring.answer(pass, &mut assignment, centers)?;
                cache.assignment = Some(assignment);
                Ok(answer)
            }
            Stage::Finishing(finish) => {
                let first = finish.previous.as_ref().unwrap_or(&finish.centers);
                Assignment::resume(cache.assignment.take(), pass, first, false)?
                    .finish(pass, finish)
            }
            Stage::Done { .. } => Ok(Answer::default()),
        };
        let is_seeding = matches!(self.stage, Stage::Seeding(_) | Stage::Levels(_));
        worker.within(&self.shape, is_seeding, cancel, |rows| self.need(rows), round)
    }

    fn advance(&mut self, total: Answer, host: Host) -> Result<()> {
        let shape = &self.shape;
        match &mut self.stage {
            Stage::Seeding(seeding) => {
                if let Some(centers) = seeding.advance(shape, &total, host)? {
                    self.stage = Stage::starting_from(shape, centers, self.max_iterations)?;
                }
            }
            Stage::Levels(levels) => {
                levels.advance(shape, &total, host)?;
                drop(total);
                let is_model = matches!(levels.purpose(), Purpose::Balance { .. });
                if is_model && levels.iterations(shape) > self.history.len() {
                    self.history
                        .try_push(Iteration { cost: levels.cost(shape), moved_rows: None })?;
                }
                if let Some((centers, mut sizes)) = levels.result(shape)? {
                    let centers = Arc::new(centers);
                    sizes.try_resize(shape.k, 0)?;
                    self.stage = match is_model {
                        true => Stage::Done { centers, sizes },
                        false => Stage::starting_from(shape, centers, self.max_iterations)?,
                    };
                }
            }
            Stage::Iterating(lloyd) => {
                let previous = Arc::clone(&lloyd.centers);
                let Some((iteration, converged)) =
                    lloyd.advance(shape, self.tolerance, &total, host.cancel)?
                else {
                    return Ok(());
                };
                self.previous = Some(previous);
                self.history.try_push(iteration)?;
                if converged || self.history.len() as u32 >= self.max_iterations {
                    self.stage =
                        Stage::Finishing(Finish::new(shape, self.previous.take(), &lloyd.centers)?);
                }
            }
            Stage::Scoring(scoring, finish) => {
                self.scores = scoring.advance(shape, &total, host)?;
                if self.scores.is_some() {
                    self.stage = Stage::Finishing(finish.clone());
                }
            }
            Stage::Finishing(finish) => {
                let (cost, sizes) = finish.read(shape, &total)?;
                if let Some(last) = self.history.last_mut() {
                    last.cost = cost;
                }
                self.stage = Stage::Done { centers: Arc::clone(&finish.centers), sizes };
            }
            Stage::Done { .. } => {}
        }
        self.score_before_finishing()
    }

    fn is_consistent(&self) -> bool {
        let shape = &self.shape;
        let stage_fits = match &self.stage {
            Stage::Seeding(seeding) => self.previous.is_none() && seeding.is_consistent(shape),
            Stage::Levels(it) => self.previous.is_none() && it.is_consistent(shape),
            Stage::Iterating(lloyd) => lloyd.is_consistent(shape, self.previous.as_deref()),
            Stage::Scoring(scoring, finish) => {
                finish.is_consistent(shape) && scoring.is_consistent(shape, &finish.centers)
            }
            Stage::Finishing(finish) => finish.is_consistent(shape),
            Stage::Done { centers, sizes } => {
                shape.allows_step(None, centers) && sizes.len() == shape.k
            }
        };
        stage_fits && (!self.wants_silhouette || shape.k <= MAX_SCORED_K)
    }
}
