//! Holds the whole tree on the driver, and plans each level.

use firesteel_clusters::{MAX_CELLS, MAX_K, Shape};
use firesteel_nearest::Distance;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::random::JavaRandom;
use firesteel_rounds::Error::BadPlan;
use firesteel_scan::InputStats;

use crate::error::{Error, Result};
use crate::level::{self, Split};
use crate::plan::{Bisection, Stage};
use crate::tree::Node;

/// Holds the levels that are finished. A finished plan has only what it adds, so that less travels
/// back.
pub struct Growth {
    shape: Shape,
    nodes: Vec<Node>,
    counts: Vec<i64>,
    iterations: usize,
    random: JavaRandom,
}

impl Growth {
    /// Makes a tree with up to `k` leaves, which has no root yet.
    pub fn new(k: usize, distance: Distance, seed: i64, input: InputStats) -> Result<Self> {
        input.require_columns(Self::max_columns(k)?, k)?;
        // A level has two children for each node that it divides, and those have rows.
        let children = (k as u64).min(2 * input.rows).max(2) as usize;
        let largest = input.values.largest.max(input.weights.largest);
        let shape = Shape::new(children, distance, input, 0.0).ok_or(Error::Overflow(largest))?;
        let random = JavaRandom::new(seed);
        Ok(Self { shape, nodes: Vec::new(), counts: Vec::new(), iterations: 0, random })
    }

    /// Returns the widest rows that a tree with `k` leaves can have.
    pub fn max_columns(k: usize) -> Result<usize> {
        if k > MAX_K {
            return Err(Error::TooManyLeaves { found: k, most: MAX_K });
        }
        Ok(MAX_CELLS / 2 / k.max(2))
    }

    /// Plans to measure the root.
    pub fn root(&self) -> Result<Bisection> {
        self.plan(Stage::Dividing {
            splits: vec![Split::of_root()],
            iterations_left: 1,
            then_count: false,
        })
    }

    /// Plans the level that divides the nodes at `parents`, which the last level must have added.
    /// They draw their noise in this order. With `then_count`, it goes on as [`Growth::count`].
    pub fn divide(
        &mut self,
        parents: &[u32],
        iterations: usize,
        then_count: bool,
    ) -> Result<Bisection> {
        let split = |&parent: &u32| Split::new(&self.shape.space, parent, &mut self.random);
        let splits = memory::collect(parents.iter().map(split))?;
        self.plan(Stage::Dividing { splits, iterations_left: iterations, then_count })
    }

    /// Plans to count the rows that a prediction takes to each leaf.
    pub fn count(&self) -> Result<Bisection> {
        self.plan(Stage::Counting)
    }

    /// Takes the result of the plan that it made last.
    pub fn add(&mut self, done: &Bisection) -> Result<()> {
        let (nodes, counts) = done.result().ok_or(BadPlan)?;
        self.nodes.try_extend(nodes.iter().cloned())?;
        self.counts = memory::copied(counts)?;
        self.iterations = done.iterations();
        Ok(())
    }

    /// Returns the nodes so far. Every parent comes before its children.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Returns the rows that end at each node, as [`Growth::count`] has found them.
    pub fn counts(&self) -> &[i64] {
        &self.counts
    }

    /// Returns how many values each center has.
    pub fn columns(&self) -> usize {
        self.shape.space.columns
    }

    fn plan(&self, stage: Stage) -> Result<Bisection> {
        let nodes = memory::collect(self.nodes.iter().cloned())?;
        let children =
            if let Stage::Dividing { splits, .. } = &stage { 2 * splits.len() } else { 0 };
        Bisection::new(level::shape(self.shape, children), nodes, stage, self.iterations)
    }
}
