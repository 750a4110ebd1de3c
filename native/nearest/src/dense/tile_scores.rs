//! Scores a tile of rows against a list of centers, and keeps every score.

use firesteel_numerics::simd::{Lanes, Simd};

use super::kernel::{micro_kernel, with_kernel};
use super::packed_centers::PackedCenters;
use super::prefetcher::Prefetcher;
use super::rows_in_lanes::PANELS;
use super::screen::Screen;

impl Screen<'_> {
    /// Scores the `panels` of a whole tile against each of `candidates`. `scores` needs room for
    /// eight more, which may be overwritten.
    pub(crate) fn score_tile(
        &self,
        panels: &[Lanes],
        candidates: &[u32],
        scores: &mut [[Lanes; PANELS]],
    ) {
        with_kernel!(self.isa, self.scanned.encoding, |simd, PAIRS| {
            self.score_with::<_, PAIRS>(simd, panels, candidates, scores);
        });
    }

    #[inline(always)]
    fn score_with<S: Simd, const PAIRS: bool>(
        &self,
        simd: S,
        panels: &[Lanes],
        candidates: &[u32],
        scores: &mut [[Lanes; PANELS]],
    ) {
        let mut done = 0;
        while done < candidates.len() {
            let (candidates, scores) = (&candidates[done..], &mut scores[done..]);
            done += match (candidates.len(), S::MANY_REGISTERS) {
                (..=4, true) => {
                    self.score_some::<S, PAIRS, 4, PANELS>(simd, panels, candidates, scores)
                }
                (_, true) => {
                    self.score_some::<S, PAIRS, 8, PANELS>(simd, panels, candidates, scores)
                }
                (..=4, false) => {
                    self.score_some::<S, PAIRS, 4, 1>(simd, panels, candidates, scores)
                }
                (_, false) => self.score_some::<S, PAIRS, 6, 1>(simd, panels, candidates, scores),
            };
        }
    }

    /// Scores the first `POINTS` of `candidates`, `WIDTH` panels at a time. Returns how many
    /// centers that covered.
    #[inline(always)]
    fn score_some<S: Simd, const PAIRS: bool, const POINTS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        panels: &[Lanes],
        candidates: &[u32],
        scores: &mut [[Lanes; PANELS]],
    ) -> usize {
        let (PackedCenters { encoding, packed, .. }, scores) =
            (&self.scanned, &mut scores[..POINTS]);
        let points = packed.some::<POINTS>(candidates, encoding.words());
        for first in (0..PANELS).step_by(WIDTH) {
            let panels = &panels[first * encoding.panel_len()..];
            let micro_tile = micro_kernel::<S, PAIRS, POINTS, WIDTH>(
                simd,
                &points,
                panels,
                &mut Prefetcher::idle(),
            );
            for point in 0..POINTS {
                for panel in 0..WIDTH {
                    scores[point][first + panel] = simd.store(micro_tile[point][panel]);
                }
            }
        }
        POINTS
    }
}
