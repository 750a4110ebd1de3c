//! Screens with rows in the lanes: a few panels of rows against any list of centers.

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::{LANES, Lanes, Simd, with_simd};

use super::buffers::Buffers;
use super::kernel::{MAX_TAGGED, PADDING, TwoNearest, keep_least, micro_kernel, with_kernel};
use super::packed_centers::PackedCenters;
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
        with_simd!(self.isa, |simd| for (panel, offsets) in
            buffers.panels.chunks_exact_mut(len).zip(tile.offsets.chunks(LANES))
        {
            let mut indices = [tile.first + offsets[0] as usize; LANES];
            indices
                .iter_mut()
                .zip(offsets)
                .for_each(|(index, &offset)| *index = tile.first + offset as usize);
            encoding.pack_panel(
                simd,
                &self.frame,
                tile.rows,
                &indices,
                panel,
                &mut buffers.packing,
            );
        });
        Ok(())
    }

    /// Screens the first `rows` rows of `buffers.panels` against `centers`, into `buffers.found`.
    pub(crate) fn scan_panels(
        &self,
        rows: usize,
        centers: &[u32],

        buffers: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) -> Result<()> {
        let Buffers { panels, found, scores, .. } = buffers;
        let kept = if self.keeps_scores() { centers.len() + 8 } else { 0 };
        scores.iter_mut().try_for_each(|scores| scores.try_resize(kept, Lanes::default()))?;
        found.try_resize(rows.div_ceil(LANES), TwoNearest::default())?;
        let mut scan = TileScan { centers: &self.scanned, panels, found, kept: scores };
        with_kernel!(self.isa, self.scanned.encoding, |simd, PAIRS| {
            scan.run::<_, PAIRS>(simd, centers, prefetcher);
        });
        Ok(())
    }

    /// Whether a scan leaves all scores in `buffers.scores`, so that a near-tie needs no second
    /// scan.
    pub(crate) fn keeps_scores(&self) -> bool {
        self.slots.is_none() && self.centers.columns() >= 32 && self.centers.len() <= 4096
    }

    /// Estimates how often the kernel prefetches while one tile is compared with every center.
    pub(crate) fn prefetches_per_tile(&self) -> Pace {
        let (centers, words) = (self.centers.len(), self.scanned.encoding.words());
        with_simd!(self.isa, |simd| match has_many_registers(simd) {
            true => Pace::new(centers.div_ceil(8), PANELS, words),
            false => Pace::new(centers.div_ceil(6) * PANELS, 1, words),
        })
    }
}

/// Some panels of rows on their way through the centers, with one entry of `found` and of `kept`
/// for each panel.
struct TileScan<'a> {
    centers: &'a PackedCenters,
    panels: &'a [Lanes],
    found: &'a mut [TwoNearest],
    kept: &'a mut [Vec<Lanes>],
}

impl TileScan<'_> {
    #[inline(always)]
    fn run<S: Simd, const PAIRS: bool>(
        &mut self,
        simd: S,
        centers: &[u32],
        prefetcher: &mut Prefetcher,
    ) {
        for (first, centers) in (0..).step_by(MAX_TAGGED).zip(centers.chunks(MAX_TAGGED)) {
            match (S::MANY_REGISTERS, self.found.len()) {
                (true, 3) => self.tagged::<S, PAIRS, 3>(simd, 0, centers, first, prefetcher),
                (true, 2) => self.tagged::<S, PAIRS, 2>(simd, 0, centers, first, prefetcher),
                (_, panels) => {
                    for panel in 0..panels {
                        self.tagged::<S, PAIRS, 1>(simd, panel, centers, first, prefetcher);
                    }
                }
            }
        }
    }

    /// Scores `WIDTH` panels from `panel` on against `centers`, which are no more than tags can
    /// tell apart. The first of those has the position `first` in the whole list.
    #[inline(always)]
    fn tagged<S: Simd, const PAIRS: bool, const WIDTH: usize>(
        &mut self,
        simd: S,
        panel: usize,
        centers: &[u32],
        first: usize,
        prefetcher: &mut Prefetcher,
    ) {
        let len = self.centers.encoding.panel_len();
        let (panels, found, kept) =
            (&self.panels[panel * len..], &mut self.found[panel..], &mut self.kept[panel..]);
        let mut part = TileScan { centers: self.centers, panels, found, kept };
        simd.enable(
            #[inline(always)]
            move || {
                let (mut least, mut done) = ([[simd.splat(PADDING); 2]; WIDTH], 0);
                while done < centers.len() {
                    let (rest, tag, least) = (&centers[done..], first + done, &mut least);
                    done += match (rest.len(), S::MANY_REGISTERS) {
                        (..=4, _) => {
                            part.fold::<S, PAIRS, 4, WIDTH>(simd, rest, tag, least, prefetcher)
                        }
                        (_, true) => {
                            part.fold::<S, PAIRS, 8, WIDTH>(simd, rest, tag, least, prefetcher)
                        }
                        _ => part.fold::<S, PAIRS, 6, WIDTH>(simd, rest, tag, least, prefetcher),
                    };
                }
                for (panel, [best, second]) in least.into_iter().enumerate() {
                    let least = [simd.store(best), simd.store(second)];
                    let (new, found) = (
                        TwoNearest::new(least, first, panels[panel * len]),
                        &mut part.found[panel],
                    );
                    if first == 0 { *found = new } else { found.merge(simd, &new) }
                }
            },
        );
    }

    /// Scores the first `POINTS` of `centers` and takes them into `least`, with tags that count
    /// from `tag`. Returns how many centers that covered.
    #[inline(always)]
    fn fold<S: Simd, const PAIRS: bool, const POINTS: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        centers: &[u32],
        tag: usize,
        least: &mut [[S::Vector; 2]; WIDTH],
        prefetcher: &mut Prefetcher,
    ) -> usize {
        let points = self.centers.packed.some::<POINTS>(centers, self.centers.encoding.words());
        let scores =
            micro_kernel::<S, PAIRS, POINTS, WIDTH>(simd, &points, self.panels, prefetcher);
        for panel in 0..WIDTH {
            if let Some(kept) = self.kept[panel].get_mut(tag..tag + POINTS) {
                for at in 0..POINTS {
                    kept[at] = simd.store(scores[at][panel]);
                }
            }
        }
        for at in 0..POINTS {
            let tag = simd.splat(f32::from_bits(((tag + at) % MAX_TAGGED) as u32));
            for panel in 0..WIDTH {
                keep_least(simd, &mut least[panel], simd.tag(scores[at][panel], tag));
            }
        }
        POINTS
    }
}

fn has_many_registers<S: Simd>(_: S) -> bool {
    S::MANY_REGISTERS
}
