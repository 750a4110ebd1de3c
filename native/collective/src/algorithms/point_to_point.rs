//! Defines the exchange between two ranks that every collective is made of.

use std::ops::Range;

use bytemuck::Pod;

use crate::Error;

/// Describes one exchange with a partner, who makes the mirrored one.
pub(crate) struct Transfer {
    pub(crate) partner: usize,
    /// Names the collective and its size. The exchange fails unless the partner's is equal.
    pub(crate) label: u64,
    pub(crate) send: Range<usize>,
    /// This range is equal to `send`, or does not overlap it.
    pub(crate) receive: Range<usize>,
}

/// Moves data between partners.
pub(crate) trait PointToPoint {
    /// Sends `data[transfer.send]` as it was before the call, and merges what the partner sends into
    /// `data[transfer.receive]`, in one or more pieces.
    fn exchange<T: Pod>(
        &mut self,
        transfer: Transfer,
        data: &mut [T],
        merge: impl Fn(&mut [T], &[T]),
    ) -> Result<(), Error>;
}

/// Goes into each label, so that ranks in different collectives notice that.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Sums,
    RecordLengths,
    Records,
}

impl Purpose {
    pub(super) fn label(self, length: usize) -> u64 {
        (length as u64) << 2 | self as u64
    }
}
