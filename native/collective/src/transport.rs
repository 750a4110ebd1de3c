//! Defines what UCX and TLS each do to move messages between partners.

use std::time::Duration;

use crate::Error;
use crate::wire::{Channel, HEADER_BYTES};

/// Larger pieces would leave the cache between being copied and being sent.
pub(crate) const LARGEST_PIECE_BYTES: usize = 128 << 10;

/// Moves messages between a rank and its partners. A partner is named by its place in
/// `Topology::partners`.
///
/// Each connection carries notices and pieces of data. Notices arrive even while a piece waits for
/// its receiver. Only `sleep` waits.
pub(crate) trait Transport {
    /// Advances all transfers, and tells whether anything happened.
    fn progress(&mut self) -> bool;

    /// Sleeps until there may be progress to make, but no longer than `limit`.
    fn sleep(&mut self, limit: Duration);

    /// Fails once the connection has been found broken.
    fn check(&self, partner: usize) -> Result<(), Broken>;

    /// Returns what the connection runs on, each as `transport/device`.
    fn lanes(&self, partner: usize) -> Vec<String>;

    /// Tells whether earlier notices have left, so that there is room for another.
    fn has_room(&mut self, partner: usize) -> bool;

    /// Starts sending a notice, which needs room, or a piece of data. A piece starts a swap, in
    /// which the partner's piece is received. There is only one swap at a time.
    fn send(
        &mut self,
        partner: usize,
        channel: Channel,
        header: &[u8],
        payload: &[u8],
    ) -> Result<(), Broken>;

    /// Returns the next notice that has arrived, with the rank that it claims to come from.
    fn take_notice(&mut self) -> Result<Option<(usize, [u8; HEADER_BYTES])>, Error>;

    /// Tells whether both pieces of the swap have moved.
    fn has_swapped(&mut self, partner: usize) -> Result<bool, Broken>;

    /// Ends the swap, and returns the header and payload that came, aligned for `i64`.
    fn end_swap(&mut self, partner: usize) -> &[u8];
}

/// Says why a connection is of no more use.
#[derive(Clone, Debug)]
pub(crate) struct Broken {
    pub(crate) reason: String,
    /// The partner sent more than a message may hold.
    pub(crate) is_too_long: bool,
}
