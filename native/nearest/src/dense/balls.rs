//! In very few columns, a ball around some nearby rows rules out most centers for all of them
//! (after Kanungo et al. 2002).

use firesteel_blocks::{Rows, Values};
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, set_bits, with_simd};

use super::buffers::Buffers;
use super::full_scan::Bounds;
use super::kernel::{self, PADDING};
use super::prefetcher::Prefetcher;
use super::roundoff::{ROUND_DOWN, ROUND_UP};
use super::row_order::along_curve;
use super::rows_in_lanes::TILE_ROWS;
use super::screen::{Screen, WIDEST_SORTED};
use crate::centers::Centers;
use crate::distance::Distance;
use crate::error::Result;
use crate::search::selection::Selection;

/// With fewer centers, scoring them all takes less time than sorting the rows.
const FEWEST_CENTERS: usize = 64;

/// A ball around some rows.
pub(crate) struct Ball {
    radius: f32,
    /// No center that is further from the middle can be nearest to a row.
    pub reach: f32,
    /// The error of the scores of the ball's middle.
    pub error: f32,
}

pub(crate) fn suits_balls(distance: Distance, centers: &Centers) -> bool {
    distance == Distance::Euclidean
        && centers.columns() <= WIDEST_SORTED
        && centers.len() >= FEWEST_CENTERS
        && is_enabled("balls")
}

impl Screen<'_> {
    /// Returns the values of `rows`, if `count` of them are worth sorting into balls.
    pub(crate) fn values_for_balls<'r>(&self, rows: &Rows<'r>, count: usize) -> Option<Values<'r>> {
        let suits = suits_balls(self.refiner.distance, self.centers)
            && count > TILE_ROWS
            && !self.scanned.encoding.is_quantized;
        rows.dense_values().filter(|_| suits)
    }

    /// Compares tiles of nearby rows with the centers within their reach. Returns how many
    /// distances that took.
    pub(crate) fn scan_in_balls(
        &self,
        chosen: Selection,
        values: Values,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<usize> {
        let columns = self.centers.columns();
        let order = along_curve(values, columns, chosen.first, chosen.offsets)?;
        let mut scores = memory::zeroed(self.panel_count())?;
        let (mut candidates, mut distances) = (memory::with_capacity(self.centers.len())?, 0);
        for offsets in order.chunks(TILE_ROWS) {
            let tile = Selection { offsets, ..chosen };
            self.pack_panels(tile, buffers)?;
            let panels = &buffers.panels[..offsets.len().div_ceil(LANES) * (columns + 1)];
            candidates.clear();
            let ball = with_simd!(self.isa, |simd| {
                let ball = self.ball_around(simd, panels, &mut scores);
                let limit = simd
                    .splat(self.scanned.errors.beyond(ball.reach, ball.error).min(PADDING / 2.0));
                for (panel, scores) in scores.iter().enumerate() {
                    for lane in set_bits(simd.at_most(simd.load(scores), limit)) {
                        candidates.push((panel * LANES + lane) as u32);
                    }
                }
                ball
            });
            self.scan_panels(offsets.len(), &candidates, buffers, &mut Prefetcher::idle())?;
            let unscanned = (ball.reach - ball.radius).min(PADDING) * ROUND_DOWN;
            self.settle(tile, &candidates, unscanned, buffers, bounds)?;
            distances += offsets.len() * candidates.len() + self.centers.len();
        }
        Ok(distances)
    }

    /// Finds the ball around the rows of `panels`, and leaves in `scores` those of its middle
    /// against every center.
    #[inline(always)]
    pub(crate) fn ball_around<S: Simd>(
        &self,
        simd: S,
        panels: &[Lanes],
        scores: &mut [Lanes],
    ) -> Ball {
        let (columns, zero) = (self.centers.columns(), simd.splat(0.0));
        let (panels, mut middle) = (panels.chunks_exact(columns + 1), [0.0; WIDEST_SORTED]);
        let middle = &mut middle[..columns];
        for (column, middle) in middle.iter_mut().enumerate() {
            let mut sum = zero;
            for panel in panels.clone() {
                sum = simd.add(sum, simd.load(&panel[1 + column]));
            }
            *middle = Fold::Sum.of(simd, sum) / (-2.0 * (panels.len() * LANES) as f32);
        }
        let (mut furthest, mut longest) = (zero, zero);
        for panel in panels {
            let mut squares = zero;
            for (lanes, &middle) in panel[1..].iter().zip(&*middle) {
                let gap = simd.mul_add(simd.load(lanes), simd.splat(0.5), simd.splat(middle));
                squares = simd.mul_add(gap, gap, squares);
            }
            furthest = simd.max(furthest, squares);
            longest = simd.max(longest, simd.load(&panel[0]));
        }
        let (squared_norm, mut least) = (middle.iter().map(|x| x * x).sum(), simd.splat(PADDING));
        for (panel, scores) in scores.iter_mut().enumerate() {
            *scores =
                kernel::scores(simd, middle, squared_norm, self.scanned.panels(panel..panel + 1));
            least = simd.min(least, simd.load(scores));
        }
        // The middle is no longer than the longest row.
        let error = self.scanned.errors.error(Fold::Max.of(simd, longest) * (1.0 + 1e-5));
        let radius = self.scanned.errors.upper(Fold::Max.of(simd, furthest), error);
        let nearest = self.scanned.errors.upper(Fold::Min.of(simd, least), error);
        Ball { radius, reach: (nearest + 2.0 * radius) * ROUND_UP, error }
    }
}
