//! Starts or loads the training of a product quantizer, and reads its codebooks.

use firesteel_quantizer::{Params, Training};
use firesteel_rounds::Plan;
use firesteel_scan::{InputStats, LocalRows, Need};
use jni::Env;
use jni::objects::{JByteArray, JDoubleArray, JObjectArray};

use super::prediction::{distance_of, read_centers};
use crate::boundary::entry::entry_points;
use crate::boundary::failure::Result;
use crate::boundary::handles::Handle;
use crate::boundary::java;
use crate::library::algorithm::{Algorithm, PlanHandles, Progress, partition_stats};

const CLASS: &str = "firesteel/ml/feature/quantizer/QuantizerLibrary";

impl Algorithm for Training {
    fn progress(&self) -> Progress {
        let phase = match self.distinct_rows() {
            None => "sampling",
            Some(_) if Plan::is_done(self) => "finishing",
            Some(_) => "iterating",
        };
        Progress { phase, iteration: 0, cost: None }
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Training::need(self, rows)
    }
}

entry_points!(
    fn start(
        env: &mut Env,
        subspaces: i32,
        sample_rows: i32,
        seed: i64,
        cells: JObjectArray<JDoubleArray>,
        cosine: bool,
        stats: JObjectArray<JByteArray>,
    ) -> Result<Handle> {
        let (subspaces, sample_rows) = (subspaces.try_into()?, sample_rows.try_into()?);
        let params = Params { subspaces, sample_rows, seed, distance: distance_of(cosine) };
        let input = InputStats::of(&partition_stats(env, &stats)?)?;
        Ok(Training::new(params, read_centers(env, &cells)?, input)?.into_handle())
    }

    fn loadPlan(_: &mut Env, bytes: Handle) -> Result<Handle> {
        Ok(Training::load_from(bytes)?.into_handle())
    }

    fn distinctRows(_: &mut Env, plan: Handle) -> Result<i32> {
        Training::read(plan, |plan| Ok(plan.distinct_rows().unwrap_or(0).try_into()?))
    }

    fn codebooks<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JDoubleArray<'local>> {
        Training::read(plan, |plan| java::new_array(env, &plan.codebooks()?))
    }
);
