//! Compares rows with every centre, which gives each a label, an upper and a lower bound.

use firesteel_blocks::Rows;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{LANES, with_simd};

use super::prefetcher::Prefetcher;
use super::rows_in_lanes::TILE_ROWS;
use super::scratch::Scratch;
use super::screen::Screen;
use crate::error::Result;
use crate::point::Point;
use crate::selection::Selection;

/// What is known about a span of rows.
pub(crate) struct Bounds<'a> {
    pub labels: &'a mut [u32],
    /// Per row, at least the distance to its centre.
    pub upper: &'a mut [f32],
    /// Per row, or per row and group of centres, at most the distance to any other centre.
    pub lower: &'a mut [f32],
}

impl Screen<'_> {
    /// Compares each row with every centre. Returns how many distances that took.
    pub(crate) fn scan_all(
        &self,
        chosen: Selection,
        bounds: &mut Bounds,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let prefetches = self.prefetches_per_tile();
        for [tile, next] in chosen.chunks(TILE_ROWS) {
            self.pack_panels(tile, scratch)?;
            let prefetcher = &mut Prefetcher::over(next, self.centres.columns(), prefetches);
            self.scan_panels(tile.offsets.len(), &self.all, scratch, prefetcher)?;
            self.settle(tile, (&self.all, f32::INFINITY), scratch, bounds)?;
        }
        Ok(chosen.offsets.len() * self.all.len())
    }

    /// Sets the labels and bounds of rows that were compared with `centres`, and are at least
    /// `unscanned` from the others.
    pub(crate) fn settle(
        &self,
        tile: Selection,
        (centres, unscanned): (&[u32], f32),
        scratch: &Scratch,
        bounds: &mut Bounds,
    ) -> Result<()> {
        let errors = self.scanned.errors;
        let each_panel = tile.offsets.chunks(LANES).zip(&scratch.found).zip(&scratch.scores);
        with_simd!(self.isa, |_simd| {
            for ((offsets, found), scores) in each_panel {
                let uppers = errors.uppers(&found.best, &found.squared_norms);
                let lowers = errors.lowers(&found.second, &found.squared_norms);
                for (lane, &offset) in offsets.iter().enumerate() {
                    let (at, upper, lower) = (offset as usize, uppers[lane], lowers[lane]);
                    (bounds.labels[at], bounds.upper[at], bounds.lower[at]) = if upper < lower {
                        (
                            centres[found.position[lane] as usize],
                            upper,
                            if unscanned < lower { unscanned } else { lower },
                        )
                    } else {
                        let (row, error) = (
                            (tile.rows, tile.first + at),
                            errors.error(found.squared_norms.0[lane]),
                        );
                        let score = |centre: usize| scores[centre].0[lane];
                        let decided = self
                            .keeps_scores()
                            .then(|| self.decide_by_scores(row, score, error, upper));
                        let (label, upper) = match decided.transpose()?.flatten() {
                            Some(decided) => decided,
                            None => self.decide_among(row, centres, upper)?,
                        };
                        (label, upper, 0.0)
                    };
                }
            }
            Result::<()>::Ok(())
        })
    }

    /// [`Screen::decide`], for a row whose nearest centre is among `centres`, whose numbers rise.
    fn decide_among(&self, row: (&Rows, usize), centres: &[u32], upper: f32) -> Result<(u32, f32)> {
        if centres.len() == self.all.len() {
            return self.decide(row, &mut (0..self.panel_count()), upper);
        }
        debug_assert!(self.slots.is_none(), "the centres are in their own order");
        let panel = |centre: &u32| *centre as usize / LANES;
        let runs = centres.chunk_by(|a, b| panel(a) == panel(b));
        self.decide(row, &mut runs.map(|run| panel(&run[0])), upper)
    }

    /// [`Screen::decide`], for a row whose `score` against every centre is at hand. `None` if so
    /// many are near that the floats had better thin them out.
    #[cold]
    fn decide_by_scores(
        &self,
        (rows, index): (&Rows, usize),
        score: impl Fn(usize) -> f32,
        error: f32,
        upper: f32,
    ) -> Result<Option<(u32, f32)>> {
        let limit = self.scanned.errors.beyond(upper, error);
        let scored = self.all.iter().map(|&centre| (centre, score(centre as usize)));
        let near = memory::collect(scored.filter(|&(_, score)| score <= limit))?;
        if self.scanned.encoding.is_quantized && near.len() > 4.max(self.all.len() / LANES) {
            return Ok(None);
        }
        let (label, score) = self.tie_breaker.nearest(Point::of(rows, index), &near)?;
        Ok(Some((label, self.scanned.errors.upper(score, error))))
    }
}
