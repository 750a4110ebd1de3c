//! Starts or loads the plan of a Gaussian mixture, and reads its model.

use firesteel_mixture::{Gaussian, Mixture, Params, Phase};
use firesteel_numerics::memory;
use firesteel_scan::{InputStats, LocalRows, Need};
use jni::Env;
use jni::objects::{JByteArray, JDoubleArray, JIntArray, JLongArray, JObjectArray};

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::Handle;
use crate::boundary::java;
use crate::library::algorithm::{Algorithm, PlanHandles, Progress, partition_stats};

const CLASS: &str = "firesteel/ml/clustering/mixture/MixtureLibrary";

impl Algorithm for Mixture {
    fn progress(&self) -> Progress {
        let phase = match self.phase() {
            Phase::Sampling => "seeding",
            Phase::Iterating => "iterating",
            Phase::Counting | Phase::Done => "finishing",
        };
        let history = self.likelihoods();
        Progress { phase, iteration: history.len(), cost: history.last().map(|last| -last) }
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Mixture::need(self, rows)
    }
}

fn gaussian(plan: &Mixture, index: i32) -> Result<&Gaussian> {
    let found = plan.gaussians().get(usize::try_from(index)?);
    found.ok_or_else(|| Failure::new("the mixture has no such component"))
}

entry_points!(
    fn maxColumns(_: &mut Env, k: i32) -> Result<i32> {
        Ok(Mixture::max_columns(k.try_into()?)?.try_into()?)
    }

    fn check(env: &mut Env, k: i32, stats: JObjectArray<JByteArray>) -> Result<()> {
        Ok(Mixture::check(k.try_into()?, &InputStats::of(&partition_stats(env, &stats)?)?)?)
    }

    fn start(
        env: &mut Env,
        max_iterations: i32,
        tolerance: f64,
        partitions: JIntArray,
        rows: JLongArray,
        stats: JObjectArray<JByteArray>,
    ) -> Result<Handle> {
        let params = Params { max_iterations: max_iterations.try_into()?, tolerance };
        let places = java::numbers(env, &partitions)?.into_iter().zip(java::numbers(env, &rows)?);
        let samples =
            memory::collect(places.map(|(partition, row)| (partition as u32, row as u64)))?;
        let input = InputStats::of(&partition_stats(env, &stats)?)?;
        Ok(Mixture::new(params, samples, input)?.into_handle())
    }

    fn loadPlan(_: &mut Env, bytes: Handle) -> Result<Handle> {
        Ok(Mixture::load_from(bytes)?.into_handle())
    }

    fn weight(_: &mut Env, plan: Handle, index: i32) -> Result<f64> {
        Mixture::read(plan, |plan| Ok(gaussian(plan, index)?.weight))
    }

    fn mean<'local>(
        env: &mut Env<'local>,
        plan: Handle,
        index: i32,
    ) -> Result<JDoubleArray<'local>> {
        Mixture::read(plan, |plan| java::new_array(env, &gaussian(plan, index)?.mean))
    }

    fn covariance<'local>(
        env: &mut Env<'local>,
        plan: Handle,
        index: i32,
    ) -> Result<JDoubleArray<'local>> {
        Mixture::read(plan, |plan| java::new_array(env, &gaussian(plan, index)?.covariance))
    }

    fn likelihoods<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JDoubleArray<'local>> {
        Mixture::read(plan, |plan| java::new_array(env, plan.likelihoods()))
    }

    fn sizes<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JLongArray<'local>> {
        Mixture::read(plan, |plan| java::new_array(env, plan.sizes()))
    }
);
