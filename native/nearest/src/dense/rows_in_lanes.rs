//! Screens with rows in the lanes: a few panels of rows against any list of centers.

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::{LANES, Lanes, Simd, with_simd};

use super::all_pairs::{AllPairs, MOST_POINTS, points_at_once};
use super::buffers::Buffers;
use super::kernel::{MAX_TAGGED, PADDING, TwoNearest, keep_least, with_kernel};
use super::prefetcher::{Pace, Prefetcher};
use super::screen::Screen;
use crate::error::Result;
use crate::search::selection::Selection;

/// This many rows are screened together.
pub(crate) const TILE_ROWS: usize = PANELS * LANES;
/// A tile has this many panels of rows.
pub(crate) const PANELS: usize = 3;

impl Screen<'_> {
    /// Packs up to [`TILE_ROWS`] rows into `buffers.panels`.
    pub(crate) fn pack_panels(&self, tile: Selection, buffers: &mut Buffers) -> Result<()> {
        let (encoding, len) = (self.scanned.encoding, self.scanned.encoding.panel_len());
        buffers.panels.try_resize(PANELS * len, Lanes::default())?;
        buffers.packing.prepare(encoding, tile.rows, true)?;
        let Buffers { panels, packing, .. } = buffers;
        // What another precision left in an unused panel could read as NaN.
        panels[tile.offsets.len().div_ceil(LANES) * len..].fill(Lanes::default());
        let each = panels.chunks_exact_mut(len).zip(tile.offsets.chunks(LANES));
        with_simd!(self.isa, |simd| for (panel, offsets) in each {
            let mut indices = [tile.first + offsets[0] as usize; LANES];
            for (index, &offset) in indices.iter_mut().zip(offsets) {
                *index = tile.first + offset as usize;
            }
            encoding.pack_panel(simd, &self.frame, tile.rows, &indices, panel, packing);
        });
        Ok(())
    }

    /// Scores the `panels` of a whole tile against the `chosen` centers. `kept` needs room for
    /// [`MOST_POINTS`] more, which may be overwritten.
    pub(crate) fn score_tile(
        &self,
        panels: &[Lanes],
        chosen: &[u32],
        kept: &mut [[Lanes; PANELS]],
    ) {
        let pairs = AllPairs { points: &self.scanned.packed, chosen, panels };
        with_kernel!(self.isa, self.scanned.encoding, |simd, WORD| {
            pairs.score::<_, WORD, PANELS>(
                simd,
                &mut Prefetcher::idle(),
                #[inline(always)]
                |first, panel, scores| {
                    keep(simd, scores, &mut kept[first..][..scores.len()], panel)
                },
            );
        });
    }

    /// Screens the first `rows` rows of `buffers.panels` against `centers`, into `buffers.found`.
    pub(crate) fn scan_panels(
        &self,
        rows: usize,
        centers: &[u32],
        Buffers { panels, found, tile_scores, .. }: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) -> Result<()> {
        let kept = if self.keeps_scores() { centers.len() + MOST_POINTS } else { 0 };
        tile_scores.try_resize(kept, Default::default())?;
        found.try_resize(rows.div_ceil(LANES), TwoNearest::default())?;
        let (encoding, len) = (self.scanned.encoding, self.scanned.encoding.panel_len());
        let (points, panels) = (&self.scanned.packed, &panels[..found.len() * len]);
        for (start, chosen) in (0..).step_by(MAX_TAGGED).zip(centers.chunks(MAX_TAGGED)) {
            let (pairs, kept) =
                (AllPairs { points, chosen, panels }, &mut tile_scores[start.min(kept)..]);
            with_kernel!(self.isa, encoding, |simd, WORD| {
                let least = two_least::<_, WORD>(simd, pairs, kept, prefetcher);
                for (panel, (found, least)) in found.iter_mut().zip(least).enumerate() {
                    let new = TwoNearest::new(simd, least, start, panels[panel * len]);
                    if start == 0 { *found = new } else { found.merge(simd, &new) }
                }
            });
        }
        Ok(())
    }

    /// Whether a scan leaves all scores in `buffers.tile_scores`, so that a near-tie needs no
    /// second scan.
    pub(crate) fn keeps_scores(&self) -> bool {
        self.slots.is_none() && self.centers.columns() >= 32 && self.centers.len() <= 4096
    }

    /// Estimates how often the kernel prefetches while one tile is compared with every center.
    pub(crate) fn prefetches_per_tile(&self) -> Pace {
        let (centers, words) = (self.centers.len(), self.scanned.encoding.words());
        with_simd!(self.isa, |simd| match points_at_once(&simd) {
            MOST_POINTS => Pace::new(centers.div_ceil(MOST_POINTS), PANELS, words),
            points => Pace::new(centers.div_ceil(points) * PANELS, 1, words),
        })
    }
}

/// Returns each row's two least scores, tagged with their centers' positions. All scores go to
/// `kept`, unless that is empty.
#[inline(always)]
fn two_least<S: Simd, const WORD: usize>(
    simd: S,
    pairs: AllPairs<Vec<Lanes>>,
    kept: &mut [[Lanes; PANELS]],
    prefetcher: &mut Prefetcher,
) -> [[S::Vector; 2]; PANELS] {
    let mut least = [[simd.splat(PADDING); 2]; PANELS];
    pairs.score::<S, WORD, PANELS>(
        simd,
        prefetcher,
        #[inline(always)]
        |first, panel, scores| {
            if let Some(kept) = kept.get_mut(first..first + scores.len()) {
                keep(simd, scores, kept, panel);
            }
            for (at, &score) in scores.iter().enumerate() {
                let tag = simd.splat(f32::from_bits(((first + at) % MAX_TAGGED) as u32));
                keep_least(simd, &mut least[panel], simd.tag(score, tag));
            }
        },
    );
    least
}

#[inline(always)]
fn keep<S: Simd>(simd: S, scores: &[S::Vector], kept: &mut [[Lanes; PANELS]], panel: usize) {
    for at in 0..scores.len() {
        kept[at][panel] = simd.store(scores[at]);
    }
}
