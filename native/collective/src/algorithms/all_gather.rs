//! Gives every rank the bytes of all ranks.

use std::ops::Range;

use super::all_reduce::all_reduce;
use super::point_to_point::{PointToPoint, Purpose, Transfer};
use super::topology::Topology;
use crate::{Error, Fault};

/// Returns every rank's `own` bytes, in rank order. Their lengths may differ.
pub(crate) fn all_gather(
    links: &mut impl PointToPoint,
    topology: Topology,
    own: &[u8],
) -> Result<Vec<u8>, Error> {
    let mut lengths = vec![0; topology.size];
    lengths[topology.rank] = own.len() as i64;
    all_reduce(links, topology, Purpose::RecordLengths, &mut lengths)?;
    let offsets = offsets(&lengths, topology.rank, own.len())?;
    let bytes_of = |ranks: Range<usize>| offsets[ranks.start]..offsets[ranks.end];

    let total = offsets[topology.size];
    let mut gathered = Vec::new();
    gathered.try_reserve_exact(total).map_err(|_| Error::OutOfMemory { bytes: total as u64 })?;
    gathered.resize(total, 0);
    let ours = bytes_of(topology.rank..topology.rank + 1);
    gathered[ours.clone()].copy_from_slice(own);

    let mut copy = |partner, send, receive| {
        let transfer = Transfer { partner, label: Purpose::Records.label(total), send, receive };
        links.exchange(transfer, &mut gathered, <[u8]>::copy_from_slice)
    };
    if let Some(host) = topology.host() {
        copy(host, ours, 0..0)?;
        copy(host, 0..0, 0..total)?;
    }
    if let Some(guest) = topology.guest() {
        copy(guest, 0..0, bytes_of(guest..guest + 1))?;
    }
    for edge in topology.edges() {
        copy(edge.partner, bytes_of(edge.our_side), bytes_of(edge.their_side))?;
    }
    if let Some(guest) = topology.guest() {
        copy(guest, 0..total, 0..0)?;
    }
    Ok(gathered)
}

/// Returns where each rank's bytes start, and then the total. The lengths come from peers.
pub(super) fn offsets(lengths: &[i64], own_rank: usize, own: usize) -> Result<Vec<usize>, Error> {
    let mut offsets = vec![0_usize];
    for (rank, &length) in lengths.iter().enumerate() {
        let end = usize::try_from(length)
            .ok()
            .filter(|&length| rank != own_rank || length == own)
            .and_then(|length| offsets[rank].checked_add(length))
            .ok_or_else(|| Fault::OutOfStep.of(rank, format_args!("a length of {length} bytes")))?;
        offsets.push(end);
    }
    Ok(offsets)
}
