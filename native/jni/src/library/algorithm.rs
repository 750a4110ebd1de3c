//! What an algorithm adds to its [`Plan`] to run under Spark, and the plan with its type erased.

use std::any::Any;
use std::sync::{Arc, RwLock};

use firesteel_blocks::PartitionStats;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{LocalRows, Need, Workspace};
use jni::Env;
use jni::objects::{JByteArray, JObjectArray};

use super::bytes::Bytes;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle, poisoned};
use crate::boundary::java;

/// Where a plan stands.
pub struct Progress {
    pub phase: &'static str,
    pub iteration: usize,
    pub cost: Option<f64>,
}

/// Implement this, and add entry points that start a plan, load one and read its result.
pub trait Algorithm: Plan<Worker: 'static> + 'static {
    fn progress(&self) -> Progress;

    fn new_worker(rows: LocalRows) -> Self::Worker;

    /// Returns the most memory that the rounds from now on take, for a worker with these `rows`.
    /// Without rows, that is what the driver needs.
    fn need(&self, _rows: &LocalRows) -> Need {
        Need::default()
    }

    /// Returns the units of work that a worker has done, and those that brute force would have. Both
    /// are zero for an algorithm that does not count them.
    fn effort(_worker: &Self::Worker) -> (u64, u64) {
        (0, 0)
    }

    /// Hands the plan to the JVM.
    fn into_handle(self) -> Handle {
        handles::insert::<SharedPlan>(RwLock::new(Box::new(self)))
    }

    /// Loads the saved plan that `bytes` names.
    fn load_from(bytes: Handle) -> Result<Self> {
        Bytes::read(bytes, |saved| Ok(Self::read_from(saved.reader(0))?))
    }

    /// Looks at the plan that `handle` names.
    fn read<T>(handle: Handle, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let plan = handles::get::<SharedPlan>(handle)?;
        let plan = plan.read().map_err(poisoned)?;
        let plan: &dyn Any = &**plan;
        read(plan.downcast_ref().ok_or_else(|| handles::stale::<Self>(handle))?)
    }
}

/// Reads what `Library.partitionStats` gave for each partition.
pub fn partition_stats(
    env: &mut Env,
    encoded: &JObjectArray<JByteArray>,
) -> Result<Vec<PartitionStats>> {
    java::each(env, encoded, |env, bytes| {
        Ok(PartitionStats::from_bytes(&java::bytes(env, bytes)?)?)
    })
}

/// The tasks of one executor answer from the same plan at once.
pub type SharedPlan = RwLock<Box<dyn AnyPlan>>;

pub struct AnyWorker {
    state: Box<dyn Any + Send>,
    pub isa: Isa,
    pub workspace: Arc<Workspace>,
}

/// An [`Algorithm`], as the entry points that serve all of them see it.
pub trait AnyPlan: Any + Send + Sync {
    fn is_done(&self) -> bool;
    fn progress(&self) -> Progress;
    fn save(&self) -> Result<Bytes>;
    fn need(&self, rows: &LocalRows) -> Need;
    fn new_worker(&self, rows: LocalRows) -> AnyWorker;
    fn effort(&self, worker: &AnyWorker) -> Result<(u64, u64)>;
    fn answer(&self, worker: &mut AnyWorker, cancel: &Cancel) -> Result<Answer>;
    fn advance(&mut self, total: Answer, host: Host) -> Result<()>;
}

impl<A: Algorithm> AnyPlan for A {
    fn is_done(&self) -> bool {
        Plan::is_done(self)
    }

    fn progress(&self) -> Progress {
        Algorithm::progress(self)
    }

    fn save(&self) -> Result<Bytes> {
        Bytes::written_by(|bytes| Plan::write_to(self, bytes))
    }

    fn need(&self, rows: &LocalRows) -> Need {
        Algorithm::need(self, rows)
    }

    fn new_worker(&self, rows: LocalRows) -> AnyWorker {
        let (isa, workspace) = (rows.isa, Arc::clone(&rows.workspace));
        AnyWorker { state: Box::new(<A as Algorithm>::new_worker(rows)), isa, workspace }
    }

    fn effort(&self, worker: &AnyWorker) -> Result<(u64, u64)> {
        Ok(<A as Algorithm>::effort(worker.state.downcast_ref().ok_or_else(foreign_worker)?))
    }

    fn answer(&self, worker: &mut AnyWorker, cancel: &Cancel) -> Result<Answer> {
        let worker = worker.state.downcast_mut().ok_or_else(foreign_worker)?;
        Ok(Plan::answer(self, worker, cancel)?)
    }

    fn advance(&mut self, total: Answer, host: Host) -> Result<()> {
        Ok(Plan::advance(self, total, host)?)
    }
}

fn foreign_worker() -> Failure {
    Failure::new("the worker belongs to another algorithm")
}
