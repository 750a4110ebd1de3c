//! Sends notices and pieces on one TLS stream, so that a heartbeat tests the data's own path.

use std::io;
use std::time::Duration;

use super::listener::Listener;
use super::peer::Peer;
use crate::Error;
use crate::transport::{Broken, Transport};
use crate::wire::{Channel, HEADER_BYTES};

pub(super) const LANE: &str = "tls/tcp";

pub(crate) struct Connections {
    pub(super) peers: Vec<Peer>,
    /// The listener closes as soon as the last partner has connected.
    pub(super) listener: Option<Listener>,
}

impl Connections {
    /// Tells whether a partner has come, or turned out not to be able to.
    fn admit_partners(&mut self) -> bool {
        let Some(listener) = &mut self.listener else { return false };
        let mut awaited: Vec<_> =
            self.peers.iter_mut().filter(|peer| peer.awaited_key().is_some()).collect();
        let before = awaited.len();
        match listener.progress() {
            Ok(proved) => {
                for (key, stream) in proved {
                    let owner = awaited.iter().position(|peer| peer.awaited_key() == Some(&key));
                    if let Some(owner) = owner {
                        awaited.swap_remove(owner).admit(Ok(stream));
                    }
                }
            }
            Err(error) => {
                let refusal = || io::Error::other(format!("cannot accept it here: {error}"));
                awaited.drain(..).for_each(|peer| peer.admit(Err(refusal())));
            }
        }
        if awaited.is_empty() {
            self.listener = None;
        }
        awaited.len() < before
    }
}

impl Transport for Connections {
    fn progress(&mut self) -> bool {
        let has_admitted = self.admit_partners();
        self.peers.iter_mut().fold(has_admitted, |has_moved, peer| peer.progress() | has_moved)
    }

    fn sleep(&mut self, limit: Duration) {
        let listener = self.listener.iter().flat_map(Listener::interests);
        let mut sockets: Vec<_> =
            self.peers.iter().filter_map(Peer::interest).chain(listener).collect();
        // SAFETY: the count is the vector's own. Being interrupted only ends the sleep early.
        unsafe { libc::poll(sockets.as_mut_ptr(), sockets.len() as _, limit.as_millis() as _) };
    }

    fn check(&self, partner: usize) -> Result<(), Broken> {
        self.peers[partner].check()
    }

    fn lanes(&self, _: usize) -> Vec<String> {
        vec![LANE.to_owned()]
    }

    fn has_room(&mut self, partner: usize) -> bool {
        self.peers[partner].is_flushed()
    }

    fn send(
        &mut self,
        partner: usize,
        channel: Channel,
        header: &[u8],
        payload: &[u8],
    ) -> Result<(), Broken> {
        self.peers[partner].send(channel, header, payload);
        Ok(())
    }

    fn take_notice(&mut self) -> Result<Option<(usize, [u8; HEADER_BYTES])>, Error> {
        Ok(self.peers.iter_mut().find_map(|peer| Some((peer.rank, peer.inbox.take_notice()?))))
    }

    fn has_swapped(&mut self, partner: usize) -> Result<bool, Broken> {
        let peer = &self.peers[partner];
        peer.check().map(|()| peer.inbox.has_piece() && peer.is_flushed())
    }

    fn end_swap(&mut self, partner: usize) -> &[u8] {
        self.peers[partner].inbox.take_piece()
    }
}
