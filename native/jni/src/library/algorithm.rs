//! Defines what an algorithm adds to its [`Plan`] to run under Spark.

use std::any::Any;
use std::sync::{Arc, RwLock};

use firesteel_blocks::PartitionStats;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{LocalRows, Need, Workspace};
use jni::Env;
use jni::objects::{JByteArray, JObjectArray};

use super::bytes;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle, poisoned};
use crate::boundary::java;

/// Says where a plan stands.
pub struct Progress {
    pub phase: &'static str,
    pub iteration: usize,
    pub cost: Option<f64>,
}

/// Implement this for a [`Plan`] whose worker can be made `From<LocalRows>`. Then add entry points
/// that start a plan, load one and read its result.
pub trait Algorithm: AnyPlan {
    fn progress(&self) -> Progress;

    /// Returns the most memory that the rounds from now on take, for a worker with these `rows`.
    /// Without rows, that is what the driver needs.
    fn need(&self, _rows: &LocalRows) -> Need {
        Need::default()
    }

    /// Returns the units of work that a worker has done, and those that brute force would have. Both
    /// are zero for an algorithm that does not count them.
    fn effort(&self, _worker: &mut AnyWorker) -> Result<(u64, u64)> {
        Ok((0, 0))
    }
}

/// Moves the plans of one algorithm across the boundary.
pub trait PlanHandles: Algorithm + Plan {
    /// Hands the plan to the JVM.
    fn into_handle(self) -> Handle {
        handles::insert::<SharedPlan>(RwLock::new(Box::new(self)))
    }

    /// Loads the saved plan that `saved` names.
    fn load_from(saved: Handle) -> Result<Self> {
        bytes::read(saved, |saved| Ok(Self::read_from(saved.reader(0))?))
    }

    /// Looks at the plan that `handle` names.
    fn read<T>(handle: Handle, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let plan = handles::get::<SharedPlan>(handle)?;
        let plan = plan.read().map_err(poisoned)?;
        let plan: &dyn Any = &**plan;
        read(plan.downcast_ref().ok_or_else(|| handles::stale::<Self>(handle))?)
    }
}

impl<A: Algorithm + Plan> PlanHandles for A {}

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
pub type SharedPlan = RwLock<Box<dyn Algorithm>>;

pub struct AnyWorker {
    state: Box<dyn Any + Send>,
    pub isa: Isa,
    pub workspace: Arc<Workspace>,
}

impl AnyWorker {
    pub fn state<W: Any>(&mut self) -> Result<&mut W> {
        let state = self.state.downcast_mut();
        state.ok_or_else(|| Failure::new("the worker belongs to another algorithm"))
    }
}

/// Erases the type of a [`Plan`], so that the same entry points can run the rounds of any.
pub trait AnyPlan: Any + Send + Sync {
    fn is_done(&self) -> bool;
    fn save(&self) -> Result<Handle>;
    fn new_worker(&self, rows: LocalRows) -> AnyWorker;
    fn answer(&self, worker: &mut AnyWorker, cancel: &Cancel) -> Result<Answer>;
    fn advance(&mut self, total: Answer, host: Host) -> Result<()>;
}

impl<P: Plan<Worker: From<LocalRows> + 'static> + 'static> AnyPlan for P {
    fn is_done(&self) -> bool {
        Plan::is_done(self)
    }

    fn save(&self) -> Result<Handle> {
        bytes::written_by(|bytes| self.write_to(bytes))
    }

    fn new_worker(&self, rows: LocalRows) -> AnyWorker {
        let (isa, workspace) = (rows.isa, Arc::clone(&rows.workspace));
        AnyWorker { state: Box::new(P::Worker::from(rows)), isa, workspace }
    }

    fn answer(&self, worker: &mut AnyWorker, cancel: &Cancel) -> Result<Answer> {
        Ok(Plan::answer(self, worker.state()?, cancel)?)
    }

    fn advance(&mut self, total: Answer, host: Host) -> Result<()> {
        Ok(Plan::advance(self, total, host)?)
    }
}
