//! Describes a rank's end of a transport, until the rank learns who its partners are.

use crate::Error;
use crate::algorithms::Topology;
use crate::transport::Transport;
use crate::wire::{Address, Protocol};

/// `ucx::open` and `tls::open` each return one of these.
pub(crate) struct Port {
    pub(crate) protocol: Protocol,
    /// A message to this rank may have at most this much payload.
    pub(crate) piece_bytes: usize,
    /// Partners connect to this address, which is in the transport's own format.
    pub(crate) address: Vec<u8>,
    pub(crate) resources: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) connect: Connect,
}

/// Starts connecting to the partners, and does not wait for them.
type Connect = Box<dyn FnOnce(&Roster) -> Result<Box<dyn Transport>, Error>>;

/// Describes the group to a rank that has checked all addresses.
pub(crate) struct Roster<'a> {
    pub(crate) topology: Topology,
    pub(crate) addresses: Vec<Address<'a>>,
    /// Every rank can take this much payload in one message.
    pub(crate) piece_bytes: usize,
}

impl Roster<'_> {
    /// Returns each partner's rank and address.
    pub(crate) fn partners(&self) -> impl Iterator<Item = (usize, Address<'_>)> {
        self.topology.partners().map(|rank| (rank, self.addresses[rank]))
    }
}
