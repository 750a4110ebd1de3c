//! Screens with centers in the lanes: a few panels of centers against any list of rows.

use std::ops::Range;

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::{LANES, Lanes, Simd};

use super::buffers::Buffers;
use super::kernel::{MAX_TAGGED, PADDING, TwoNearest, keep_least, micro_kernel, with_kernel};
use super::packed::PackedPoints;
use super::prefetcher::Prefetcher;
use super::screen::Screen;
use crate::error::Result;
use crate::search::selection::Selection;

const MAX_PANELS: usize = MAX_TAGGED / LANES;

static TAGS: [Lanes; MAX_PANELS] = {
    let (mut tags, mut slot) = ([Lanes([0.0; LANES]); MAX_PANELS], 0);
    while slot < MAX_PANELS * LANES {
        tags[slot / LANES].0[slot % LANES] = f32::from_bits(slot as u32);
        slot += 1;
    }
    tags
};

impl Screen<'_> {
    /// Packs rows into `buffers.batch`.
    pub(crate) fn pack_batch(&self, chosen: Selection, buffers: &mut Buffers) -> Result<()> {
        let Buffers { batch, packing, found, .. } = buffers;
        found.clear();
        found.try_room(chosen.offsets.len().div_ceil(LANES))?;
        batch.fill(self.packer(), chosen.rows, chosen.indices(), packing)
    }

    /// Screens the rows of `buffers.batch` at `list` against `panels`, into `buffers.found`.
    pub(crate) fn scan_batch(
        &self,
        list: &[u32],
        panels: Range<usize>,
        Buffers { batch, found, .. }: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) {
        let encoding = self.scanned.encoding;
        found.clear();
        with_kernel!(self.isa, encoding, |simd, PAIRS| for start in
            panels.clone().step_by(MAX_PANELS)
        {
            let tagged = self.scanned.panels(start..panels.end.min(start + MAX_PANELS));
            for (chunk, positions) in list.chunks(LANES).enumerate() {
                let rows = Strips::<PAIRS> { batch, words: encoding.words(), positions };
                let mut squared_norms = Lanes::default();
                for (norm, &position) in squared_norms.0.iter_mut().zip(positions) {
                    *norm = batch.squared_norms[position as usize];
                }
                let least = rows.two_nearest(simd, tagged, prefetcher);
                let new = TwoNearest::new(least, (start - panels.start) * LANES, squared_norms);
                match found.get_mut(chunk) {
                    Some(earlier) => earlier.merge(simd, &new),
                    None => found.push(new),
                }
            }
        });
    }
}

/// Up to sixteen rows of a batch.
struct Strips<'a, const PAIRS: bool> {
    batch: &'a PackedPoints,
    words: usize,
    positions: &'a [u32],
}

impl<const PAIRS: bool> Strips<'_, PAIRS> {
    /// Returns each row's smallest and second smallest tagged score.
    #[inline(always)]
    fn two_nearest<S: Simd>(
        &self,
        simd: S,
        panels: &[Lanes],
        prefetcher: &mut Prefetcher,
    ) -> [Lanes; 2] {
        let count = self.positions.len();
        let mut least = [[simd.splat(PADDING); 2]; LANES];
        let mut first = 0;
        while first < count {
            let least = &mut least[first..];
            first += match (count - first, S::MANY_REGISTERS) {
                (..=4, _) => simd.enable(
                    #[inline(always)]
                    || self.strip::<S, 4>(simd, first, panels, least, prefetcher),
                ),
                (_, true) => simd.enable(
                    #[inline(always)]
                    || self.strip::<S, 8>(simd, first, panels, least, prefetcher),
                ),
                (_, false) => simd.enable(
                    #[inline(always)]
                    || self.strip::<S, 6>(simd, first, panels, least, prefetcher),
                ),
            };
        }
        merge_least::<S, 8>(simd, &mut least);
        merge_least::<S, 4>(simd, &mut least);
        merge_least::<S, 2>(simd, &mut least);
        merge_least::<S, 1>(simd, &mut least);
        [simd.store(least[0][0]), simd.store(least[0][1])]
    }

    /// Compares `ROWS` rows from `first` on with all panels. Returns how many rows that covered.
    #[inline(always)]
    fn strip<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        first: usize,
        panels: &[Lanes],
        least: &mut [[S::Vector; 2]],
        prefetcher: &mut Prefetcher,
    ) -> usize {
        let rows = &self.batch.some::<ROWS>(&self.positions[first..], self.words);
        let len = 1 + usize::from(PAIRS) + self.words;
        let (mut panels, mut tags) = (panels, &TAGS[..]);
        while !panels.is_empty() {
            let done = if S::MANY_REGISTERS && panels.len() > len {
                fold(
                    simd,
                    micro_kernel::<S, PAIRS, ROWS, 2>(simd, rows, panels, prefetcher),
                    tags,
                    least,
                )
            } else {
                fold(
                    simd,
                    micro_kernel::<S, PAIRS, ROWS, 1>(simd, rows, panels, prefetcher),
                    tags,
                    least,
                )
            };
            (panels, tags) = (&panels[done * len..], &tags[done..]);
        }
        ROWS
    }
}

/// Tags the `scores` and takes them into each row's two `least`. Returns how many panels that
/// covered.
#[inline(always)]
fn fold<S: Simd, const ROWS: usize, const PANELS: usize>(
    simd: S,
    scores: [[S::Vector; PANELS]; ROWS],
    tags: &[Lanes],
    least: &mut [[S::Vector; 2]],
) -> usize {
    let (least, tags) = (&mut least[..ROWS], &tags[..PANELS]);
    for row in 0..ROWS {
        for panel in 0..PANELS {
            keep_least(
                simd,
                &mut least[row],
                simd.tag(scores[row][panel], simd.load(&tags[panel])),
            );
        }
    }
    PANELS
}

/// Merges each row's lanes pairwise, and packs two rows into one vector. After four such steps, row
/// `i` has its two least scores in lane `i`.
#[inline(always)]
fn merge_least<S: Simd, const GROUP: usize>(simd: S, least: &mut [[S::Vector; 2]; LANES]) {
    for row in 0..GROUP {
        let [a, b] = simd.interleave::<GROUP>(least[row][0], least[row + GROUP][0]);
        let [c, d] = simd.interleave::<GROUP>(least[row][1], least[row + GROUP][1]);
        least[row] = [simd.min(a, b), simd.min(simd.max(a, b), simd.min(c, d))];
    }
}
