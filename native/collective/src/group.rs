//! Runs the collectives of a connected rank, and ends its connections after a failure.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use crate::algorithms::{Purpose, Topology, all_gather, all_reduce};
use crate::links::{Links, TICK};
use crate::partner::Heard;
use crate::wire::Notice;
use crate::{Error, Fault};

/// Connects one rank with all others, which must call the same collectives in the same order.
///
/// The first error ends the group: the other ranks are told its cause, and every later call repeats
/// it. Dropping a group without [`Group::finish`] fails the other ranks too.
pub struct Group {
    links: Result<Links, Error>,
    topology: Topology,
    transport: String,
}

impl Group {
    pub(crate) fn new(links: Links) -> Result<Self, Error> {
        let topology = links.topology;
        let mut group = Self { links: Ok(links), topology, transport: "none".to_owned() };
        let lanes = group.run(|links| {
            links.check_partners()?;
            links.wait(|links| Ok(links.partners.iter().all(|it| it.heard != Heard::Nothing)))?;
            links.partners.iter_mut().for_each(|it| it.lanes = links.transport.lanes(it.index));
            Ok(BTreeSet::from_iter(links.partners.iter().flat_map(|it| it.lanes.clone())))
        })?;
        if topology.size > 1 {
            group.transport = Vec::from_iter(lanes).join("+");
        }
        Ok(group)
    }

    /// Returns this rank's number.
    pub fn rank(&self) -> usize {
        self.topology.rank
    }

    /// Returns the number of ranks.
    pub fn size(&self) -> usize {
        self.topology.size
    }

    /// Names the transports and devices to this rank's partners, as in `posix/memory+tcp/eth0`.
    pub fn transport(&self) -> &str {
        &self.transport
    }

    /// Replaces `values` by their wrapping sums over all ranks.
    pub fn all_reduce(&mut self, values: &mut [i64]) -> Result<(), Error> {
        let topology = self.topology;
        self.run(|links| all_reduce(links, topology, Purpose::Sums, values))
    }

    /// Returns every rank's `own` bytes, in rank order. Their lengths may differ.
    pub fn all_gather(&mut self, own: &[u8]) -> Result<Vec<u8>, Error> {
        let topology = self.topology;
        self.run(|links| all_gather(links, topology, own))
    }

    /// Sends and checks heartbeats until another thread sends its result, or returns `None` if that
    /// thread ends without one.
    pub fn wait_for<T>(&mut self, result: &Receiver<T>) -> Result<Option<T>, Error> {
        loop {
            match result.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => self.run(Links::check_partners)?,
                outcome => return Ok(outcome.ok()),
            }
        }
    }

    /// Closes the connections once the partners no longer need them.
    pub fn finish(mut self) {
        self.end(Notice::Finished, Error::Cancelled);
    }

    fn run<T>(&mut self, work: impl FnOnce(&mut Links) -> Result<T, Error>) -> Result<T, Error> {
        let outcome = work(self.links.as_mut().map_err(|error| error.clone())?);
        outcome.inspect_err(|error| self.fail(error.clone()))
    }

    fn fail(&mut self, error: Error) {
        let (rank, fault) = match error {
            Error::Peer { rank, fault, .. } => (rank, fault),
            _ => (self.rank(), Fault::Left),
        };
        self.end(Notice::Failed { rank, fault }, error);
    }

    fn end(&mut self, final_notice: Notice, later_calls: Error) {
        if let Ok(links) = &mut self.links {
            links.close(final_notice);
            self.links = Err(later_calls);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.fail(Error::Cancelled);
    }
}
