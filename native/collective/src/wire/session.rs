//! Tells one group's messages from those of any other.

use bytemuck::{Pod, Zeroable, bytes_of};

pub(crate) const MAX_RANKS: usize = 1 << 20;

/// Holds what the members of one group share, and strangers lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Session {
    /// The token is random, so that a stranger cannot guess it.
    pub token: [u8; 16],
    /// The attempt tells a fit's messages from those that it sent before a recovery.
    pub attempt: u32,
}

/// Keeps the data between two partners apart from their notices.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Data,
    Notices,
}

/// These bits of a tag hold the sender's rank.
pub(crate) const SENDER_BITS: u64 = MAX_RANKS as u64 - 1;

impl Session {
    /// Returns a tag with a digest of the session, so that UCX drops most strangers' messages.
    pub(crate) fn tag(self, channel: Channel, sender: usize) -> u64 {
        let key = digest(bytes_of(&self));
        (key << 1 | channel as u64) << MAX_RANKS.ilog2() | sender as u64
    }
}

/// Reads a value off the front of `from`.
pub(super) fn take<T: Pod>(from: &mut &[u8]) -> Option<T> {
    from.split_off(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// Computes the FNV-1a hash. It tells accidents apart, not forgeries.
pub(super) fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
