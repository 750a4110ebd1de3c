//! Cuts an exchange of any size into swaps of pieces that a transport can hold.

use std::ops::Range;
use std::time::Duration;

use bytemuck::Pod;

use crate::algorithms::{PointToPoint, Transfer};
use crate::links::Links;
use crate::partner::Heard;
use crate::wire::{Channel, Header};
use crate::{Error, Fault};

impl Links {
    /// Sends one message and receives one. Even an empty one goes, so both sides check each label,
    /// and neither runs ahead of the other.
    fn swap(&mut self, index: usize, label: u64, payload: &[u8]) -> Result<&[u8], Error> {
        let session = self.options.session;
        let header = Header { session, sequence: self.partners[index].sequence, label };
        let started = self.transport.send(index, Channel::Data, &header.encode(), payload);
        self.wait(|links| {
            let partner = &links.partners[index];
            started.clone().map_err(|cause| partner.broken(cause))?;
            if partner.heard == Heard::Finished(header.sequence) {
                return Err(Fault::OutOfStep.of(partner.rank, "it finished before this exchange"));
            }
            links.transport.has_swapped(index).map_err(|cause| partner.broken(cause))
        })?;

        let partner = &mut self.partners[index];
        partner.sequence = partner.sequence.wrapping_add(1);
        partner.silence = Duration::ZERO;
        match Header::decode(self.transport.end_swap(index), session) {
            Some((theirs, payload)) if theirs == header => Ok(payload),
            _ => Err(Fault::OutOfStep
                .of(partner.rank, "it is in another collective, or one of another size")),
        }
    }
}

impl PointToPoint for Links {
    fn exchange<T: Pod>(
        &mut self,
        transfer: Transfer,
        data: &mut [T],
        merge: impl Fn(&mut [T], &[T]),
    ) -> Result<(), Error> {
        let Transfer { partner, label, mut send, mut receive } = transfer;
        let index = self.partners.iter().position(|known| known.rank == partner);
        let index = index.expect("only partners exchange data");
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
