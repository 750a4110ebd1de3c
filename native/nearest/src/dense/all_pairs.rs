//! Scores a list of points against a run of panels, one micro-tile after another. The scans that
//! use this loop differ only in what they keep of the scores.

use std::ops::DerefMut;

use firesteel_numerics::simd::{Lanes, Simd};

use super::kernel::{MicroTile, heading, micro_kernel};
use super::packed::PackedPoints;
use super::prefetcher::Prefetcher;

/// No micro-tile has more points than this.
pub(crate) const MOST_POINTS: usize = 8;

/// Returns how many points fill the registers.
pub(crate) const fn points_at_once<S: Simd>(_: &S) -> usize {
    if S::MANY_REGISTERS { MOST_POINTS } else { 6 }
}

/// The `chosen` ones of some `points`, and the `panels` that they are compared with.
pub(crate) struct AllPairs<'a, Values> {
    pub points: &'a PackedPoints<Values>,
    pub chosen: &'a [u32],
    pub panels: &'a [Lanes],
}

impl<Values: DerefMut<Target = [Lanes]>> AllPairs<'_, Values> {
    /// Shows `visit` a position in `chosen`, the number of a panel, and the scores of a few points
    /// from that position on. The last few may be padding. A CPU with many registers takes `WIDTH`
    /// panels at a time.
    #[inline(always)]
    pub(crate) fn score<S: Simd, const WORD: usize, const WIDTH: usize>(
        &self,
        simd: S,
        prefetcher: &mut Prefetcher,
        mut visit: impl FnMut(usize, usize, &[S::Vector]),
    ) {
        let (mut first, visit) = (0, &mut visit);
        while first < self.chosen.len() {
            first += match (self.chosen.len() - first, S::MANY_REGISTERS) {
                (..=4, _) => self.strip::<S, WORD, 4, WIDTH>(simd, first, prefetcher, visit),
                (_, true) => self.strip::<S, WORD, 8, WIDTH>(simd, first, prefetcher, visit),
                (_, false) => self.strip::<S, WORD, 6, WIDTH>(simd, first, prefetcher, visit),
            };
        }
    }

    /// Scores `POINTS` points from `first` on against all panels, and returns that count.
    #[inline(always)]
    fn strip<S: Simd, const WORD: usize, const POINTS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        first: usize,
        prefetcher: &mut Prefetcher,
        visit: &mut impl FnMut(usize, usize, &[S::Vector]),
    ) -> usize {
        let tile: &MicroTile<POINTS> = &self.points.some(&self.chosen[first..]);
        let (len, mut panels, mut done) = (heading(WORD) + self.points.words, self.panels, 0);
        while S::MANY_REGISTERS && panels.len() >= WIDTH * len {
            let scores = micro_kernel::<S, WORD, POINTS, WIDTH>(simd, tile, panels, prefetcher);
            for panel in 0..WIDTH {
                let mut of_panel = [scores[0][panel]; POINTS];
                for point in 0..POINTS {
                    of_panel[point] = scores[point][panel];
                }
                visit(first, done + panel, &of_panel);
            }
            (panels, done) = (&panels[WIDTH * len..], done + WIDTH);
        }
        while !panels.is_empty() {
            let scores = micro_kernel::<S, WORD, POINTS, 1>(simd, tile, panels, prefetcher);
            visit(first, done, scores.as_flattened());
            (panels, done) = (&panels[len..], done + 1);
        }
        POINTS
    }
}
