//! Divides the memory among a worker's buffers, and later connects it to the rank's partners.

use std::rc::Rc;

use super::buffer::Buffer;
use super::connections::{Connections, Peer};
use super::endpoint::Endpoint;
use super::library::Ucx;
use super::memory::Memory;
use super::opening::{Opened, check_descriptors, explain, open_best};
use crate::port::{Port, Roster};
use crate::transport::LARGEST_PIECE_BYTES;
use crate::wire::{HEADER_BYTES, MAX_RANKS, Protocol};
use crate::{Error, Fault, Options, UcxOptions};

/// This is room for one notice to each partner that a rank can have, and for one to receive.
const NOTICE_BYTES: usize = (MAX_RANKS.ilog2() as usize + 2) * HEADER_BYTES;

/// With less memory than this, the notices would leave too little for data.
const MIN_MEMORY_BYTES: usize = 4 << 10;

/// Opens a worker, all of whose messages will pass through `memory`.
pub(crate) fn open(
    ucx: &'static Ucx,
    choice: &UcxOptions,
    mut memory: Box<dyn Memory>,
    &Options { host, session, .. }: &Options,
) -> Result<Port, Error> {
    let bytes = memory.region().len();
    if bytes < MIN_MEMORY_BYTES {
        return Err(Error::Setup(format!(
            "communication needs {MIN_MEMORY_BYTES} bytes of memory, but got {bytes}"
        )));
    }
    let Opened { worker, address, resources, warnings } = open_best(ucx, host, choice)?;
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let (worker, opened) = (Rc::new(worker), resources.join(", "));
    let mut data = Buffer::over(memory, &worker);
    let mut notices = data.split_off(NOTICE_BYTES);
    // The rest of the memory holds one outgoing and one incoming piece.
    let piece_bytes = ((data.len() / 2 - HEADER_BYTES) / 64 * 64).min(LARGEST_PIECE_BYTES);
    let protocol = Protocol::Ucx(ucx.release());

    let connect = Box::new(move |roster: &Roster| {
        let mut peers = Vec::new();
        for (rank, address) in roster.partners() {
            assert_eq!(address.protocol, protocol);
            // SAFETY: the address is of our release, and only a whole one is decoded.
            let endpoint = unsafe { Endpoint::new(&worker, address.port) }.or_else(|status| {
                // This process may have run out of descriptors, which is not the partner's fault.
                check_descriptors()?;
                let reason = explain(status);
                Err(Fault::Unreachable.of(rank, format_args!("{reason}; opened here: {opened}")))
            })?;
            peers.push(Peer { rank, endpoint, outbox: notices.split_off(HEADER_BYTES) });
        }
        let message_bytes = HEADER_BYTES + roster.piece_bytes.next_multiple_of(size_of::<i64>());
        Ok(Box::new(Connections {
            peers,
            inbox: notices.split_off(HEADER_BYTES),
            outgoing: data.split_off(message_bytes),
            incoming: data.split_off(message_bytes),
            received_bytes: None,
            worker,
            session,
            rank: roster.topology.rank,
        }) as _)
    });
    Ok(Port { protocol, piece_bytes, address, resources, warnings, connect })
}
