//! Encodes what a rank publishes so that others can connect to it.

use std::fmt;

use super::session::{Session, digest, take};

/// Names the transport of a rank's messages. All ranks of a group have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// The bytes are UCX's major and minor version.
    Ucx([u8; 2]),
    Tls,
}

impl Protocol {
    fn to_bytes(self) -> [u8; 3] {
        match self {
            Self::Ucx([major, minor]) => [0, major, minor],
            Self::Tls => [1, 0, 0],
        }
    }

    fn read(from: &mut &[u8]) -> Option<Self> {
        match take::<[u8; 3]>(from)? {
            [0, major, minor] => Some(Self::Ucx([major, minor])),
            [1, 0, 0] => Some(Self::Tls),
            _ => None,
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ucx([major, minor]) => write!(formatter, "UCX {major}.{minor}"),
            Self::Tls => formatter.write_str("TLS"),
        }
    }
}

/// Holds the address of a rank's port, and what must agree before the transport may see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address<'a> {
    pub(crate) session: Session,
    pub(crate) protocol: Protocol,
    /// The rank takes at most this much payload in one message.
    pub(crate) piece_bytes: u32,
    pub(crate) pid: u32,
    /// The port's address is in the transport's own format.
    pub(crate) port: &'a [u8],
}

impl<'a> Address<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (session, protocol) = (bytemuck::bytes_of(&self.session), self.protocol.to_bytes());
        let (piece_bytes, pid) = (self.piece_bytes.to_le_bytes(), self.pid.to_le_bytes());
        let body = [session, &protocol, &piece_bytes, &pid, self.port].concat();
        [&digest(&body).to_le_bytes()[..], &body].concat()
    }

    /// UCX reads a worker's address without knowing its length, so a damaged one must stop here.
    pub(crate) fn decode(mut bytes: &'a [u8]) -> Option<Self> {
        let is_whole = u64::from_le_bytes(take(&mut bytes)?) == digest(bytes);
        let address = Self {
            session: take(&mut bytes)?,
            protocol: Protocol::read(&mut bytes)?,
            piece_bytes: u32::from_le_bytes(take(&mut bytes)?),
            pid: u32::from_le_bytes(take(&mut bytes)?),
            port: bytes,
        };
        let holds_values = address.piece_bytes as usize >= size_of::<i64>();
        (is_whole && holds_values && !bytes.is_empty()).then_some(address)
    }
}
