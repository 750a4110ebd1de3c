//! Brings one span's labels and bounds up to date.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, SHORTS, Shorts, Simd, set_bits, with_pairs};

use super::points::{QuantizationErrors, QuantizedRows, RowErrors};
use crate::arena::Slab;
use crate::dense::all_pairs::{AllPairs, MOST_POINTS, points_at_once};
use crate::dense::kernel::{PADDING, PAIRS};
use crate::dense::label::UNTRACKED;
use crate::dense::packed_centers::PackedCenters;
use crate::dense::prefetcher::Prefetcher;
use crate::dense::roundoff::ROUND_UP;
use crate::error::Result;
use crate::point::Point;
use crate::prefetch::prefetch_lines;
use crate::pruning::drift::Drift;
use crate::search::refiner::Refiner;

/// What is known about the rows of a span.
pub(crate) struct ElkanBounds {
    pub points: QuantizedRows,
    /// Holds for each row an upper bound on the distance to its center, or [`UNTRACKED`] for an
    /// outlier.
    pub upper: Vec<f32>,
    /// Holds a lower bound for each row and each other center, as [`Shorts`].
    pub lower: Slab,
    /// A distance is multiplied by this power of two before it is stored in `lower`.
    pub units: f32,
}

/// Quantized centers, and how far they have moved.
pub(crate) struct ElkanCenters<'a> {
    pub refiner: Refiner<'a>,
    pub centers: PackedCenters,
    pub errors: QuantizationErrors,
    pub drift: Drift,
}

impl ElkanCenters<'_> {
    /// How many vectors a row's bounds fill.
    pub(crate) fn bound_vectors(&self) -> usize {
        self.refiner.centers.len().div_ceil(SHORTS)
    }

    fn panel_count(&self) -> usize {
        self.refiner.centers.len().div_ceil(LANES)
    }

    /// Scores row `at` against up to sixteen centers, and leaves [`PADDING`] in the other lanes.
    #[inline(always)]
    fn score_some<S: Simd>(
        &self,
        simd: S,
        rows: &QuantizedRows,
        at: usize,
        chosen: &[u32],
    ) -> Lanes {
        let (centers, (twos, last)) = (&self.centers.packed, chosen.as_chunks::<2>());
        let mut terms = [simd.splat(PADDING / LANES as f32); LANES];
        for (terms, &[a, b]) in terms.as_chunks_mut::<2>().0.iter_mut().zip(twos) {
            *terms = rows.score_terms(simd, at, centers, [a as usize, b as usize]);
        }
        if let [center] = *last {
            [terms[chosen.len() - 1]] = rows.score_terms(simd, at, centers, [center as usize]);
        }
        Fold::Sum.of_each(simd, &mut terms)
    }

    /// Scores the rows of one micro-tile against every panel. Each row's scores lie together.
    fn score_all(&self, points: &QuantizedRows, chosen: &[u32], kept: &mut [Lanes]) {
        let count = self.panel_count();
        let pairs = AllPairs { points, chosen, panels: self.centers.panels(0..count) };
        with_pairs!(self.refiner.isa, |simd| pairs.score::<_, PAIRS, 2>(
            simd,
            &mut Prefetcher::idle(),
            #[inline(always)]
            |_, panel, scores| for row in 0..scores.len() {
                kept[row * count + panel] = simd.store(scores[row]);
            },
        ));
    }
}

/// The bounds of this many rows are loosened together, so that they are still in the cache when the
/// rows are searched.
const BATCH_ROWS: usize = 64;
/// A scattered distance costs about as much as this many in a micro-tile.
const SCATTERED_COST: usize = 3;

pub(crate) struct ElkanPass<'a> {
    screen: &'a ElkanCenters<'a>,
    rows: &'a Rows<'a>,
    first: usize,
    points: &'a QuantizedRows,
    labels: &'a mut [u32],
    upper: &'a mut [f32],
    lower: &'a mut [Shorts],
    units: f32,
    /// Each row has this many vectors of bounds.
    width: usize,
    /// The centers that one row is compared with, and its scores.
    candidates: Vec<u32>,
    scores: Vec<Lanes>,
    pub distances: usize,
}

impl<'a> ElkanPass<'a> {
    pub(crate) fn new(
        screen: &'a ElkanCenters,
        rows: &'a Rows,
        first: usize,
        ElkanBounds { points, upper, lower, units }: &'a mut ElkanBounds,
        labels: &'a mut [u32],
    ) -> Result<Self> {
        let (lower, units, width) = (cast_slice_mut(lower), *units, screen.bound_vectors());
        let candidates = memory::with_capacity(screen.refiner.centers.len())?;
        let scores = memory::with_capacity(screen.panel_count())?;
        Ok(Self {
            screen,
            rows,
            first,
            points,
            labels,
            upper,
            lower,
            units,
            width,
            candidates,
            scores,
            distances: 0,
        })
    }

    /// Takes each center's `losses` off its bounds, and settles the rows that are then in doubt.
    /// Returns those with so many candidates that they had better be compared with every center.
    #[inline(always)]
    pub(crate) fn scan_candidates<S: Simd>(
        &mut self,
        simd: S,
        losses: &[Shorts],
    ) -> Result<Vec<u32>> {
        let ElkanCenters { refiner, centers, errors, .. } = self.screen;
        let most_candidates = refiner.centers.len().next_multiple_of(LANES) / SCATTERED_COST;
        let (count, mut active, mut for_full_scan) = (self.labels.len(), Vec::new(), Vec::new());
        for start in (0..count).step_by(BATCH_ROWS) {
            self.loosen(simd, start..count.min(start + BATCH_ROWS), losses, &mut active);
            for (position, &at) in active.iter().enumerate() {
                if let Some(&later) = active.get(position + 2) {
                    prefetch_lines(self.points.vectors(later));
                }
                let errors = errors.of_row(self.points, at);
                let label = [self.labels[at] as usize];
                let own = Fold::Sum
                    .of(simd, self.points.score_terms(simd, at, &centers.packed, label)[0]);
                self.upper[at] = errors.upper(own);
                self.distances += 1;
                match self.list_candidates(simd, at) {
                    0 => {}
                    candidates if candidates > most_candidates => {
                        for_full_scan.try_push(at as u32)?
                    }
                    _ => self.compare(simd, at, own, &errors)?,
                }
            }
        }
        Ok(for_full_scan)
    }

    /// Renews all bounds of the `chosen` rows, and then settles their labels.
    #[inline(always)]
    pub(crate) fn scan_all<S: Simd>(&mut self, simd: S, chosen: &[u32]) -> Result<()> {
        let centers @ ElkanCenters { refiner, errors, .. } = self.screen;
        let mut micro_tile = memory::zeroed(MOST_POINTS * centers.panel_count())?;
        for chosen in chosen.chunks(points_at_once(&simd)) {
            centers.score_all(self.points, chosen, &mut micro_tile);
            for (&at, scores) in chosen.iter().zip(micro_tile.chunks(centers.panel_count())) {
                let at = at as usize;
                let errors = errors.of_row(self.points, at);
                let lower = cast_slice_mut(&mut self.lower[at * self.width..][..self.width]);
                for (lower, scores) in lower.iter_mut().zip(scores) {
                    *lower = lowers_in_units(&errors, scores, self.units);
                }
                let (label, best) = least_of(simd, scores);
                lower[label / LANES][label % LANES] = u16::MAX;
                (self.labels[at], self.upper[at]) = (label as u32, errors.upper(best));
                if self.list_candidates(simd, at) > 0 {
                    self.compare(simd, at, best, &errors)?;
                }
            }
        }
        self.distances += chosen.len() * refiner.centers.len();
        Ok(())
    }

    #[inline(always)]
    fn loosen<S: Simd>(
        &mut self,
        simd: S,
        batch: Range<usize>,
        losses: &[Shorts],
        active: &mut Vec<usize>,
    ) {
        active.clear();
        for at in batch {
            let drift = self.screen.drift.of_center[self.labels[at] as usize];
            self.upper[at] = (self.upper[at] + drift) * ROUND_UP;
            let (limit, mut least) = (self.limit(at), Shorts([u16::MAX; SHORTS]));
            for (lower, losses) in self.lower[at * self.width..].iter_mut().zip(losses) {
                let (mut left, losses) = (*lower, *losses);
                for lane in 0..SHORTS {
                    left.0[lane] = left.0[lane].saturating_sub(losses.0[lane]);
                    least.0[lane] = least.0[lane].min(left.0[lane]);
                }
                *lower = left;
            }
            if simd.shorts_at_most(&least, limit) != 0 && self.upper[at] != UNTRACKED {
                active.push(at);
            }
        }
    }

    /// Lists the other centers that may be as near as the row's own. Returns how many.
    #[inline(always)]
    fn list_candidates<S: Simd>(&mut self, simd: S, at: usize) -> usize {
        let (limit, own, k) = (self.limit(at), self.labels[at], self.screen.refiner.centers.len());
        self.candidates.clear();
        for (vector, lower) in self.lower[at * self.width..][..self.width].iter().enumerate() {
            for lane in set_bits(simd.shorts_at_most(lower, limit)) {
                let center = vector * SHORTS + lane;
                if center < k && center != own as usize {
                    self.candidates.push(center as u32);
                }
            }
        }
        self.candidates.len()
    }

    /// Scores the row against its candidates, given the score of its `own` center.
    #[inline(always)]
    fn compare<S: Simd>(&mut self, simd: S, at: usize, own: f32, errors: &RowErrors) -> Result<()> {
        let lower: &mut [u16] = cast_slice_mut(&mut self.lower[at * self.width..][..self.width]);
        let mut best = simd.splat(PADDING);
        self.scores.clear();
        for candidates in self.candidates.chunks(LANES) {
            let scores = self.screen.score_some(simd, self.points, at, candidates);
            let lowers = lowers_in_units(errors, &scores, self.units);
            candidates.iter().zip(lowers).for_each(|(&center, new)| lower[center as usize] = new);
            best = simd.min(best, simd.load(&scores));
            self.scores.push(scores);
        }
        self.distances += self.candidates.len();
        let best = Fold::Min.of(simd, best);
        if errors.lower(best) <= self.upper[at] {
            self.replace_label(at, own, errors.upper(best.min(own)), errors)?;
        }
        Ok(())
    }

    /// Chooses among the row's own center and its candidates, of which the nearest is within
    /// `upper`.
    #[inline(never)]
    fn replace_label(&mut self, at: usize, own: f32, upper: f32, errors: &RowErrors) -> Result<()> {
        let old = self.labels[at];
        let candidates =
            self.candidates.iter().copied().zip(cast_slice(&self.scores).iter().copied());
        let near =
            candidates.chain([(old, own)]).filter(|&(_, score)| errors.lower(score) <= upper);
        let mut near = memory::collect(near)?;
        let steps = &self.screen.centers.packed.steps;
        let range =
            |&(center, score): &(u32, _)| errors.relative_bounds(score, steps[center as usize]);
        let least = near.iter().map(|candidate| range(candidate)[1]).fold(f32::INFINITY, f32::min);
        near.retain(|candidate| range(candidate)[0] <= least);
        let (label, score) =
            self.screen.refiner.nearest(Point::of(self.rows, self.first + at), &near)?;
        let lower: &mut [u16] = cast_slice_mut(&mut self.lower[at * self.width..][..self.width]);
        lower[old as usize] = (errors.lower(own) * self.units) as u16;
        lower[label as usize] = u16::MAX;
        (self.labels[at], self.upper[at]) = (label, errors.upper(score));
        Ok(())
    }

    /// Returns the largest stored lower bound that leaves the row's label in doubt.
    #[inline(always)]
    fn limit(&self, at: usize) -> u16 {
        (self.upper[at] * self.units) as u16
    }
}

/// The position of the least score, and that score.
#[inline(always)]
fn least_of<S: Simd>(simd: S, scores: &[Lanes]) -> (usize, f32) {
    let mut least = simd.splat(PADDING);
    for scores in scores {
        least = simd.min(least, simd.load(scores));
    }
    let (least, mut found) = (Fold::Min.of(simd, least), (0, 0));
    for (vector, scores) in scores.iter().enumerate() {
        let lanes = simd.at_most(simd.load(scores), simd.splat(least));
        found = std::hint::select_unpredictable(lanes != 0, (vector, lanes), found);
    }
    (found.0 * LANES + found.1.trailing_zeros() as usize, least)
}

/// Turns scores into stored lower bounds. They are rounded down, and cut off at the largest that
/// fits.
#[inline(always)]
fn lowers_in_units(errors: &RowErrors, scores: &Lanes, units: f32) -> [u16; LANES] {
    let mut lowers = [0; LANES];
    for (lower, &score) in lowers.iter_mut().zip(&scores.0) {
        let wanted = errors.lower(score) * units - 0.5;
        let positive = if wanted > 0.0 { wanted } else { 0.0 };
        let held = if positive < 65535.0 { positive } else { 65535.0 };
        // Unlike a cast, this runs on vectors.
        *lower = (held + (1 << 23) as f32).to_bits() as u16;
    }
    lowers
}
