//! Follows the connection to one partner, from before it is made until it breaks.

use std::io::{self, ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::ClientConfig;

use super::frames::{BAD_LENGTH, Inbox, prefix};
use super::stream::Stream;
use crate::transport::Broken;
use crate::wire::Channel;

/// A listener with too many handshakes drops the oldest, which may be ours, so a rank dials up to
/// this many times.
const MOST_DIALS: u32 = 8;

/// Says which side makes the connection.
pub(super) enum Role {
    Dials { place: SocketAddr, config: Arc<ClientConfig> },
    Accepts { key: Vec<u8> },
}

pub(super) struct Peer {
    pub(super) rank: usize,
    pub(super) inbox: Inbox,
    role: Role,
    dials: u32,
    stream: Option<Stream>,
    broken: Option<Broken>,
}

impl Peer {
    pub(super) fn new(rank: usize, role: Role, piece_bytes: usize) -> Self {
        Self { rank, inbox: Inbox::new(piece_bytes), role, dials: 0, stream: None, broken: None }
    }

    /// Returns the key of a partner that has yet to connect to this rank.
    pub(super) fn awaited_key(&self) -> Option<&[u8]> {
        match &self.role {
            Role::Accepts { key } if self.stream.is_none() && self.broken.is_none() => Some(key),
            _ => None,
        }
    }

    /// Takes the connection of the awaited partner, or the reason why it cannot come.
    pub(super) fn admit(&mut self, stream: io::Result<Stream>) {
        match stream {
            Ok(stream) => self.stream = Some(stream),
            Err(error) => self.give_up(&error),
        }
    }

    /// Dials, reads and writes as far as it can, and tells whether anything happened.
    pub(super) fn progress(&mut self) -> bool {
        if let (None, None, Role::Dials { place, config }) =
            (&self.stream, &self.broken, &self.role)
        {
            self.dials += 1;
            self.admit(Stream::dial(*place, config));
        }
        let Some(stream) = &mut self.stream else { return false };
        // Reading comes first, since a partner that has left may have said why.
        match self.inbox.fill(stream).and_then(|()| stream.flush()) {
            Ok(()) => stream.has_moved(),
            Err(error) => {
                self.stream = None;
                if !self.may_dial_again(&error) {
                    self.give_up(&error);
                }
                true
            }
        }
    }

    /// What is not sent stays queued, so `progress` will meet any error again.
    pub(super) fn send(&mut self, channel: Channel, header: &[u8], payload: &[u8]) {
        if let Some(stream) = &mut self.stream {
            let prefix = prefix(channel, header.len() + payload.len());
            let _ = stream.send(&[&prefix[..], header, payload].map(IoSlice::new));
        }
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.stream.as_ref().is_some_and(Stream::is_flushed)
    }

    pub(super) fn check(&self) -> Result<(), Broken> {
        self.broken.clone().map_or(Ok(()), Err)
    }

    pub(super) fn interest(&self) -> Option<libc::pollfd> {
        self.stream.as_ref().map(|stream| stream.interest(!self.inbox.is_full()))
    }

    fn may_dial_again(&self, error: &io::Error) -> bool {
        let has_hung_up = matches!(
            error.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
        );
        has_hung_up && !self.inbox.has_heard() && (1..MOST_DIALS).contains(&self.dials)
    }

    fn give_up(&mut self, error: &io::Error) {
        let reason = match &self.role {
            Role::Dials { place, .. } if !self.inbox.has_heard() => format!("at {place}: {error}"),
            _ => error.to_string(),
        };
        self.broken = Some(Broken { reason, is_too_long: error.kind() == BAD_LENGTH });
    }
}
