//! Compares rows with every center, which gives each a label, an upper and a lower bound.

use firesteel_blocks::Rows;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{LANES, with_simd};

use super::buffers::Buffers;
use super::prefetcher::Prefetcher;
use super::rows_in_lanes::TILE_ROWS;
use super::screen::Screen;
use crate::error::Result;
use crate::point::Point;
use crate::search::selection::Selection;

/// What is known about a span of rows.
pub(crate) struct Bounds<'a> {
    pub labels: &'a mut [u32],
    /// Holds for each row an upper bound on the distance to its center.
    pub upper: &'a mut [f32],
    /// Holds for each row a lower bound on the distance to any other center, or one such bound for
    /// each group of centers.
    pub lower: &'a mut [f32],
}

impl Screen<'_> {
    /// Compares each row with every center. Returns how many distances that took.
    pub(crate) fn scan_all(
        &self,
        chosen: Selection,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<usize> {
        let prefetches = self.prefetches_per_tile();
        for [tile, next] in chosen.chunks(TILE_ROWS) {
            self.pack_panels(tile, buffers)?;
            let prefetcher = &mut Prefetcher::over(next, self.centers.columns(), prefetches);
            self.scan_panels(tile.offsets.len(), &self.all, buffers, prefetcher)?;
            self.settle(tile, &self.all, f32::INFINITY, buffers, bounds)?;
        }
        Ok(chosen.offsets.len() * self.all.len())
    }

    /// Sets the labels and bounds of rows that were compared with `centers`, and are at least
    /// `unscanned` from the others.
    pub(crate) fn settle(
        &self,
        tile: Selection,
        centers: &[u32],
        unscanned: f32,
        buffers: &Buffers,
        bounds: &mut Bounds,
    ) -> Result<()> {
        let errors = self.scanned.errors;
        let each_panel = tile.offsets.chunks(LANES).zip(&buffers.found).enumerate();
        with_simd!(self.isa, |_simd| {
            for (panel, (offsets, found)) in each_panel {
                let uppers = errors.uppers(&found.best, &found.squared_norms);
                let lowers = errors.lowers(&found.second, &found.squared_norms);
                for (lane, &offset) in offsets.iter().enumerate() {
                    let (at, upper, lower) = (offset as usize, uppers[lane], lowers[lane]);
                    (bounds.labels[at], bounds.upper[at], bounds.lower[at]) = if upper < lower {
                        (
                            centers[found.position[lane] as usize],
                            upper,
                            if unscanned < lower { unscanned } else { lower },
                        )
                    } else {
                        let (rows, index) = (tile.rows, tile.first + at);
                        let error = errors.error(found.squared_norms.0[lane]);
                        let score = |center: usize| buffers.tile_scores[center][panel].0[lane];
                        let decided = self
                            .keeps_scores()
                            .then(|| self.decide_by_scores(rows, index, score, error, upper));
                        let (label, upper) = match decided.transpose()?.flatten() {
                            Some(decided) => decided,
                            None => self.decide_among(rows, index, centers, upper)?,
                        };
                        (label, upper, 0.0)
                    };
                }
            }
            Result::<()>::Ok(())
        })
    }

    /// Does what [`Screen::decide`] does, for a row whose nearest center is among `centers`, whose
    /// numbers rise.
    fn decide_among(
        &self,
        rows: &Rows,
        index: usize,
        centers: &[u32],
        upper: f32,
    ) -> Result<(u32, f32)> {
        if centers.len() == self.all.len() {
            return self.decide(rows, index, &mut (0..self.panel_count()), upper);
        }
        debug_assert!(self.slots.is_none(), "the centers are in their own order");
        let panel = |center: &u32| *center as usize / LANES;
        let runs = centers.chunk_by(|a, b| panel(a) == panel(b));
        self.decide(rows, index, &mut runs.map(|run| panel(&run[0])), upper)
    }

    /// Does what [`Screen::decide`] does, for a row whose `score` against every center is at hand.
    /// Returns `None` if so many centers are near that scores in f32 should thin them out first.
    #[cold]
    fn decide_by_scores(
        &self,
        rows: &Rows,
        index: usize,
        score: impl Fn(usize) -> f32,
        error: f32,
        upper: f32,
    ) -> Result<Option<(u32, f32)>> {
        let limit = self.scanned.errors.beyond(upper, error);
        let scored = self.all.iter().map(|&center| (center, score(center as usize)));
        let near = memory::collect(scored.filter(|&(_, score)| score <= limit))?;
        if self.scanned.encoding.is_quantized && near.len() > 4.max(self.all.len() / LANES) {
            return Ok(None);
        }
        let (label, score) = self.refiner.nearest(Point::of(rows, index), &near)?;
        Ok(Some((label, self.scanned.errors.upper(score, error))))
    }
}
