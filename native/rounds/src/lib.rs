//! The shape of a distributed algorithm, independent of how its messages travel.
//!
//! An algorithm is a [`Plan`] that moves through rounds. In each round every holder of rows gives
//! an [`Answer`], the answers are merged, and the plan advances on the total. Over UCX each rank
//! advances its own copy of the plan; in the driver exchange only the driver does.

#![forbid(unsafe_code)]

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The whole state of a run between two rounds, and thus also its checkpoint.
///
/// Both `answer` and `advance` run on the current rayon pool.
pub trait Plan: Sized + Send + Sync {
    /// Some partitions, and whatever speeds up the next answer for them.
    type Worker: Send;
    /// Why a round failed.
    type Error: std::error::Error + Send + Sync + 'static;

    /// Whether no round is left.
    fn is_done(&self) -> bool;

    /// This round's answer for the worker's partitions.
    ///
    /// Where it leads the plan depends on the plan and the rows alone, never on what the worker did
    /// before, so a round may be repeated, moved to a new worker or resumed from an earlier plan.
    fn answer(&self, worker: &mut Self::Worker, cancel: &Cancel) -> Result<Answer, Self::Error>;

    /// Moves to the next round, given answers that cover every partition exactly once.
    ///
    /// After an error the plan is unusable; go on from a saved one.
    fn advance(&mut self, total: Answer, cancel: &Cancel) -> Result<(), Self::Error>;

    /// Writes the plan for [`Plan::load`] of the same build.
    fn save(&self, to: &mut dyn Write) -> Result<(), Self::Error>;

    /// Reads what [`Plan::save`] wrote.
    fn load(from: &mut dyn Read) -> Result<Self, Self::Error>;
}

/// One worker's part of a round. The order in which parts are merged never matters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Equally long in all parts of a round; merged by wrapping addition (all-reduce).
    pub sums: Vec<i64>,
    /// Self-delimiting records; merged by concatenation (all-gather).
    pub records: Vec<u8>,
}

/// Asks running work to stop soon. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Sets the flag, from any thread.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the flag is set.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
