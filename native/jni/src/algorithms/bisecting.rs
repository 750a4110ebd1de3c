//! Starts or loads the plan of each level of a bisecting k-means, and reads the tree.

use std::sync::Mutex;

use firesteel_bisecting::{Bisection, Distance, Growth, Node, Worker};
use firesteel_scan::{InputStats, LocalRows, Need};
use jni::Env;
use jni::objects::{JByteArray, JDoubleArray, JIntArray, JLongArray, JObjectArray};

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle, locked};
use crate::boundary::java;
use crate::library::algorithm::{Algorithm, AnyWorker, PlanHandles, Progress, partition_stats};

const CLASS: &str = "firesteel/ml/clustering/bisecting/BisectingLibrary";

impl Algorithm for Bisection {
    fn progress(&self) -> Progress {
        Progress { phase: self.phase(), iteration: self.iterations(), cost: None }
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Bisection::need(self, rows)
    }

    fn effort(&self, worker: &mut AnyWorker) -> Result<(u64, u64)> {
        Ok(worker.state::<Worker>()?.effort())
    }
}

/// Shows `read` the node at `position`, and the number of columns.
fn read_node<T>(
    tree: Handle,
    position: i32,
    read: impl FnOnce(&Node, usize) -> Result<T>,
) -> Result<T> {
    locked(tree, |tree: &mut Growth| {
        let found = tree.nodes().get(usize::try_from(position)?);
        read(found.ok_or_else(|| Failure::new("the tree has no such node"))?, tree.columns())
    })
}

entry_points!(
    fn maxColumns(_: &mut Env, k: i32) -> Result<i32> {
        Ok(Growth::max_columns(k.try_into()?)?.try_into()?)
    }

    fn newTree(
        env: &mut Env,
        k: i32,
        cosine: bool,
        seed: i64,
        stats: JObjectArray<JByteArray>,
    ) -> Result<Handle> {
        let distance = if cosine { Distance::Cosine } else { Distance::Euclidean };
        let input = InputStats::of(&partition_stats(env, &stats)?)?;
        Ok(handles::insert(Mutex::new(Growth::new(k.try_into()?, distance, seed, input)?)))
    }

    fn root(_: &mut Env, tree: Handle) -> Result<Handle> {
        locked(tree, |tree: &mut Growth| Ok(tree.root()?.into_handle()))
    }

    fn divide(
        env: &mut Env,
        tree: Handle,
        parents: JIntArray,
        iterations: i32,
        then_count: bool,
    ) -> Result<Handle> {
        let parents = java::numbers(env, &parents)?;
        let (parents, iterations) = (bytemuck::cast_slice(&parents), iterations.try_into()?);
        locked(tree, |tree: &mut Growth| {
            Ok(tree.divide(parents, iterations, then_count)?.into_handle())
        })
    }

    fn count(_: &mut Env, tree: Handle) -> Result<Handle> {
        locked(tree, |tree: &mut Growth| Ok(tree.count()?.into_handle()))
    }

    fn loadPlan(_: &mut Env, bytes: Handle) -> Result<Handle> {
        Ok(Bisection::load_from(bytes)?.into_handle())
    }

    fn add(_: &mut Env, tree: Handle, done: Handle) -> Result<()> {
        locked(tree, |tree: &mut Growth| Bisection::read(done, |done| Ok(tree.add(done)?)))
    }

    fn nodeCount(_: &mut Env, tree: Handle) -> Result<i32> {
        locked(tree, |tree: &mut Growth| Ok(tree.nodes().len().try_into()?))
    }

    fn facts<'local>(env: &mut Env<'local>, tree: Handle, at: i32) -> Result<JDoubleArray<'local>> {
        read_node(tree, at, |&Node { parent, is_right, size, cost, ref center }, _| {
            let parent = parent.map_or(-1.0, f64::from);
            java::new_array(env, &[parent, is_right.into(), size as f64, cost, center.norm])
        })
    }

    fn centre<'local>(
        env: &mut Env<'local>,
        tree: Handle,
        at: i32,
    ) -> Result<JDoubleArray<'local>> {
        read_node(tree, at, |node, columns| java::new_array(env, &node.center.to_dense(columns)?))
    }

    fn counts<'local>(env: &mut Env<'local>, tree: Handle) -> Result<JLongArray<'local>> {
        locked(tree, |tree: &mut Growth| java::new_array(env, tree.counts()))
    }
);
