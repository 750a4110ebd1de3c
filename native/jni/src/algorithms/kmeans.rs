//! Starts or loads a plan of k-means, and reads its model.

use firesteel_blocks::MAX_COLUMNS;
use firesteel_kmeans::{
    Distance, Error, Init, Iteration, MAX_CELLS, MAX_K, MAX_SCORED_K, Model, Params, Phase, Scores,
    Training, Worker,
};
use firesteel_numerics::memory;
use firesteel_scan::{LocalRows, Need};
use jni::Env;
use jni::objects::{JByteArray, JDoubleArray, JLongArray, JObjectArray};

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::Handle;
use crate::boundary::java;
use crate::library::algorithm::{Algorithm, AnyWorker, PlanHandles, Progress, partition_stats};

const CLASS: &str = "firesteel/ml/clustering/kmeans/KMeansLibrary";

impl Algorithm for Training {
    fn progress(&self) -> Progress {
        let phase = match self.phase() {
            Phase::Seeding => "seeding",
            Phase::Iterating => "iterating",
            Phase::Scoring => "scoring",
            Phase::Finishing | Phase::Done => "finishing",
        };
        let history = self.history();
        Progress { phase, iteration: history.len(), cost: history.last().map(|last| last.cost) }
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Training::need(self, rows)
    }

    fn effort(&self, worker: &mut AnyWorker) -> Result<(u64, u64)> {
        let statistics = worker.state::<Worker>()?.statistics();
        Ok((statistics.distances_computed, statistics.distances_possible))
    }
}

entry_points!(
    fn maxColumns(_: &mut Env, k: i32) -> Result<i32> {
        match k.try_into()? {
            k @ 1..=MAX_K => Ok(MAX_COLUMNS.min(MAX_CELLS / k).try_into()?),
            k => Err(Error::KOutOfRange(k).into()),
        }
    }

    fn checkScorable(_: &mut Env, k: i32) -> Result<()> {
        match k.try_into()? {
            ..=MAX_SCORED_K => Ok(()),
            k => Err(Error::TooManyToScore(k).into()),
        }
    }

    fn trainKMeans(
        env: &mut Env,
        k: i32,
        max_iterations: i32,
        tolerance: f64,
        cosine: bool,
        seed: i64,
        hierarchical: bool,
        rows_per_center: i32,
        seed_at_random: bool,
        steps: i32,
        initial_centers: JObjectArray<JDoubleArray>,
        silhouette: bool,
        stats: JObjectArray<JByteArray>,
    ) -> Result<Handle> {
        let init = if !initial_centers.is_null() {
            Init::Given(java::each(env, &initial_centers, java::numbers)?)
        } else if rows_per_center > 0 {
            Init::Balanced { rows_per_center: rows_per_center.try_into()? }
        } else if hierarchical {
            Init::Hierarchical
        } else if seed_at_random {
            Init::Random
        } else {
            Init::Parallel { steps: steps.try_into()? }
        };
        let params = Params {
            k: k.try_into()?,
            max_iterations: max_iterations.try_into()?,
            tolerance,
            distance: if cosine { Distance::Cosine } else { Distance::Euclidean },
            seed,
            init,
        };
        let training = Training::new(params, &partition_stats(env, &stats)?)?;
        Ok(if silhouette { training.with_silhouette()? } else { training }.into_handle())
    }

    fn loadPlan(_: &mut Env, bytes: Handle) -> Result<Handle> {
        Ok(Training::load_from(bytes)?.into_handle())
    }

    fn centres<'local>(
        env: &mut Env<'local>,
        plan: Handle,
    ) -> Result<JObjectArray<'local, JDoubleArray<'local>>> {
        with_model(plan, |model| {
            let count = model.centers.len();
            let centers = JObjectArray::<JDoubleArray>::new(env, count, JDoubleArray::null())?;
            for index in 0..count {
                let center = java::new_array(env, &model.centers.to_dense(index)?)?;
                centers.set_element(env, index, &center)?;
                env.delete_local_ref(center);
            }
            Ok(centers)
        })
    }

    fn sizes<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JLongArray<'local>> {
        with_model(plan, |model| java::new_array(env, bytemuck::cast_slice(model.sizes)))
    }

    fn cost(_: &mut Env, plan: Handle) -> Result<f64> {
        with_model(plan, |model| Ok(model.cost))
    }

    fn costs<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JDoubleArray<'local>> {
        java::new_array(env, &per_iteration(plan, |iteration| iteration.cost)?)
    }

    fn movedRows<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JLongArray<'local>> {
        let moved = |iteration: &Iteration| iteration.moved_rows.map_or(-1, |rows| rows as i64);
        java::new_array(env, &per_iteration(plan, moved)?)
    }

    fn scores<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JDoubleArray<'local>> {
        Training::read(plan, |training| {
            let undefined = Scores::UNDEFINED;
            let it = training.scores().unwrap_or(&undefined);
            let scores = [it.silhouette, it.davies_bouldin, it.calinski_harabasz];
            java::new_array(env, &memory::collect(scores.iter().chain(&it.weights).copied())?)
        })
    }
);

fn per_iteration<T>(plan: Handle, part: impl Fn(&Iteration) -> T) -> Result<Vec<T>> {
    Training::read(plan, |training| Ok(memory::collect(training.history().iter().map(part))?))
}

fn with_model<T>(plan: Handle, read: impl FnOnce(Model) -> Result<T>) -> Result<T> {
    Training::read(plan, |training| {
        read(training.model().ok_or_else(|| Failure::new("the training has not ended"))?)
    })
}
