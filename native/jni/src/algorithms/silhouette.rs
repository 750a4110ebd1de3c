//! Starts or loads the plan of `ClusteringEvaluator`, and reads its outcome.

use firesteel_blocks::MAX_COLUMNS;
use firesteel_scan::{LocalRows, Need};
use firesteel_scores::{
    Distance, Evaluation, MAX_CELLS, MAX_CLUSTERS, Outcome, WeightlessClusters,
};
use jni::Env;
use jni::objects::{JByteArray, JObjectArray, JString};

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::Handle;
use crate::library::algorithm::{Algorithm, PlanHandles, Progress, partition_stats};

const CLASS: &str = "firesteel/ml/evaluation/silhouette/SilhouetteLibrary";

impl Algorithm for Evaluation {
    fn progress(&self) -> Progress {
        Progress { phase: "scoring", iteration: 0, cost: None }
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Evaluation::need(self, rows)
    }
}

entry_points!(
    fn maxColumns(_: &mut Env) -> Result<i32> {
        Ok(MAX_COLUMNS.try_into()?)
    }

    fn evaluate(
        env: &mut Env,
        cosine: bool,
        skips_weightless: bool,
        stats: JObjectArray<JByteArray>,
    ) -> Result<Handle> {
        let distance = if cosine { Distance::Cosine } else { Distance::Euclidean };
        let weightless =
            if skips_weightless { WeightlessClusters::Skip } else { WeightlessClusters::Refuse };
        Ok(Evaluation::new(distance, weightless, &partition_stats(env, &stats)?)?.into_handle())
    }

    fn loadPlan(_: &mut Env, bytes: Handle) -> Result<Handle> {
        Ok(Evaluation::load_from(bytes)?.into_handle())
    }

    fn clusters(_: &mut Env, plan: Handle) -> Result<i32> {
        Evaluation::read(plan, |evaluation| Ok(evaluation.clusters().try_into()?))
    }

    fn unsupported<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JString<'local>> {
        let what = match outcome(plan)? {
            Outcome::Silhouette(_) | Outcome::OneCluster => return Ok(JString::default()),
            Outcome::Empty => "an input without rows or without columns",
            Outcome::AmbiguousIds => "cluster ids that are NaN, or both 0.0 and -0.0",
            Outcome::TooManyClusters => &format!(
                "more than {MAX_CLUSTERS} clusters, or clusters x columns above {MAX_CELLS}"
            ),
            Outcome::TooLarge => "values or weights whose squared distances could overflow",
            Outcome::WeightlessCluster => "a cluster whose rows all have zero weight",
        };
        Ok(env.new_string(what)?)
    }

    fn silhouette(_: &mut Env, plan: Handle) -> Result<f64> {
        Ok(if let Outcome::Silhouette(value) = outcome(plan)? { value } else { f64::NAN })
    }
);

fn outcome(plan: Handle) -> Result<Outcome> {
    Evaluation::read(plan, |evaluation| {
        evaluation.outcome().ok_or_else(|| Failure::new("the evaluation has not ended"))
    })
}
