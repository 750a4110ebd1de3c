//! Cuts a stream of bytes into messages. Each has a prefix with its channel and its length.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};

use crate::wire::{Channel, HEADER_BYTES};

const PREFIX_BYTES: usize = 4;

/// A message whose length does not fit its channel gives this kind of error.
pub(super) const BAD_LENGTH: ErrorKind = ErrorKind::FileTooLarge;

pub(super) fn prefix(channel: Channel, length: usize) -> [u8; PREFIX_BYTES] {
    ((length as u32) << 1 | channel as u32).to_le_bytes()
}

/// Holds what has come from one partner.
///
/// A partner may send a piece long before this rank is ready for it, but never two. The inbox holds
/// that piece, so that the heartbeats behind it can be read.
#[derive(Default)]
pub(super) struct Inbox {
    prefix: [u8; PREFIX_BYTES],
    /// Counts the bytes of the current message that have come, with its prefix.
    filled: usize,
    notice: [u8; HEADER_BYTES],
    notices: VecDeque<[u8; HEADER_BYTES]>,
    piece: Vec<i64>,
    /// Holds the length of a piece that is whole.
    piece_length: Option<usize>,
    has_heard: bool,
}

impl Inbox {
    /// `piece_bytes` is the most payload of a piece.
    pub(super) fn new(piece_bytes: usize) -> Self {
        let piece = vec![0; (HEADER_BYTES + piece_bytes).div_ceil(size_of::<i64>())];
        Self { piece, ..Self::default() }
    }

    /// Reads until `source` would block, or the inbox is full.
    pub(super) fn fill(&mut self, source: &mut impl Read) -> io::Result<()> {
        while !self.is_full() {
            match source.read(self.missing_bytes()?) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                outcome => self.filled += outcome?,
            }
            self.has_heard = true;
            self.keep_if_whole();
        }
        Ok(())
    }

    /// Tells whether the next message is a piece, and must wait until the last one has been taken.
    pub(super) fn is_full(&self) -> bool {
        self.has_piece() && matches!(self.current(), Some((Channel::Data, _)))
    }

    /// Tells whether any byte has come.
    pub(super) fn has_heard(&self) -> bool {
        self.has_heard
    }

    pub(super) fn has_piece(&self) -> bool {
        self.piece_length.is_some()
    }

    pub(super) fn take_piece(&mut self) -> &[u8] {
        &bytemuck::cast_slice(&self.piece)[..self.piece_length.take().unwrap_or(0)]
    }

    pub(super) fn take_notice(&mut self) -> Option<[u8; HEADER_BYTES]> {
        self.notices.pop_front()
    }

    /// Returns the channel and length of the message that is coming, once its prefix is here.
    fn current(&self) -> Option<(Channel, usize)> {
        let word = u32::from_le_bytes(self.prefix);
        let is_data = word & 1 == Channel::Data as u32;
        let channel = if is_data { Channel::Data } else { Channel::Notices };
        (self.filled >= PREFIX_BYTES).then_some((channel, word as usize >> 1))
    }

    fn missing_bytes(&mut self) -> io::Result<&mut [u8]> {
        let Some((channel, length)) = self.current() else {
            return Ok(&mut self.prefix[self.filled..]);
        };
        let room = match channel {
            Channel::Data => bytemuck::cast_slice_mut(&mut self.piece),
            Channel::Notices => &mut self.notice[..],
        };
        if !(HEADER_BYTES..=room.len()).contains(&length) {
            return Err(io::Error::new(BAD_LENGTH, format!("a message of {length} bytes")));
        }
        Ok(&mut room[self.filled - PREFIX_BYTES..length])
    }

    fn keep_if_whole(&mut self) {
        let Some((channel, length)) = self.current() else { return };
        if self.filled == PREFIX_BYTES + length.max(HEADER_BYTES) {
            self.filled = 0;
            match channel {
                Channel::Data => self.piece_length = Some(length),
                Channel::Notices => self.notices.push_back(self.notice),
            }
        }
    }
}
