//! Fetches the next rows from memory a little per word, while the kernel is busy with these.

use firesteel_blocks::Values;

use crate::search::selection::Selection;

/// More prefetches than this at once would wait for each other.
const LONGEST_BURST: usize = 16;

pub(crate) struct Prefetcher {
    pub address: *const u8,
    pub step: usize,
    /// A micro-tile with few words asks for this many further cache lines at its start.
    pub burst: usize,
}

impl Prefetcher {
    /// Prefetching an unmapped address is slow, so this asks for one that is always at hand.
    pub(crate) fn idle() -> Self {
        static AT_HAND: u8 = 0;
        Self { address: &AT_HAND, step: 0, burst: 0 }
    }

    /// Spreads the fetching of `rows` evenly over the coming micro-tiles. It stays idle if the rows
    /// are so scattered that it would mostly fetch the gaps between them.
    #[inline(always)]
    pub(crate) fn over(rows: Selection, columns: usize, Pace { micro_tiles, each }: Pace) -> Self {
        let (start, row_bytes): (*const u8, _) = match rows.rows.dense_values() {
            Some(Values::F64(values)) => (values.as_ptr().cast(), 8 * columns),
            Some(Values::F32(values)) => (values.as_ptr().cast(), 4 * columns),
            None => return Self::idle(),
        };
        match *rows.offsets {
            [first, .., last] if (last.abs_diff(first) as usize) < 3 * rows.offsets.len() => {
                let per_tile =
                    ((last.abs_diff(first) as usize + 1) * row_bytes).div_ceil(micro_tiles.max(1));
                let burst = per_tile.div_ceil(64).saturating_sub(each).min(LONGEST_BURST);
                Self {
                    address: start.wrapping_add((rows.first + first as usize) * row_bytes),
                    step: per_tile.div_ceil(each + burst).min(64),
                    burst,
                }
            }
            _ => Self::idle(),
        }
    }
}

/// Says how often the coming work will prefetch.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    micro_tiles: usize,
    /// Each micro-tile asks for this many cache lines.
    each: usize,
}

impl Pace {
    pub(crate) fn new(micro_tiles: usize, panels: usize, words: usize) -> Self {
        Self { micro_tiles, each: words / 8 * (panels + 1) }
    }
}
