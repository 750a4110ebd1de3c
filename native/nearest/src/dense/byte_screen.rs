//! An 8-bit pass that leaves the 16-bit screen only the few centers around a row's n nearest.
//!
//! By the triangle inequality, two points are at least as far apart as their bytes, less how far
//! rounding moved each. The centers whose bytes lie nearest are scored in 16 bits first, which
//! bounds the distance of the n-th nearest, and then those that this bound does not rule out.

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, TAG_MASK, set_bits, with_pairs};

use super::all_pairs::{AllPairs, MOST_POINTS, points_at_once};
use super::buffers::Buffers;
use super::bytes::{ByteCenters, ByteRows, COST_OF_A_SCORE, FARTHEST};
use super::kernel::{MAX_TAGGED, PADDING, QUADS};
use super::packed::PackedPoints;
use super::prefetcher::Prefetcher;
use super::screen::Screen;
use super::shortlist::Candidates;
use crate::error::Result;
use crate::search::Visit;
use crate::search::selection::Selection;

/// This many rows share each pass over the centers.
const TILE_ROWS: usize = 96;
/// The centers that a tile meets at a time fill this much of the second-level cache.
const CHUNK_BYTES: usize = 272 << 10;
/// This many centers are scored side by side in 16 bits.
const AT_ONCE: usize = 4;

impl Screen<'_> {
    /// Shows `visit` a shortlist with the `n` nearest centers, for as many of the `chosen` rows as
    /// bytes pay for. Returns the other rows.
    pub(crate) fn shortlist_by_bytes<'a>(
        &self,
        mut chosen: Selection<'a>,
        n: usize,
        Buffers { batch, rounded, packing, lists, strip_scores, .. }: &mut Buffers,
        visit: &mut Visit,
    ) -> Result<Selection<'a>> {
        while n <= LANES
            && !chosen.offsets.is_empty()
            && let Some(bytes) = self.bytes_for(chosen.offsets.len())
        {
            let (offsets, rest) = chosen.offsets.split_at(chosen.offsets.len().min(TILE_ROWS));
            let tile = Selection { offsets, ..chosen };
            batch.fill(self.packer(), tile.rows, tile.indices(), packing)?;
            rounded.fill(self.isa, batch, self.centers.columns())?;
            lists.reset(offsets.len())?;
            let pass = BytePass { bytes, screen: self, rows: batch, rounded, n };
            let Some(scored) =
                with_pairs!(self.isa, |simd| pass.list(simd, strip_scores, &mut lists.of_row))?
            else {
                // The whole tile is lost, and it cost more than twice what it could have saved.
                bytes.account(0, 3 * TILE_ROWS * self.all.len());
                break;
            };
            bytes.account(offsets.len() * self.all.len(), COST_OF_A_SCORE * scored);
            lists.hand_over(tile, &self.all, visit)?;
            chosen.offsets = rest;
        }
        Ok(chosen)
    }
}

/// Compares one tile of `rows` with all centers.
struct BytePass<'a> {
    bytes: &'a ByteCenters,
    screen: &'a Screen<'a>,
    rows: &'a PackedPoints,
    rounded: &'a ByteRows,
    n: usize,
}

impl BytePass<'_> {
    /// Fills a list for each row, and returns how many 16-bit scores that took. It gives up once
    /// they cost twice what a whole tile can save, which also bounds the lists' memory.
    #[inline(always)]
    fn list<S: Simd>(
        &self,
        simd: S,
        scores: &mut Vec<Lanes>,
        lists: &mut [Candidates],
    ) -> Result<Option<usize>> {
        let (count, panels) = (self.rows.steps.len(), self.bytes.displacements.len());
        let panel_bytes = size_of::<Lanes>() * self.bytes.panel_len;
        let chunk = (CHUNK_BYTES / panel_bytes).min(MAX_TAGGED) / 2 * 2;
        scores.try_resize(MOST_POINTS * chunk, Lanes::default())?;
        let positions: [u32; TILE_ROWS] = std::array::from_fn(|at| at as u32);
        let unscored = &mut memory::with_capacity(chunk * LANES)?;
        // A center is out if its bytes lie beyond the row's reach by more than its own
        // displacement.
        let mut reaches = [FARTHEST; TILE_ROWS];
        let mut scored = 0;
        for first in (0..panels).step_by(chunk) {
            let chunk = first..panels.min(first + chunk);
            let (displacement, panels_of_chunk) =
                (self.bytes.largest_displacement(chunk.clone()), self.bytes.panels(chunk.clone()));
            for chosen in positions[..count].chunks(points_at_once(&simd)) {
                let pairs =
                    AllPairs { points: &self.rounded.packed, chosen, panels: panels_of_chunk };
                let minima = simd.enable(
                    #[inline(always)]
                    || scan(simd, pairs, chunk.len(), scores),
                );
                for ((&row, scores), minima) in
                    chosen.iter().zip(scores.chunks_mut(chunk.len())).zip(minima)
                {
                    let row = row as usize;
                    let (list, reach) = (&mut lists[row], &mut reaches[row]);
                    self.take_lowest(simd, scores, first, minima, *reach + displacement, unscored);
                    if unscored.is_empty() {
                        continue;
                    }
                    scored += self.admit(simd, row, unscored, list, reach)?;
                    self.take_within(simd, scores, first, *reach, unscored);
                    scored += self.admit(simd, row, unscored, list, reach)?;
                }
                if scored * COST_OF_A_SCORE > 2 * TILE_ROWS * panels * LANES {
                    return Ok(None);
                }
            }
        }
        Ok(Some(scored))
    }

    /// Moves up to n centers of low score to `unscored`. It moves at least one if any is within
    /// `reach`.
    #[inline(always)]
    fn take_lowest<S: Simd>(
        &self,
        simd: S,
        scores: &mut [Lanes],
        first: usize,
        mut minima: Lanes,
        reach: f32,
        unscored: &mut Vec<u32>,
    ) {
        for _ in 0..self.n {
            let least = Fold::Min.of(simd, simd.load(&minima));
            if least > reach * reach {
                break;
            }
            let lane =
                simd.at_most(simd.load(&minima), simd.splat(least)).trailing_zeros() as usize;
            let panel = (minima.0[lane].to_bits() & TAG_MASK) as usize;
            (minima.0[lane], scores[panel].0[lane]) = (PADDING, PADDING);
            unscored.push(((first + panel) * LANES + lane) as u32);
        }
    }

    #[inline(always)]
    fn take_within<S: Simd>(
        &self,
        simd: S,
        scores: &[Lanes],
        first: usize,
        reach: f32,
        unscored: &mut Vec<u32>,
    ) {
        let (reach, zero) = (simd.splat(reach), simd.splat(0.0));
        let displacements = &self.bytes.displacements[first..];
        for (panel, (scores, moved)) in (first..).zip(scores.iter().zip(displacements)) {
            let reach = simd.add(reach, simd.load(moved));
            for lane in set_bits(simd.at_most(simd.load(scores), simd.mul_add(reach, reach, zero)))
            {
                unscored.push((panel * LANES + lane) as u32);
            }
        }
    }

    /// Scores the `unscored` centers against `row`, keeps in `list` those that 16 bits do not rule
    /// out, and shortens the row's `reach`. Returns how many it scored.
    #[inline(always)]
    fn admit<S: Simd>(
        &self,
        simd: S,
        row: usize,
        unscored: &mut Vec<u32>,
        list: &mut Candidates,
        reach: &mut f32,
    ) -> Result<usize> {
        let (centers, squared_norm) = (&self.screen.scanned, self.rows.squared_norms[row]);
        list.scored.try_room(unscored.len())?;
        for some in unscored.chunks(AT_ONCE) {
            let mut chosen = [some[0] as usize; AT_ONCE];
            chosen.iter_mut().zip(some).for_each(|(slot, &center)| *slot = center as usize);
            for (&center, terms) in
                some.iter().zip(self.rows.score_terms(simd, row, &centers.packed, chosen))
            {
                list.scored.push((center, Fold::Sum.of(simd, terms)));
            }
        }
        let count = unscored.len();
        unscored.clear();
        if count > 0 {
            let upper = list.prune(self.n, &centers.errors, squared_norm);
            let moved = self.rounded.displacements[row];
            *reach = (centers.errors.beyond(upper, 0.0).sqrt() + moved).min(FARTHEST);
        }
        Ok(count)
    }
}

/// Leaves the scores of a few rows in `kept`, `width` panels for each. Returns each row's least
/// score in each lane, tagged with its panel.
#[inline(always)]
fn scan<S: Simd>(
    simd: S,
    pairs: AllPairs<Vec<Lanes>>,
    width: usize,
    kept: &mut [Lanes],
) -> [Lanes; MOST_POINTS] {
    let mut minima = [Lanes([PADDING; LANES]); MOST_POINTS];
    pairs.score::<S, QUADS, 2>(
        simd,
        &mut Prefetcher::idle(),
        #[inline(always)]
        |_, panel, scores| {
            let tag = simd.splat(f32::from_bits(panel as u32));
            for row in 0..scores.len() {
                kept[row * width + panel] = simd.store(scores[row]);
                let tagged = simd.tag(scores[row], tag);
                minima[row] = simd.store(simd.min(simd.load(&minima[row]), tagged));
            }
        },
    );
    minima
}
