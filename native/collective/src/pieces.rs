//! The UCX transport: an exchange goes through the communication memory piece by piece.

use std::ops::Range;
use std::time::Duration;

use bytemuck::Pod;

use crate::algorithms::{Step, Transport};
use crate::links::Links;
use crate::partner::Heard;
use crate::ucx::Buffer;
use crate::wire::{Channel, HEADER_BYTES, Header};
use crate::{Error, Fault};

/// Larger pieces would leave the cache between being copied and being sent.
const LARGEST_PIECE_BYTES: usize = 128 << 10;

/// The most payload for which `memory` holds two messages.
pub(crate) fn piece_bytes(memory: &Buffer) -> usize {
    ((memory.len() / 2 - HEADER_BYTES) / 64 * 64).min(LARGEST_PIECE_BYTES)
}

pub(crate) struct Pieces {
    pub(crate) links: Links,
    outgoing: Buffer,
    incoming: Buffer,
    piece_bytes: usize,
}

impl Pieces {
    /// `piece_bytes` is the same for all ranks.
    pub(crate) fn new(links: Links, mut memory: Buffer, piece_bytes: usize) -> Self {
        let message_bytes = HEADER_BYTES + piece_bytes.next_multiple_of(size_of::<i64>());
        let (outgoing, incoming) =
            (memory.split_off(message_bytes), memory.split_off(message_bytes));
        Self { links, outgoing, incoming, piece_bytes }
    }

    /// Sends one message and receives one. Even an empty one goes, so both sides check each label,
    /// and neither runs ahead of the other.
    fn swap(&mut self, index: usize, label: u64, payload: &[u8]) -> Result<&[u8], Error> {
        let Self { links, outgoing, incoming, .. } = self;
        let (session, partner) = (links.session, &links.partners[index]);
        let header = Header { session, sequence: partner.sequence, label };
        let length = HEADER_BYTES + payload.len();
        outgoing.bytes()[..HEADER_BYTES].copy_from_slice(&header.encode());
        outgoing.bytes()[HEADER_BYTES..length].copy_from_slice(payload);
        let started =
            incoming.receive(session.tag(Channel::Data, partner.rank), u64::MAX).and_then(|()| {
                outgoing.send(
                    length,
                    &partner.endpoint,
                    session.tag(Channel::Data, links.topology.rank),
                )
            });

        let mut received = None;
        links.wait(|links| {
            let partner = &links.partners[index];
            let broken = |status| partner.broken(status);
            started.map_err(broken)?;
            if partner.heard == Heard::Finished(header.sequence) {
                return Err(Fault::OutOfStep.of(partner.rank, "it finished before this exchange"));
            }
            if received.is_none() {
                received = incoming.poll().transpose().map_err(broken)?;
            }
            Ok(outgoing.poll().transpose().map_err(broken)?.is_some() && received.is_some())
        })?;

        let partner = &mut links.partners[index];
        partner.sequence = partner.sequence.wrapping_add(1);
        partner.silence = Duration::ZERO;
        let message = &incoming.bytes()[..received.map_or(0, |received| received.length)];
        match Header::decode(message, session) {
            Some((theirs, payload)) if theirs == header => Ok(payload),
            _ => Err(Fault::OutOfStep
                .of(partner.rank, "it is in another collective, or one of another size")),
        }
    }
}

impl Transport for Pieces {
    fn exchange<T: Pod>(
        &mut self,
        step: Step,
        data: &mut [T],
        merge: impl Fn(&mut [T], &[T]),
    ) -> Result<(), Error> {
        let Step { partner, label, mut send, mut receive } = step;
        let index = self.links.partners.iter().position(|known| known.rank == partner);
        let index = index.expect("steps are taken with partners");
        let piece = self.piece_bytes / size_of::<T>();
        loop {
            let sent = bytemuck::cast_slice(&data[take_front(&mut send, piece)]);
            let payload = self.swap(index, label, sent)?;
            let target = &mut data[take_front(&mut receive, piece)];
            if payload.len() != size_of_val(target) {
                let lengths =
                    format!("{} bytes in place of {}", payload.len(), size_of_val(target));
                return Err(Fault::OutOfStep.of(partner, lengths));
            }
            merge(target, bytemuck::cast_slice(payload));
            if send.is_empty() && receive.is_empty() {
                return Ok(());
            }
        }
    }
}

fn take_front(range: &mut Range<usize>, most: usize) -> Range<usize> {
    let front = range.start..range.end.min(range.start + most);
    range.start = front.end;
    front
}
