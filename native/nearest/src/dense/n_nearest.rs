//! Lists the centers that may be among a row's n nearest.
//!
//! Any n centers lie within the upper bound of their highest score. So a center whose lower bound
//! is beyond that is further away than n others.

use std::array::from_fn;

use bytemuck::cast_slice;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{LANES, Lanes, Simd, set_bits, with_simd};

use super::all_pairs::MOST_POINTS;
use super::buffers::Buffers;
use super::kernel::PADDING;
use super::rows_in_lanes::{PANELS, TILE_ROWS};
use super::screen::Screen;
use super::shortlist::Candidates;
use crate::error::Result;
use crate::search::Visit;
use crate::search::selection::Selection;

/// A tile meets this many centers at a time, so that their scores stay in the cache.
const CHUNK: usize = if cfg!(test) { 96 } else { 512 };
/// For a larger n, finding a limit on vectors would take longer than listing every center.
const LARGEST_N_WITH_LIMIT: usize = 32;
/// The centers are dealt into this many times n classes, so that the n nearest seldom share one.
const CLASSES_PER_N: usize = 4;
/// A list is given up once it holds more than one center in this many, which bounds its memory.
const LONGEST_SHARE: usize = 8;

/// One value for each row of a tile.
type TileLanes = [Lanes; PANELS];

const NO_SCORES: TileLanes = [Lanes([PADDING; LANES]); PANELS];

impl Screen<'_> {
    /// Shows `visit` a shortlist for each of the `chosen` rows that holds its `n` nearest centers.
    pub(crate) fn shortlist(
        &self,
        chosen: Selection,
        n: usize,
        buffers: &mut Buffers,
        visit: &mut Visit,
    ) -> Result<()> {
        let (errors, longest) = (&self.scanned.errors, 2 * n + self.all.len() / LONGEST_SHARE);
        let classes = if n <= LARGEST_N_WITH_LIMIT { CLASSES_PER_N * n } else { 0 };
        let mut minima = memory::filled(NO_SCORES, classes)?;
        buffers.tile_scores.try_resize(CHUNK.min(self.all.len()) + MOST_POINTS, NO_SCORES)?;
        for [tile, _] in chosen.chunks(TILE_ROWS) {
            self.pack_panels(tile, buffers)?;
            let Buffers { lists, tile_scores: scores, panels, .. } = buffers;
            let squared_norms: TileLanes = from_fn(|panel| panels[panel * panels.len() / PANELS]);
            lists.reset(tile.offsets.len())?;
            minima.fill(NO_SCORES);
            for (chunk, centers) in (1..).zip(self.all.chunks(CHUNK)) {
                self.score_tile(panels, centers, scores);
                with_simd!(self.isa, |simd| {
                    let scores = &scores[..centers.len()];
                    let mut limits = nth_score(simd, scores, &mut minima, n);
                    for (limits, squared_norms) in limits.iter_mut().zip(&squared_norms) {
                        *limits = errors.beaten_above(limits, squared_norms);
                    }
                    admit(simd, centers, scores, &limits, &mut lists.of_row)
                })?;
                // A list waits to be pruned until it is long or complete.
                let most = if chunk * CHUNK < self.all.len() { 4 * n + CHUNK } else { n };
                for (list, &squared_norm) in lists.of_row.iter_mut().zip(cast_slice(&squared_norms))
                {
                    if list.scored.len() > most {
                        list.prune(n, errors, squared_norm);
                        if list.scored.len() > longest {
                            list.has_all = true;
                            list.scored.clear();
                        }
                    }
                }
            }
            lists.hand_over(tile, &self.all, visit)?;
        }
        Ok(())
    }
}

/// Takes `scores` into the `minima` of the classes, and returns for each row a score that n
/// different centers do not exceed. That is [`PADDING`] without classes, or while there are too few
/// centers.
#[inline(always)]
fn nth_score<S: Simd>(
    simd: S,
    scores: &[TileLanes],
    minima: &mut [TileLanes],
    n: usize,
) -> TileLanes {
    if minima.is_empty() {
        return NO_SCORES;
    }
    let classes = minima.len();
    for (class, minima) in minima.iter_mut().enumerate() {
        let mut least = [simd.splat(0.0); PANELS];
        for panel in 0..PANELS {
            least[panel] = simd.load(&minima[panel]);
        }
        for scores in scores.iter().skip(class).step_by(classes) {
            for panel in 0..PANELS {
                least[panel] = simd.min(least[panel], simd.load(&scores[panel]));
            }
        }
        for panel in 0..PANELS {
            minima[panel] = simd.store(least[panel]);
        }
    }
    // Each pass of this bubble sort carries the least of the remaining minima to the front. That
    // mixes the classes, but each minimum is still the score of a center of its own.
    for panel in 0..PANELS {
        for sorted in 0..n {
            let mut least = simd.load(&minima[sorted][panel]);
            for other in &mut minima[sorted + 1..] {
                let score = simd.load(&other[panel]);
                (other[panel], least) =
                    (simd.store(simd.max(least, score)), simd.min(least, score));
            }
            minima[sorted][panel] = simd.store(least);
        }
    }
    minima[n - 1]
}

/// Adds each of the `centers` to the list of every row for which its score is within `limits`.
#[inline(always)]
fn admit<S: Simd>(
    simd: S,
    centers: &[u32],
    scores: &[TileLanes],
    limits: &TileLanes,
    lists: &mut [Candidates],
) -> Result<()> {
    // Noting the wanted centers without a branch, and adding them afterwards, spares most
    // mispredictions.
    let (used, mut wanted, mut count) = ((1 << lists.len()) - 1, [0u16; CHUNK], 0);
    for (at, scores) in (0..).zip(scores) {
        let mut excess = simd.splat(PADDING);
        for panel in 0..PANELS {
            let (score, limit) = (simd.load(&scores[panel]), simd.load(&limits[panel]));
            excess = simd.min(excess, simd.mul_add(limit, simd.splat(-1.0), score));
        }
        wanted[count] = at;
        count += usize::from(simd.at_most(excess, simd.splat(0.0)) != 0);
    }
    for at in wanted[..count].iter().map(|&at| usize::from(at)) {
        let mut rows = 0;
        for panel in 0..PANELS {
            let (score, limit) = (simd.load(&scores[at][panel]), simd.load(&limits[panel]));
            rows |= u64::from(simd.at_most(score, limit)) << (panel * LANES);
        }
        for row in set_bits(rows & used) {
            lists[row].scored.try_push((centers[at], scores[at][row / LANES].0[row % LANES]))?;
        }
    }
    Ok(())
}
