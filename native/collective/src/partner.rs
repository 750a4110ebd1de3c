//! One partner: its connection, and what we have heard from it.

use std::time::Duration;

use crate::process::Process;
use crate::ucx::{Buffer, Endpoint, SHARED_MEMORY, Status};
use crate::wire::{HEADER_BYTES, Header, Notice, Session};
use crate::{Error, Fault};

/// The last word from a partner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heard {
    Nothing,
    Alive,
    /// It will exchange no piece with this sequence number or a later one.
    Finished(u32),
    Leaving,
}

pub(crate) struct Partner {
    pub(crate) rank: usize,
    pub(crate) endpoint: Endpoint,
    /// What the connection runs on, once the partner has answered.
    pub(crate) lanes: Vec<String>,
    pid: u32,
    pub(crate) process: Process,
    /// The number of the next piece of data, in both directions.
    pub(crate) sequence: u32,
    pub(crate) heard: Heard,
    pub(crate) silence: Duration,
    /// Waits here while the notice before it is still on its way.
    unsent: Option<Notice>,
    outbox: Buffer,
}

impl Partner {
    pub(crate) fn new(rank: usize, pid: u32, endpoint: Endpoint, outbox: Buffer) -> Self {
        let (heard, silence) = (Heard::Nothing, Duration::ZERO);
        Self {
            rank,
            endpoint,
            lanes: Vec::new(),
            pid,
            process: Process::Running,
            sequence: 0,
            heard,
            silence,
            unsent: None,
            outbox,
        }
    }

    /// Queues a notice for `flush`, in place of any that has not left yet, and takes a pulse.
    pub(crate) fn beat(&mut self, notice: Notice) {
        if self.lanes.iter().any(|lane| lane == SHARED_MEMORY) {
            self.process = Process::of(self.pid);
        }
        self.unsent = Some(notice);
    }

    /// Sends the queued notice if there is room. A broken connection shows in `check` instead.
    pub(crate) fn flush(&mut self, session: Session, tag: u64) {
        if self.outbox.poll().is_some()
            && let Some(notice) = self.unsent.take()
        {
            let header = Header { session, sequence: self.sequence, label: notice.to_label() };
            self.outbox.bytes().copy_from_slice(&header.encode());
            let _ = self.outbox.send(HEADER_BYTES, &self.endpoint, tag);
        }
    }

    /// Whether both sides have said their last word, or the partner cannot.
    pub(crate) fn has_parted(&self, timeout: Duration) -> bool {
        let is_told = self.unsent.is_none() && self.outbox.is_idle();
        let has_told = matches!(self.heard, Heard::Finished(_) | Heard::Leaving);
        (is_told && has_told) || self.check(timeout).is_err()
    }

    /// Fails if the connection is broken or has been silent for `timeout`.
    pub(crate) fn check(&self, timeout: Duration) -> Result<(), Error> {
        self.endpoint.check().map_err(|status| self.broken(status))?;
        if self.process == Process::Zombie {
            return Err(Fault::Lost.of(self.rank, "its process has ended"));
        }
        if self.silence < timeout {
            return Ok(());
        }
        let fault = if self.heard == Heard::Nothing { Fault::Unreachable } else { Fault::Silent };
        Err(fault.of(self.rank, format_args!("nothing heard for {timeout:?}")))
    }

    /// The error for a failed request to or from this partner.
    pub(crate) fn broken(&self, status: Status) -> Error {
        let fault = match self.heard {
            _ if status.is_truncation() => Fault::OutOfStep,
            Heard::Nothing => Fault::Unreachable,
            _ => Fault::Lost,
        };
        fault.of(self.rank, status)
    }
}
