//! Scores any list of rows approximately against a few panels of centers. A panel is sixteen
//! centers, one in each SIMD lane.

use std::ops::Range;

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, with_pairs};

use super::all_pairs::AllPairs;
use super::buffers::Buffers;
use super::bytes::ByteCenters;
use super::kernel::{MAX_TAGGED, PADDING, QUADS, TwoNearest, heading, keep_least, with_kernel};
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

    /// Screens the `chosen` rows of `buffers.batch` against `panels`, into `buffers.found`.
    pub(crate) fn scan_batch(
        &self,
        chosen: &[u32],
        panels: Range<usize>,
        Buffers { batch, found, .. }: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) {
        let pairs = AllPairs { points: batch, chosen, panels: self.scanned.panels(panels) };
        with_kernel!(self.isa, self.scanned.encoding, |simd, WORD| {
            two_nearest::<_, WORD>(simd, pairs, found, prefetcher);
        });
    }

    /// Does what [`Screen::scan_batch`] does in half the time, from `buffers.rounded`. Only the best
    /// scores are of use, and only as lower bounds.
    pub(crate) fn estimate_batch(
        &self,
        bytes: &ByteCenters,
        chosen: &[u32],
        panels: Range<usize>,
        Buffers { rounded, found, .. }: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) {
        let displacement = bytes.largest_displacement(panels.clone());
        let pairs = AllPairs { points: &rounded.packed, chosen, panels: bytes.panels(panels) };
        with_pairs!(self.isa, |simd| {
            two_nearest::<_, QUADS>(simd, pairs, found, prefetcher);
            for (found, chosen) in found.iter_mut().zip(chosen.chunks(LANES)) {
                let moved = gather(&rounded.displacements, chosen);
                for (score, moved) in found.best.0.iter_mut().zip(moved.0) {
                    *score = (score.max(0.0).sqrt() - (moved + displacement)).max(0.0).powi(2);
                }
                // The displacements already cover the error that grows with a row's length.
                found.squared_norms = Lanes::default();
            }
        });
    }
}

/// Leaves in `found` the two nearest centers of each sixteen rows.
#[inline(always)]
fn two_nearest<S: Simd, const WORD: usize>(
    simd: S,
    AllPairs { points, chosen, panels }: AllPairs<Vec<Lanes>>,
    found: &mut Vec<TwoNearest>,
    prefetcher: &mut Prefetcher,
) {
    found.clear();
    let runs = panels.chunks(MAX_PANELS * (heading(WORD) + points.words));
    for (start, panels) in (0..).step_by(MAX_TAGGED).zip(runs) {
        for (chunk, chosen) in chosen.chunks(LANES).enumerate() {
            let least = simd.enable(
                #[inline(always)]
                || two_least::<S, WORD>(simd, AllPairs { points, chosen, panels }, prefetcher),
            );
            let new = TwoNearest::new(simd, least, start, gather(&points.squared_norms, chosen));
            match found.get_mut(chunk) {
                Some(earlier) => earlier.merge(simd, &new),
                None => found.push(new),
            }
        }
    }
}

/// Returns the least and the second least tagged score of up to sixteen rows. Bytes skip the second.
#[inline(always)]
fn two_least<S: Simd, const WORD: usize>(
    simd: S,
    pairs: AllPairs<Vec<Lanes>>,
    prefetcher: &mut Prefetcher,
) -> [S::Vector; 2] {
    let mut least = [[simd.splat(PADDING); 2]; LANES];
    pairs.score::<S, WORD, 2>(
        simd,
        prefetcher,
        #[inline(always)]
        |first, panel, scores| {
            let (least, tags) = (&mut least[first..][..scores.len()], simd.load(&TAGS[panel]));
            for row in 0..scores.len() {
                let (least, score) = (&mut least[row], simd.tag(scores[row], tags));
                if WORD == QUADS {
                    least[0] = simd.min(least[0], score)
                } else {
                    keep_least(simd, least, score)
                }
            }
        },
    );
    if WORD == QUADS {
        let mut best = [simd.splat(0.0); LANES];
        (0..LANES).for_each(|row| best[row] = least[row][0]);
        return [simd.load(&Fold::Min.of_each(simd, &mut best)); 2];
    }
    merge_least::<S, 8>(simd, &mut least);
    merge_least::<S, 4>(simd, &mut least);
    merge_least::<S, 2>(simd, &mut least);
    merge_least::<S, 1>(simd, &mut least);
    least[0]
}

#[inline(always)]
fn gather(values: &[f32], chosen: &[u32]) -> Lanes {
    let mut lanes = Lanes::default();
    lanes.0.iter_mut().zip(chosen).for_each(|(lane, &at)| *lane = values[at as usize]);
    lanes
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
