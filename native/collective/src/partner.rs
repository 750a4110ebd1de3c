//! Tracks what one partner has said, and which notice it has yet to get.

use std::time::Duration;

use crate::process::Process;
use crate::transport::{Broken, Transport};
use crate::ucx::SHARED_MEMORY;
use crate::wire::{Channel, Header, Notice, Session};
use crate::{Error, Fault};

/// Records the latest notice from a partner.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Heard {
    #[default]
    Nothing,
    Alive,
    /// It will exchange no piece with this sequence number or a later one.
    Finished(u32),
    Leaving,
}

#[derive(Default)]
pub(crate) struct Partner {
    /// The transport knows the partner by this number.
    pub(crate) index: usize,
    pub(crate) rank: usize,
    /// Names what the connection runs on, once the partner has answered.
    pub(crate) lanes: Vec<String>,
    pid: u32,
    pub(crate) process: Process,
    /// Counts the pieces of data that were swapped with the partner.
    pub(crate) sequence: u32,
    pub(crate) heard: Heard,
    pub(crate) silence: Duration,
    /// A notice waits here while the one before it is still on its way.
    unsent: Option<Notice>,
}

impl Partner {
    pub(crate) fn new(index: usize, rank: usize, pid: u32) -> Self {
        Self { index, rank, pid, ..Self::default() }
    }

    /// Queues a notice for `flush`, in place of any that has not left yet. If the partner is on
    /// this host, it also looks at its process.
    pub(crate) fn beat(&mut self, notice: Notice) {
        if self.lanes.iter().any(|lane| lane == SHARED_MEMORY) {
            self.process = Process::of(self.pid);
        }
        self.unsent = Some(notice);
    }

    /// Sends the queued notice if there is room.
    pub(crate) fn flush(&mut self, transport: &mut dyn Transport, session: Session) {
        if transport.has_room(self.index)
            && let Some(notice) = self.unsent.take()
        {
            let header = Header { session, sequence: self.sequence, label: notice.to_label() };
            // A broken connection shows in `check` too.
            let _ = transport.send(self.index, Channel::Notices, &header.encode(), &[]);
        }
    }

    /// Tells whether both sides have sent their final notice, or the partner cannot.
    pub(crate) fn has_closed(&self, transport: &mut dyn Transport, timeout: Duration) -> bool {
        let is_told = self.unsent.is_none() && transport.has_room(self.index);
        let has_told = matches!(self.heard, Heard::Finished(_) | Heard::Leaving);
        (is_told && has_told) || self.check(transport, timeout).is_err()
    }

    /// Fails if the connection is broken or has been silent for `timeout`.
    pub(crate) fn check(&self, transport: &dyn Transport, timeout: Duration) -> Result<(), Error> {
        transport.check(self.index).map_err(|cause| self.broken(cause))?;
        if self.process == Process::Zombie {
            return Err(Fault::Lost.of(self.rank, "its process has ended"));
        }
        if self.silence < timeout {
            return Ok(());
        }
        let fault = if self.heard == Heard::Nothing { Fault::Unreachable } else { Fault::Silent };
        Err(fault.of(self.rank, format_args!("nothing heard for {timeout:?}")))
    }

    /// Returns the error for a failed transfer to or from this partner.
    pub(crate) fn broken(&self, cause: Broken) -> Error {
        let fault = match self.heard {
            _ if cause.is_too_long => Fault::OutOfStep,
            Heard::Nothing => Fault::Unreachable,
            _ => Fault::Lost,
        };
        fault.of(self.rank, cause.reason)
    }
}
