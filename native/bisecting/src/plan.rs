//! Decides which round of a level comes next, and has the level's nodes after the last.

use std::sync::Arc;

use firesteel_clusters::{Shape, Sums};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::Error::{BadAnswer, BadPlan};
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{LocalRows, Need};
use serde::{Deserialize, Serialize};

use crate::assignment::Scratch;
use crate::error::{Error, Result};
use crate::level::{self, Split};
use crate::tallies::Tallies;
use crate::tree::Node;
use crate::worker::{Worker, span_rows};

/// Describes one level of a training, between two rounds.
#[derive(Serialize, Deserialize)]
pub struct Bisection {
    /// The shape's k is the most children that a level can have.
    shape: Shape,
    /// Every parent comes before its children. A plan that is done keeps only those that it has
    /// added.
    #[serde(deserialize_with = "memory::deserialize")]
    nodes: Vec<Node>,
    earlier_nodes: usize,
    stage: Stage,
    /// Counts the iterations of all levels so far.
    iterations: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Stage {
    Dividing {
        #[serde(deserialize_with = "memory::deserialize")]
        splits: Vec<Split>,
        iterations_left: usize,
        then_count: bool,
    },
    Counting,
    /// After counting, it has the rows that end at each node.
    Done(#[serde(deserialize_with = "memory::deserialize")] Vec<i64>),
}

impl Bisection {
    pub(crate) fn new(
        shape: Shape,
        nodes: Vec<Node>,
        stage: Stage,
        iterations: usize,
    ) -> Result<Self> {
        let plan = Self { shape, earlier_nodes: nodes.len(), nodes, stage, iterations };
        if plan.is_consistent() { Ok(plan) } else { Err(BadPlan.into()) }
    }

    /// Returns the iterations of all levels so far, with those that were skipped since nothing
    /// moved.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Returns the nodes that it has added and the rows that it has counted, once it is done.
    pub(crate) fn result(&self) -> Option<(&[Node], &[i64])> {
        if let Stage::Done(counts) = &self.stage { Some((&self.nodes, counts)) } else { None }
    }

    /// Names the phase of the whole training, for the reports of its progress.
    pub fn phase(&self) -> &'static str {
        match &self.stage {
            Stage::Counting => "finishing",
            Stage::Done(counts) if !counts.is_empty() => "finishing",
            _ if self.earlier_nodes == 0 => "seeding",
            _ => "iterating",
        }
    }

    /// Returns the most memory that any round of any level takes, for a worker with these `rows`.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let Shape { k, input, .. } = self.shape;
        // Seven sets of k centers cover the tree's 2k nodes, the worker's copy of them, and the old
        // and new children and planes.
        let centers = 7 * k as u64 * (8 * input.columns as u64 + 128);
        let header = 8 * Tallies::new(&input).len(k) as u64;
        let scratch = Scratch::bytes(span_rows(&self.shape), input.columns);
        Need {
            shared: centers + Sums::bytes(&level::shape(self.shape, k)) + 2 * header,
            per_thread: header + scratch + rows.reading_bytes(),
        }
    }
}

impl Plan for Bisection {
    type Worker = Worker;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.result().is_some()
    }

    fn answer(&self, worker: &mut Worker, cancel: &Cancel) -> Result<Answer> {
        worker.rows.require_part_of(&self.shape.input)?;
        let workspace = Arc::clone(&worker.rows.workspace);
        workspace.reserve(self.need(&worker.rows), "the centers of the tree")?;
        workspace.run(|| match &self.stage {
            Stage::Dividing { splits, .. } => {
                worker.iterate(&self.shape, &self.nodes, splits, cancel)
            }
            Stage::Counting => worker.count(&self.shape, &self.nodes, cancel),
            Stage::Done(_) => Ok(Answer::default()),
        })
    }

    fn advance(&mut self, total: Answer, Host { cancel, .. }: Host) -> Result<()> {
        match &mut self.stage {
            Stage::Dividing { splits, iterations_left, then_count } => {
                level::update(splits, &self.shape, &total, cancel)?;
                // Once nothing moves, MLlib's further iterations would repeat this one.
                let done = if splits.iter().all(|it| it.is_settled) { *iterations_left } else { 1 };
                *iterations_left -= done;
                if !self.nodes.is_empty() {
                    self.iterations = self.iterations.saturating_add(done);
                }
                if *iterations_left == 0 {
                    self.nodes.try_extend(splits.drain(..).flat_map(|it| it.children).flatten())?;
                    self.stage =
                        if *then_count { Stage::Counting } else { Stage::Done(Vec::new()) };
                }
            }
            Stage::Counting if total.sums.len() != self.nodes.len() => return Err(BadAnswer.into()),
            Stage::Counting => self.stage = Stage::Done(total.sums),
            Stage::Done(_) => return Ok(()),
        }
        if self.is_done() {
            self.nodes.drain(..self.earlier_nodes);
        }
        Ok(())
    }

    fn is_consistent(&self) -> bool {
        let is_whole = |node: &Node| node.center.has_columns(self.shape.space.columns);
        let precedes =
            |parent: Option<u32>, at: usize| parent.map_or(at == 0, |it| at > it as usize);
        let first = if self.is_done() { self.earlier_nodes } else { 0 };
        let is_in_place =
            |(at, node): (usize, &Node)| precedes(node.parent, first.saturating_add(at));
        self.nodes.iter().all(is_whole)
            && self.nodes.iter().enumerate().all(is_in_place)
            && (self.is_done() || self.earlier_nodes <= self.nodes.len())
            && match &self.stage {
                Stage::Dividing { splits, iterations_left, .. } => {
                    *iterations_left > 0
                        && (1..=self.shape.k / 2).contains(&splits.len())
                        && splits.iter().all(|split| {
                            let mut children = split.children.iter().flatten();
                            precedes(split.parent, self.nodes.len())
                                && children.all(|it| is_whole(it) && it.parent == split.parent)
                        })
                }
                Stage::Counting => !self.nodes.is_empty(),
                Stage::Done(_) => true,
            }
    }
}
