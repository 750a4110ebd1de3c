//! Starts or loads the plan of a covariance or Gramian, and reads its matrix.

use firesteel_moments::{Moments, Statistic};
use firesteel_numerics::memory;
use firesteel_scan::{InputStats, LocalRows, Need};
use jni::Env;
use jni::objects::{JByteArray, JDoubleArray, JObjectArray};

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::Handle;
use crate::library::algorithm::{Algorithm, PlanHandles, Progress, partition_stats};

const CLASS: &str = "firesteel/ml/stat/moments/MomentsLibrary";

impl Algorithm for Moments {
    fn progress(&self) -> Progress {
        Progress { phase: self.phase(), iteration: 0, cost: None }
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Moments::need(self, rows)
    }
}

entry_points!(
    fn maxColumns(_: &mut Env) -> Result<i32> {
        Ok(Moments::MAX_COLUMNS.try_into()?)
    }

    fn start(env: &mut Env, is_centered: bool, stats: JObjectArray<JByteArray>) -> Result<Handle> {
        let statistic = if is_centered { Statistic::Covariance } else { Statistic::Gramian };
        Ok(Moments::new(statistic, InputStats::of(&partition_stats(env, &stats)?)?)?.into_handle())
    }

    fn loadPlan(_: &mut Env, bytes: Handle) -> Result<Handle> {
        Ok(Moments::load_from(bytes)?.into_handle())
    }

    fn matrix<'local>(env: &mut Env<'local>, plan: Handle) -> Result<JDoubleArray<'local>> {
        Moments::read(plan, |plan| {
            let matrix = plan.matrix().ok_or_else(|| Failure::new("the plan has not ended"))?;
            let size = matrix.size();
            let cells = JDoubleArray::new(env, size * size)?;
            for index in 0..size {
                let column = memory::collect(matrix.column(index))?;
                cells.set_region(env, (index * size).try_into()?, &column)?;
            }
            Ok(cells)
        })
    }
);
