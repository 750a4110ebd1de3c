//! In very few columns, a ball around some nearby rows rules out most centres for all of them
//! (after Kanungo et al. 2002).

use firesteel_blocks::{Rows, Values};
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, set_bits, with_simd};

use super::full_scan::Bounds;
use super::kernel::{self, PADDING};
use super::prefetcher::Prefetcher;
use super::roundoff::{ROUND_DOWN, ROUND_UP};
use super::row_order::along_curve;
use super::rows_in_lanes::TILE_ROWS;
use super::scratch::Scratch;
use super::screen::Screen;
use crate::centres::Centres;
use crate::distance::Distance;
use crate::error::Result;
use crate::selection::Selection;

/// Rows of up to so many columns are sorted, within what one search is given, to be near each other.
pub const WIDEST_SORTED: usize = 4;
/// Fewer centres are all scored sooner than the rows are sorted.
const FEWEST_CENTRES: usize = 64;

/// A ball around some rows.
pub(crate) struct Ball {
    radius: f32,
    /// No centre that is further from the middle can be nearest to a row.
    pub reach: f32,
    /// Of the middle's scores.
    pub error: f32,
}

pub(crate) fn suits_balls(distance: Distance, centres: &Centres) -> bool {
    distance == Distance::Euclidean
        && centres.columns() <= WIDEST_SORTED
        && centres.len() >= FEWEST_CENTRES
        && is_enabled("balls")
}

impl Screen<'_> {
    /// The values of `rows`, if `count` of them are worth sorting into balls.
    pub(crate) fn values_for_balls<'r>(&self, rows: &Rows<'r>, count: usize) -> Option<Values<'r>> {
        let suits = suits_balls(self.tie_breaker.distance, self.centres)
            && count > TILE_ROWS
            && !self.scanned.encoding.is_quantized;
        rows.dense_values().filter(|_| suits)
    }

    /// Compares tiles of nearby rows with the centres within their reach. Returns how many
    /// distances that took.
    pub(crate) fn scan_in_balls(
        &self,
        chosen: Selection,
        values: Values,
        bounds: &mut Bounds,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let columns = self.centres.columns();
        let order = along_curve(values, columns, chosen.first, chosen.offsets)?;
        let mut scores = memory::zeroed(self.panel_count())?;
        let (mut candidates, mut distances) = (memory::with_capacity(self.centres.len())?, 0);
        for offsets in order.chunks(TILE_ROWS) {
            let tile = Selection { offsets, ..chosen };
            self.pack_panels(tile, scratch)?;
            let panels = &scratch.panels[..offsets.len().div_ceil(LANES) * (columns + 1)];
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
            self.scan_panels(offsets.len(), &candidates, scratch, &mut Prefetcher::idle())?;
            let unscanned = (ball.reach - ball.radius).min(PADDING) * ROUND_DOWN;
            self.settle(tile, (&candidates, unscanned), scratch, bounds)?;
            distances += offsets.len() * candidates.len() + self.centres.len();
        }
        Ok(distances)
    }

    /// The ball around the rows of `panels`. Leaves its middle's scores against every centre.
    #[inline(always)]
    pub(crate) fn ball_around<S: Simd>(
        &self,
        simd: S,
        panels: &[Lanes],
        scores: &mut [Lanes],
    ) -> Ball {
        let (columns, zero) = (self.centres.columns(), simd.splat(0.0));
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
