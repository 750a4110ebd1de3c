//! Sends notices and pieces as UCX's tagged messages, through the communication memory.

use std::rc::Rc;
use std::time::Duration;

use super::buffer::Buffer;
use super::endpoint::Endpoint;
use super::worker::Worker;
use crate::Error;
use crate::transport::{Broken, Transport};
use crate::wire::{Channel, HEADER_BYTES, SENDER_BITS, Session};

pub(super) struct Peer {
    pub(super) rank: usize,
    pub(super) endpoint: Endpoint,
    /// Holds the notice that is on its way to this peer.
    pub(super) outbox: Buffer,
}

pub(crate) struct Connections {
    // Endpoints close first, which ends the requests on the buffers.
    pub(super) peers: Vec<Peer>,
    /// Receives one notice at a time, from any peer.
    pub(super) inbox: Buffer,
    pub(super) outgoing: Buffer,
    pub(super) incoming: Buffer,
    /// Holds the length of the piece in `incoming`, once it has come.
    pub(super) received_bytes: Option<usize>,
    pub(super) worker: Rc<Worker>,
    pub(super) session: Session,
    pub(super) rank: usize,
}

impl Transport for Connections {
    fn progress(&mut self) -> bool {
        self.worker.progress()
    }

    fn sleep(&mut self, limit: Duration) {
        self.worker.sleep(limit);
    }

    fn check(&self, partner: usize) -> Result<(), Broken> {
        self.peers[partner].endpoint.check()
    }

    fn lanes(&self, partner: usize) -> Vec<String> {
        self.peers[partner].endpoint.lanes()
    }

    fn has_room(&mut self, partner: usize) -> bool {
        self.peers[partner].outbox.poll().is_some()
    }

    fn send(
        &mut self,
        partner: usize,
        channel: Channel,
        header: &[u8],
        payload: &[u8],
    ) -> Result<(), Broken> {
        let peer = &mut self.peers[partner];
        let buffer = match channel {
            Channel::Notices => &mut peer.outbox,
            Channel::Data => {
                self.incoming.receive(self.session.tag(channel, peer.rank), u64::MAX)?;
                &mut self.outgoing
            }
        };
        let length = HEADER_BYTES + payload.len();
        buffer.bytes()[..HEADER_BYTES].copy_from_slice(header);
        buffer.bytes()[HEADER_BYTES..length].copy_from_slice(payload);
        buffer.send(length, &peer.endpoint, self.session.tag(channel, self.rank))
    }

    fn take_notice(&mut self) -> Result<Option<(usize, [u8; HEADER_BYTES])>, Error> {
        loop {
            if self.inbox.is_idle() {
                let tag = self.session.tag(Channel::Notices, 0);
                self.inbox.receive(tag, !SENDER_BITS).map_err(|Broken { reason, .. }| {
                    Error::Setup(format!("UCX cannot receive messages: {reason}"))
                })?;
            }
            match self.inbox.poll() {
                None => return Ok(None),
                Some(Ok(received)) => match self.inbox.bytes()[..received.length].try_into() {
                    Ok(notice) => {
                        return Ok(Some(((received.sender_tag & SENDER_BITS) as usize, notice)));
                    }
                    Err(_) => log::debug!("dropped a notice of {} bytes", received.length),
                },
                Some(Err(Broken { reason, .. })) => log::debug!("dropped a notice: {reason}"),
            }
        }
    }

    fn has_swapped(&mut self, _: usize) -> Result<bool, Broken> {
        if self.received_bytes.is_none() {
            self.received_bytes = self.incoming.poll().transpose()?.map(|piece| piece.length);
        }
        Ok(self.outgoing.poll().transpose()?.is_some() && self.received_bytes.is_some())
    }

    fn end_swap(&mut self, _: usize) -> &[u8] {
        &self.incoming.bytes()[..self.received_bytes.take().unwrap_or(0)]
    }
}
