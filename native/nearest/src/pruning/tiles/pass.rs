//! Brings the labels and slack of one span's tiles up to date.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, prefetch, set_bits, with_simd};

use super::layout::{TiledRows, VOTE};
use super::ties::PendingTies;
use crate::dense::all_pairs::MOST_POINTS;
use crate::dense::buffers::Buffers;
use crate::dense::kernel::PADDING;
use crate::dense::roundoff::{ROUND_DOWN, ROUND_UP};
use crate::dense::rows_in_lanes::{PANELS, TILE_ROWS};
use crate::dense::screen::Screen;
use crate::error::Result;
use crate::labels::NewLabel;
use crate::prefetch::{prefetch_lines, prefetch_row};

/// Bounds the memory of a list of candidates, however little the slack proves.
const MOST_CANDIDATES: usize = if cfg!(test) { 1 << 6 } else { 1 << 16 };

/// Centers, and how far they have moved.
pub(crate) struct TileScreen<'a> {
    pub screen: Screen<'a>,
    pub drift: Vec<Lanes>,
}

/// The tiles whose labels may change, each with its part of `candidates`.
struct ActiveTiles {
    tiles: Vec<(usize, Range<usize>)>,
    candidates: Vec<u32>,
}

impl TileScreen<'_> {
    /// Returns the labels that may have changed among the rows from `first` on, and the distances
    /// computed.
    pub(crate) fn track(
        &self,
        rows: &Rows,
        first: usize,
        tiles: &mut TiledRows,
        Buffers { tile_scores, .. }: &mut Buffers,
    ) -> Result<(Vec<NewLabel>, u64)> {
        tile_scores.try_resize(self.screen.centers.len() + MOST_POINTS, Default::default())?;
        let count = tiles.order.len() / PANELS;
        let chunk = (MOST_CANDIDATES / self.screen.centers.len()).max(1);
        let (mut new_labels, mut distances) = (Vec::new(), 0);
        for start in (0..count).step_by(chunk) {
            let active = self.list_active(tiles, start..count.min(start + chunk))?;
            distances += (active.candidates.len() * TILE_ROWS) as u64;
            self.scan_candidates(active, rows, first, tiles, tile_scores, &mut new_labels)?;
        }
        Ok((new_labels, distances))
    }

    fn scan_candidates(
        &self,
        ActiveTiles { tiles: active, candidates }: ActiveTiles,
        rows: &Rows,
        first: usize,
        tiles: &mut TiledRows,
        scores: &mut [[Lanes; PANELS]],
        new_labels: &mut Vec<NewLabel>,
    ) -> Result<()> {
        let (screen, state_len, mut ties) =
            (&self.screen, PANELS + self.drift.len(), PendingTies::default());

        let (states, all_panels, order) =
            (&mut tiles.states[..], &tiles.panels[..], &tiles.order[..]);
        let len = PANELS * screen.scanned.encoding.panel_len();
        let panels_of = |tile: usize| &all_panels[tile * len..][..len];
        with_simd!(screen.isa, |simd| {
            for (position, (tile, listed)) in active.iter().enumerate() {
                let later = active.get(position + 2).map_or(*tile, |(later, _)| *later);
                let (early, late) = panels_of(later).split_at(len / 2);
                prefetch_lines(early);
                let (panels, candidates) = (panels_of(*tile), &candidates[listed.clone()]);
                screen.score_tile(panels, candidates, scores);
                prefetch_lines(late);
                let (old_votes, slack) =
                    states[tile * state_len..][..state_len].split_at_mut(PANELS);
                let scores = &scores[..candidates.len()];
                let (votes, limits) = self.count_votes(simd, panels, candidates, scores, slack);
                prefetch_lines(&order[later * PANELS..][..PANELS]);
                for (panel, (new, old)) in votes.into_iter().zip(old_votes).enumerate() {
                    let same =
                        simd.at_most(new, simd.load(old)) & simd.at_most(simd.load(old), new);
                    let (new, offsets) = (simd.store(new), &order[tile * PANELS + panel]);
                    *old = new;
                    for lane in set_bits(!same) {
                        let offset = offsets.0[lane].to_bits() as usize;
                        if new.0[lane] < 2.0 * VOTE {
                            new_labels.try_push((offset as u32, (new.0[lane] - VOTE) as u32))?;
                            continue;
                        }
                        // No vote equals this, so the row is looked at again.
                        old.0[lane] = 0.0;
                        prefetch_row(rows, first + offset);
                        let near = candidates.iter().zip(scores);
                        let near = near.filter(|(_, s)| s[panel].0[lane] <= limits[panel].0[lane]);
                        ties.push(offset, near.map(|(&center, _)| center))?;
                        if ties.is_full() {
                            ties.settle(screen.refiner, rows, first, new_labels)?;
                        }
                    }
                }
            }
            Result::<()>::Ok(())
        })?;
        ties.settle(screen.refiner, rows, first, new_labels)
    }

    /// Applies the drift to some tiles. Listing the active ones first lets their rows be
    /// prefetched.
    fn list_active(&self, tiles: &mut TiledRows, chunk: Range<usize>) -> Result<ActiveTiles> {
        let mut active = memory::with_capacity(chunk.len())?;
        let mut candidates = memory::with_capacity(chunk.len() * self.screen.centers.len())?;
        let states = tiles.states.chunks_exact_mut(PANELS + self.drift.len()).skip(chunk.start);
        with_simd!(self.screen.isa, |simd| for (tile, state) in chunk.zip(states) {
            let later = state.as_ptr().wrapping_add(8 * state.len());
            prefetch(later.cast());
            (PANELS..state.len()).for_each(|line| prefetch(later.wrapping_add(line).cast()));
            let ((votes, slack), start) = (state.split_at_mut(PANELS), candidates.len());
            self.loosen(simd, slack, &mut candidates);
            match candidates[start..] {
                [only] if votes[0].0[0] == VOTE + only as f32 => candidates.truncate(start),
                _ => active.push((tile, start..candidates.len())),
            }
        });
        Ok(ActiveTiles { tiles: active, candidates })
    }

    /// Applies the drift, and adds the centers without slack to `candidates`.
    #[inline(always)]
    fn loosen<S: Simd>(&self, simd: S, slack: &mut [Lanes], candidates: &mut Vec<u32>) {
        // A row's nearest center has no slack, so the row's least distance grew by at most this.
        let (zero, mut most) = (simd.splat(0.0), simd.splat(0.0));
        for (slack, drift) in slack.iter().zip(&self.drift) {
            let drift = simd.add_if_at_most([simd.load(slack), zero], zero, simd.load(drift));
            most = simd.max(most, drift);
        }
        let most = simd.splat(Fold::Max.of(simd, most));
        for (word, (slack, drift)) in slack.chunks_mut(4).zip(self.drift.chunks(4)).enumerate() {
            let mut used_up = 0;
            for (part, (slack, drift)) in slack.iter_mut().zip(drift).enumerate() {
                let loss = simd.add(simd.load(drift), most);
                let left = simd.mul_add(loss, simd.splat(-ROUND_UP), simd.load(slack));
                *slack = simd.store(simd.mul_add(left, simd.splat(ROUND_DOWN), zero));
                used_up |= u64::from(simd.at_most(left, zero)) << (part * LANES);
            }
            for bit in set_bits(used_up) {
                candidates.push((word * 4 * LANES + bit) as u32);
            }
        }
    }

    /// Returns each row's votes, and the score up to which a center voted. Renews the candidates'
    /// slack.
    #[inline(always)]
    fn count_votes<S: Simd>(
        &self,
        simd: S,
        panels: &[Lanes],
        candidates: &[u32],
        scores: &[[Lanes; PANELS]],
        slack: &mut [Lanes],
    ) -> ([S::Vector; PANELS], [Lanes; PANELS]) {
        let (errors, zero) = (self.screen.scanned.errors, simd.splat(0.0));
        let mut best = [simd.splat(PADDING); PANELS];
        for scores in scores {
            for panel in 0..PANELS {
                best[panel] = simd.min(best[panel], simd.load(&scores[panel]));
            }
        }
        let (mut limits, mut worst, mut longest) = ([Lanes::default(); PANELS], zero, zero);
        for panel in 0..PANELS {
            let squared_norms = &panels[panel * (panels.len() / PANELS)];
            limits[panel] = errors.beaten_above(&simd.store(best[panel]), squared_norms);
            worst = simd.max(worst, best[panel]);
            longest = simd.max(longest, simd.load(squared_norms));
        }
        // A center's lead is how far its score lies above a row's best. As a distance, a lead is
        // worth least for the row that is furthest from its center, so that row sets the slack.
        let (worst, error) = (Fold::Max.of(simd, worst), errors.error(Fold::Max.of(simd, longest)));
        let upper = errors.upper(worst, error);

        let mut votes = [zero; PANELS];
        let slack: &mut [f32] = cast_slice_mut(slack);
        for (candidates, scores) in candidates.chunks(LANES).zip(scores.chunks(LANES)) {
            let mut leads = [zero; LANES];
            for ((lead, &center), scores) in leads.iter_mut().zip(candidates).zip(scores) {
                let vote = simd.splat(VOTE + center as i32 as f32);
                *lead = simd.splat(PADDING);
                for panel in 0..PANELS {
                    let (score, limit) = (simd.load(&scores[panel]), simd.load(&limits[panel]));
                    votes[panel] = simd.add_if_at_most([score, limit], votes[panel], vote);
                    *lead = simd.min(*lead, simd.mul_add(best[panel], simd.splat(-1.0), score));
                }
            }
            let mut renewed = Fold::Min.of_each(simd, &mut leads).0;
            for lead in &mut renewed {
                *lead = (errors.lower(worst + *lead, error) - upper) * ROUND_DOWN;
            }
            candidates.iter().zip(renewed).for_each(|(&center, new)| slack[center as usize] = new);
        }
        (votes, limits)
    }
}
