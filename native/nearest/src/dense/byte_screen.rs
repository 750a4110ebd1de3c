//! An 8-bit pass that leaves the 16-bit screen only the few centers around a row's n nearest.
//!
//! By the triangle inequality, two points are at least as far apart as their bytes, less how far
//! rounding moved each. The centers whose bytes lie nearest are scored in 16 bits first, which
//! bounds the distance of the n-th nearest, and then those that this bound does not rule out.

use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, set_bits, with_pairs};

use super::buffers::Buffers;
use super::bytes::{
    BytePanels, ByteRows, FARTHEST, STRIP, panel_len, place_of, suit_bytes, uses_bytes,
};
use super::kernel::{MAX_TAGGED, PADDING};
use super::packed::PackedPoints;
use super::screen::Screen;
use super::shortlist::Candidates;
use crate::error::Result;
use crate::search::Visit;
use crate::search::selection::Selection;

/// Scoring one center on its own in 16 bits takes as long as bytes save on this many.
const COST_OF_A_SCORE: usize = 10;
/// This many rows share each pass over the centers.
const TILE_ROWS: usize = 16 * STRIP;
/// The centers that a tile meets at a time fill this much of the second-level cache.
const CHUNK_BYTES: usize = 272 << 10;
/// This many centers are scored side by side in 16 bits.
const AT_ONCE: usize = 4;

/// The centers of a [`Screen`], as bytes.
pub(crate) struct ByteScreen {
    panels: BytePanels,
    largest_displacement: f32,
}

impl ByteScreen {
    /// Makes the byte screen that runs before `screen`, unless it could not pay.
    pub(crate) fn before(screen: &Screen) -> Result<Option<Self>> {
        let (count, columns) = (screen.centers.len(), screen.centers.columns());
        if !uses_bytes(screen.scanned.encoding, count) || !is_enabled("i8") {
            return Ok(None);
        }
        let panels = BytePanels::new(screen.isa, &screen.scanned.packed, &screen.all, columns)?;
        let largest_displacement = panels.largest_displacement(0..panels.displacements.len());

        Ok(Some(Self { panels, largest_displacement }))
    }

    /// Returns the memory that a byte screen takes for `count` centers.
    pub(crate) fn bytes(count: u64, columns: u64) -> u64 {
        let per_center = 4 * (panel_len(columns as usize) as u64 + 1);
        if suit_bytes(count, columns) { (count + LANES as u64) * per_center } else { 0 }
    }

    /// Shows `visit` a shortlist with the `n` nearest centers, for as many of the `chosen` rows as
    /// bytes pay for. Returns the other rows.
    pub(crate) fn shortlist<'a>(
        &self,
        screen: &Screen,
        mut chosen: Selection<'a>,
        n: usize,
        Buffers { batch, rounded, packing, lists, byte_scores, .. }: &mut Buffers,
        visit: &mut Visit,
    ) -> Result<Selection<'a>> {
        let (isa, columns) = (screen.isa, screen.centers.columns());
        while n <= LANES && !chosen.offsets.is_empty() && self.panels.pay_for(chosen.offsets.len())
        {
            let (offsets, rest) = chosen.offsets.split_at(chosen.offsets.len().min(TILE_ROWS));
            let tile = Selection { offsets, ..chosen };
            batch.fill(screen.packer(), tile.rows, tile.indices(), packing)?;
            rounded.fill(isa, batch, columns)?;
            lists.reset(offsets.len())?;
            let pass = BytePass { bytes: self, screen, rows: batch, rounded, n };
            let Some(scored) =
                with_pairs!(isa, |simd| pass.list(simd, byte_scores, &mut lists.of_row))?
            else {
                // The whole tile is lost, and it cost more than twice what it could have saved.
                self.panels.account(0, 3 * TILE_ROWS * screen.centers.len());
                break;
            };
            self.panels.account(offsets.len() * screen.centers.len(), COST_OF_A_SCORE * scored);
            lists.hand_over(tile, &screen.all, visit)?;
            chosen.offsets = rest;
        }
        Ok(chosen)
    }
}

/// Compares one tile of `rows` with all centers.
struct BytePass<'a> {
    bytes: &'a ByteScreen,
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
        let rows = self.rounded;
        let (count, panels) = (self.rows.steps.len(), self.bytes.panels.displacements.len());
        let panel_bytes = size_of::<Lanes>() * panel_len(self.screen.centers.columns());
        let chunk = (CHUNK_BYTES / panel_bytes).min(MAX_TAGGED) / 2 * 2;
        scores.try_resize(STRIP * chunk, Lanes::default())?;
        let unscored = &mut memory::with_capacity(chunk * LANES)?;
        // A center is out if its bytes lie beyond the row's reach by more than its own
        // displacement.
        let mut reaches = [FARTHEST; TILE_ROWS];
        let mut scored = 0;
        for first in (0..panels).step_by(chunk) {
            let chunk = first..panels.min(first + chunk);
            for start in (0..count).step_by(STRIP) {
                let strip = start..count.min(start + STRIP);
                let positions: [u32; STRIP] = std::array::from_fn(|at| (start + at) as u32);
                let positions = &positions[..strip.len()];
                let minima = self.bytes.panels.scan(simd, rows, positions, chunk.clone(), scores);
                for ((row, scores), minima) in strip.zip(scores.chunks_mut(chunk.len())).zip(minima)
                {
                    let (list, reach) = (&mut lists[row], &mut reaches[row]);
                    self.take_lowest(simd, scores, first, minima, *reach, unscored);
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
        let limit = (reach + self.bytes.largest_displacement).powi(2);
        for _ in 0..self.n {
            let least = Fold::Min.of(simd, simd.load(&minima));
            if least > limit {
                break;
            }
            let (panel, lane) = place_of(simd, least, &minima);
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
        let displacements = &self.bytes.panels.displacements[first..];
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
        let point = self.rows.quantized(row, centers.encoding);
        list.scored.try_room(unscored.len())?;
        for some in unscored.chunks(AT_ONCE) {
            let mut chosen = [some[0] as usize; AT_ONCE];
            chosen.iter_mut().zip(some).for_each(|(slot, &center)| *slot = center as usize);
            for (&center, terms) in some.iter().zip(centers.packed.score_terms(simd, point, chosen))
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
