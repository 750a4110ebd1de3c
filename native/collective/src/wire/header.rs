//! Encodes the start of every message.

use bytemuck::{Pod, Zeroable};

use super::session::{Session, take};
use crate::Fault;

pub(crate) const HEADER_BYTES: usize = size_of::<Header>();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    pub(crate) session: Session,
    /// Counts the pieces of data that the sender has exchanged with the receiver, and wraps around.
    pub(crate) sequence: u32,
    /// Before data this is the transfer's label, and otherwise it encodes a [`Notice`].
    pub(crate) label: u64,
}

impl Header {
    pub(crate) fn encode(&self) -> [u8; HEADER_BYTES] {
        bytemuck::cast(*self)
    }

    /// Returns the header and the payload, if the message belongs to `session`.
    pub(crate) fn decode(mut message: &[u8], session: Session) -> Option<(Self, &[u8])> {
        let header: Self = take(&mut message)?;
        (header.session == session).then_some((header, message))
    }
}

/// Tells a rank's partners how it is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    Alive,
    /// The sender has done its last collective.
    Finished,
    /// The sender is leaving, because of `rank`.
    Failed {
        rank: usize,
        fault: Fault,
    },
}

impl Notice {
    pub(crate) fn to_label(self) -> u64 {
        match self {
            Self::Alive => 0,
            Self::Finished => 1,
            Self::Failed { rank, fault } => (rank as u64) << 8 | (2 + fault as u64),
        }
    }

    /// `size` is the number of ranks.
    pub(crate) fn from_label(label: u64, size: usize) -> Option<Self> {
        match label {
            0 => Some(Self::Alive),
            1 => Some(Self::Finished),
            _ => Some(Self::Failed {
                rank: usize::try_from(label >> 8).ok().filter(|&rank| rank < size)?,
                fault: *Fault::ALL.get(usize::from(label as u8).checked_sub(2)?)?,
            }),
        }
    }
}
