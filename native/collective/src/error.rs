//! Says what can go wrong, in words fit for users.

use std::fmt;

/// Says why a collective, or getting ready for one, failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    /// `rank` failed first, even if another rank passed on the news.
    #[error("rank {rank} {fault} ({detail})")]
    Peer { rank: usize, fault: Fault, detail: String },
    /// UCX or TLS cannot be used here with these options or addresses.
    #[error("{0}")]
    Setup(String),
    #[error("cannot allocate {bytes} bytes for the ranks' gathered records")]
    OutOfMemory { bytes: u64 },
}

/// Says how a rank failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// It never answered.
    #[error("is unreachable")]
    Unreachable,
    /// Its process or its connection ended.
    #[error("was lost")]
    Lost,
    /// It sent nothing for the whole time-out: it is frozen, or the link drops packets.
    #[error("stopped answering")]
    Silent,
    /// It gave up, because it was cancelled or its own work failed.
    #[error("left")]
    Left,
    /// It sent something other than the message due.
    #[error("is out of step")]
    OutOfStep,
}

impl Fault {
    pub(crate) const ALL: [Self; 5] =
        [Self::Unreachable, Self::Lost, Self::Silent, Self::Left, Self::OutOfStep];

    pub(crate) fn of(self, rank: usize, detail: impl fmt::Display) -> Error {
        Error::Peer { rank, fault: self, detail: detail.to_string() }
    }
}
