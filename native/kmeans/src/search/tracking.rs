//! Labels batches of rows with the screen, skipping what their bounds rule out.

use std::ops::Range;

use firesteel_blocks::Rows;

use super::kernel::{self, NOWHERE};
use super::screen::{Found, Upcoming};
use super::{Bounds, Drift, Groups, Scratch, Screen};
use crate::distance::Point;
use crate::simd::{LANES, Simd, with_simd};

/// A batch: the rows `first + offsets[i]`, whose bounds are at `offsets[i]`.
#[derive(Clone, Copy)]
struct Chosen<'a> {
    rows: &'a Rows<'a>,
    first: usize,
    offsets: &'a [u32],
}

/// A row's best centre so far, and the runner-up within that centre's group.
#[derive(Clone, Copy)]
struct Leader {
    score: f32,
    slot: u32,
    group: u32,
    runner_up: f32,
}

impl Screen<'_> {
    pub(super) fn label(
        &self,
        rows: &Rows,
        span: Range<usize>,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) {
        let upper = &mut vec![0.0; labels.len()];
        let lower = &mut vec![0.0; labels.len() * self.groups.map_or(1, Groups::len)];
        self.track(rows, span.start, &mut Bounds { labels, upper, lower }, None, scratch);
    }

    pub(super) fn track(
        &self,
        rows: &Rows,
        first: usize,
        bounds: &mut Bounds,
        drift: Option<&Drift>,
        scratch: &mut Scratch,
    ) -> u64 {
        let mut active = std::mem::take(&mut scratch.active);
        let mut distances = 0;
        with_simd!(self.isa, |simd| {
            bounds.loosen(drift, &mut active);
            let mut rest = &active[..];
            while let Some(offsets) =
                rest.split_off(..self.batch_rows().min(rest.len())).filter(|o| !o.is_empty())
            {
                self.pack(simd, rows, first, offsets, &mut scratch.batch);
                let chosen = Chosen { rows, first, offsets };
                let next = &rest[..offsets.len().min(rest.len())];
                let upcoming = &mut Upcoming {
                    rows,
                    first,
                    offsets: next,
                    pace: self.panel_count(),
                    credit: 0,
                };
                distances += match self.groups {
                    None => self.track_all(simd, chosen, bounds, scratch, upcoming),
                    Some(groups) => {
                        let labelled = drift.is_some();
                        self.track_groups(
                            simd,
                            chosen,
                            (groups, labelled),
                            bounds,
                            scratch,
                            upcoming,
                        )
                    }
                };
            }
        });
        scratch.active = active;
        distances as u64
    }

    /// With one bound per row, a row that needs a look meets every centre.
    #[inline(always)]
    fn track_all<S: Simd>(
        &self,
        simd: S,
        chosen: Chosen,
        bounds: &mut Bounds,
        Scratch { batch, list, found, .. }: &mut Scratch,
        upcoming: &mut Upcoming,
    ) -> usize {
        list.clear();
        list.extend(0..chosen.offsets.len() as u32);
        self.scan(simd, batch, list, 0..self.panel_count(), found, upcoming);
        let margins = self.frame.margins;
        for (chunk, (offsets, found)) in chosen.offsets.chunks(LANES).zip(&*found).enumerate() {
            let (mut upper, lower) = ([0.0; LANES], self.lower_bounds(&found.second, found));
            for (lane, upper) in upper.iter_mut().enumerate() {
                *upper = margins.upper(found.best[lane], margins.error(found.squared_norms[lane]));
            }
            for (lane, &offset) in offsets.iter().enumerate() {
                let at = offset as usize;
                (bounds.labels[at], bounds.upper[at], bounds.lower[at]) =
                    if upper[lane] < lower[lane] {
                        (found.slot[lane], upper[lane], lower[lane])
                    } else {
                        let point = Point::of(chosen.rows, chosen.first + at);
                        let row = (&*batch, chunk * LANES + lane);
                        let (label, upper) =
                            self.decide(point, row, &mut (0..self.panel_count()), upper[lane]);
                        (label, upper, 0.0)
                    };
            }
        }
        chosen.offsets.len() * self.centres.len()
    }

    /// With one bound per row and group, each group meets only the rows that it could win.
    #[inline(always)]
    fn track_groups<S: Simd>(
        &self,
        simd: S,
        chosen: Chosen,
        (groups, labelled): (&Groups, bool),
        bounds: &mut Bounds,
        scratch: &mut Scratch,
        upcoming: &mut Upcoming,
    ) -> usize {
        let (count, width) = (chosen.offsets.len(), groups.len());
        let mut needs = vec![u64::MAX >> (64 - width); count];
        let mut distances = 0;
        if labelled {
            self.rule_out(simd, chosen, groups, bounds, scratch, &mut needs);
            distances += count;
        }
        let visits: usize = needs.iter().map(|needs| needs.count_ones() as usize).sum();
        upcoming.pace = (visits * groups.panels(0).len() / count).max(1);

        let Scratch { batch, list, found, .. } = scratch;
        let mut leaders =
            vec![Leader { score: f32::INFINITY, slot: 0, group: 0, runner_up: NOWHERE }; count];
        list.resize(count, 0);
        for group in 0..width {
            let mut listed = 0;
            for (position, needs) in needs.iter().enumerate() {
                list[listed] = position as u32;
                listed += (needs >> group & 1) as usize;
            }
            self.scan(simd, batch, &list[..listed], groups.panels(group), found, upcoming);
            distances += listed * groups.size(group);
            for (positions, found) in list[..listed].chunks(LANES).zip(&*found) {
                let lower = self.lower_bounds(&found.best, found);
                for (lane, &position) in positions.iter().enumerate() {
                    bounds.lower[chosen.offsets[position as usize] as usize * width + group] =
                        lower[lane];
                    let leader = &mut leaders[position as usize];
                    let (score, slot, runner_up) =
                        (found.best[lane], found.slot[lane], found.second[lane]);
                    let rival = Leader { score, slot, group: group as u32, runner_up };
                    *leader = std::hint::select_unpredictable(score < leader.score, rival, *leader);
                }
            }
        }

        let margins = self.frame.margins;
        for (position, leader) in
            leaders.iter().enumerate().filter(|(position, _)| needs[*position] != 0)
        {
            let (at, group) = (chosen.offsets[position] as usize, leader.group as usize);
            let error = margins.error(batch.squared_norms[position]);
            let (lower, upper) =
                (&mut bounds.lower[at * width..][..width], margins.upper(leader.score, error));
            let with_leader =
                std::mem::replace(&mut lower[group], margins.lower(leader.runner_up, error));
            (bounds.labels[at], bounds.upper[at]) = if within(lower, upper) == 0 {
                (groups.centre_in(leader.slot), upper)
            } else {
                lower[group] = with_leader;
                let near = (0..width).filter(|&group| lower[group] <= upper);
                let panels = &mut near.flat_map(|group| groups.panels(group));
                self.decide(
                    Point::of(chosen.rows, chosen.first + at),
                    (batch, position),
                    panels,
                    upper,
                )
            };
        }
        distances
    }

    /// Measures each row's own centre again, and keeps in `needs` the groups that may be as near.
    #[inline(always)]
    fn rule_out<S: Simd>(
        &self,
        simd: S,
        chosen: Chosen,
        groups: &Groups,
        bounds: &mut Bounds,
        Scratch { batch, .. }: &Scratch,
        needs: &mut [u64],
    ) {
        let (margins, vectors, width) = (self.frame.margins, self.frame.vectors(), groups.len());
        for (chunk, offsets) in chosen.offsets.chunks(LANES).enumerate() {
            let mut squares = [simd.splat(0.0); LANES];
            for (lane, &offset) in offsets.iter().enumerate() {
                let own =
                    &self.packed[bounds.labels[offset as usize] as usize * vectors..][..vectors];
                squares[lane] = kernel::squared_gaps(simd, batch.row(chunk * LANES + lane), own);
            }
            let scores = kernel::sum_each(simd, &mut squares);
            for (lane, &offset) in offsets.iter().enumerate() {
                let (at, position) = (offset as usize, chunk * LANES + lane);
                let upper =
                    margins.upper(scores.0[lane], margins.error(batch.squared_norms[position]));
                bounds.upper[at] = upper;
                let rivals = within(&bounds.lower[at * width..][..width], upper);
                // The own group joins any contest, so that all contenders are scored alike.
                needs[position] =
                    rivals | u64::from(rivals != 0) << groups.group_of(bounds.labels[at]);
            }
        }
    }

    #[inline(always)]
    fn lower_bounds(&self, scores: &[f32; LANES], found: &Found) -> [f32; LANES] {
        let (margins, mut lower) = (self.frame.margins, [0.0; LANES]);
        for (lane, lower) in lower.iter_mut().enumerate() {
            *lower = margins.lower(scores[lane], margins.error(found.squared_norms[lane]));
        }
        lower
    }
}

/// A bit for each group whose lower bound does not exceed `upper`.
#[inline(always)]
fn within(lower: &[f32], upper: f32) -> u64 {
    let mut bits = 0;
    for (group, &lower) in lower.iter().enumerate() {
        bits |= u64::from(lower <= upper) << group;
    }
    bits
}
