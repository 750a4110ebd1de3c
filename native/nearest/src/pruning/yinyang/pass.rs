//! Brings one span's labels and bounds up to date, a group of centers at a time.

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, set_bits, with_simd};

use super::group_bytes::GroupBytes;
use super::groups::Groups;

use crate::dense::buffers::Buffers;
use crate::dense::full_scan::Bounds;
use crate::dense::kernel::{PADDING, TwoNearest};
use crate::dense::packed::PackedPoints;
use crate::dense::packed_centers::PackedCenters;
use crate::dense::prefetcher::{Pace, Prefetcher};
use crate::dense::rows_in_lanes::TILE_ROWS;
use crate::dense::screen::Screen;
use crate::error::Result;
use crate::search::selection::Selection;

/// A batch of packed rows takes about this much of the second-level cache.
const BATCH_BYTES: usize = 256 << 10;

/// A row's best center so far, and the runner-up within that center's group.
#[derive(Clone, Copy)]
struct Best {
    score: f32,
    center: u32,
    runner_up: f32,
    squared_norm: f32,
}

const NO_BEST: Best =
    Best { score: f32::INFINITY, center: 0, runner_up: PADDING, squared_norm: 0.0 };

/// The search of some rows through the groups, one group after another.
struct GroupSearch<'a, 'b> {
    screen: &'a Screen<'a>,
    groups: &'a Groups,

    part: Selection<'a>,
    bounds: &'a mut Bounds<'b>,
    bests: Vec<Best>,
}

impl Screen<'_> {
    /// Compares each row with every group.
    pub(crate) fn scan_all_groups(
        &self,
        chosen: Selection,
        groups: &Groups,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let (prefetches, positions): (_, Vec<_>) =
            (self.prefetches_per_tile(), (0..TILE_ROWS as u32).collect());
        for [part, next] in chosen.chunks(TILE_ROWS) {
            self.pack_panels(part, buffers)?;
            let prefetcher = &mut Prefetcher::over(next, self.centers.columns(), prefetches);
            let mut search = GroupSearch::new(self, groups, part, bounds)?;
            for group in 0..groups.len() {
                self.scan_panels(part.offsets.len(), groups.members(group), buffers, prefetcher)?;
                search.record(group, &positions[..part.offsets.len()], &buffers.found);
            }
            search.settle()?;
        }
        Ok(())
    }

    /// Gives each row its first label and bounds through `bytes`, which yield every lower bound and
    /// a likely label.
    pub(super) fn start_from_bytes(
        &self,
        chosen: Selection,
        groups: &Groups,
        bytes: &GroupBytes,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let (size, width) = (self.batch_rows(chosen), groups.len());
        let positions = memory::collect(0..size as u32)?;
        for [part, _] in chosen.chunks(size) {
            self.pack_batch(part, buffers)?;
            buffers.rounded.fill(self.isa, &buffers.batch, self.centers.columns())?;
            let (rows, positions) = (&buffers.rounded, &positions[..part.offsets.len()]);
            let mut least = memory::filled(f32::INFINITY, size)?;
            for group in 0..width {
                bytes.estimate(self, rows, positions, group, |position, found| {
                    let (at, least) =
                        (part.offsets[position as usize] as usize, &mut least[position as usize]);
                    bounds.lower[at * width + group] = found.lower;
                    if found.score < *least {
                        (*least, bounds.labels[at]) = (found.score, found.center);
                    }
                });
            }
            let distances = self.scan_near_groups(part, groups, None, bounds, buffers)?;
            bytes.account(part.offsets.len() * self.centers.len(), distances);
        }
        Ok(())
    }

    /// Returns the size of the equal batches into which the `chosen` rows are cut.
    fn batch_rows(&self, chosen: Selection) -> usize {
        let vectors = self.scanned.encoding.vectors();
        let most = (BATCH_BYTES / size_of::<Lanes>() / vectors).clamp(2 * LANES, 512);
        chosen.offsets.len().div_ceil(chosen.offsets.len().div_ceil(most).max(1)).max(1)
    }

    /// Compares each group with only the rows that it could win.
    pub(super) fn scan_near_groups(
        &self,
        chosen: Selection,
        groups: &Groups,
        bytes: Option<&GroupBytes>,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<usize> {
        let (encoding, size) = (self.scanned.encoding, self.batch_rows(chosen));
        let mut distances = chosen.offsets.len();
        let mut lists = memory::filled(Vec::new(), groups.len())?;
        lists.iter_mut().try_for_each(|list| list.try_room(size))?;
        for [part, next] in chosen.chunks(size) {
            self.pack_batch(part, buffers)?;
            lists.iter_mut().for_each(Vec::clear);
            self.filter_groups(part, groups, bounds, &buffers.batch, &mut lists);
            if let Some(bytes) = bytes {
                distances += self.thin_out(part, groups, bytes, bounds, buffers, &mut lists)?;
            }
            let micro_tiles: usize = lists.iter().map(|list| list.len().div_ceil(8)).sum();
            let prefetcher = &mut Prefetcher::over(
                next,
                self.centers.columns(),
                Pace::new(micro_tiles, groups.panels(0).len(), encoding.words()),
            );
            let mut search = GroupSearch::new(self, groups, part, bounds)?;
            for (group, list) in lists.iter().enumerate() {
                self.scan_batch(list, groups.panels(group), buffers, prefetcher);
                search.record(group, list, &buffers.found);
                distances += list.len() * groups.members(group).len();
            }
            search.settle()?;
        }
        Ok(distances)
    }

    /// Takes out of `lists` the rows for which `bytes` rule a group out, and gives them that bound.
    /// Returns how many distances that spared the 16-bit kernel.
    fn thin_out(
        &self,
        part: Selection,
        groups: &Groups,
        bytes: &GroupBytes,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
        lists: &mut [Vec<u32>],
    ) -> Result<usize> {
        buffers.rounded.fill(self.isa, &buffers.batch, self.centers.columns())?;
        let (mut visitors, mut distances) = (memory::with_capacity(part.offsets.len())?, 0);
        let offset = |position: u32| part.offsets[position as usize] as usize;
        for (group, list) in lists.iter_mut().enumerate() {
            // The bound of a row's own group leaves out its center, which bytes cannot do.
            let is_visitor = |at: &mut u32| groups.group_of(bounds.labels[offset(*at)]) != group;
            visitors.clear();
            visitors.extend(list.extract_if(.., is_visitor));
            let members = list.len();
            bytes.estimate(self, &buffers.rounded, &visitors, group, |position, found| {
                let (at, lower) = (offset(position), found.lower);
                if lower > bounds.upper[at] {
                    bounds.lower[at * groups.len() + group] = lower;
                    distances += groups.members(group).len();
                } else {
                    list.push(position);
                }
            });
            let size = groups.members(group).len();
            bytes.account(visitors.len() * size, (list.len() - members) * size);
        }
        Ok(distances)
    }

    /// Measures each row's own center again, and lists the row with the groups that may be as near.
    fn filter_groups(
        &self,
        part: Selection,
        groups: &Groups,
        bounds: &mut Bounds,
        batch: &PackedPoints,
        lists: &mut [Vec<u32>],
    ) {
        let (PackedCenters { encoding, errors, packed, .. }, width) = (&self.scanned, groups.len());
        let squared_norms = batch.squared_norms.as_chunks::<LANES>().0;
        with_simd!(
            self.isa,
            |simd| for (chunk, offsets) in part.offsets.chunks(LANES).enumerate() {
                let mut squares = [simd.splat(0.0); LANES];
                for (lane, &offset) in offsets.iter().enumerate() {
                    let (at, own) = (chunk * LANES + lane, bounds.labels[offset as usize] as usize);
                    let row = batch.vectors_of(at, encoding.vectors());
                    [squares[lane]] = match encoding.is_quantized {
                        true => packed.score_terms(simd, batch.quantized(at, *encoding), [own]),
                        false => [squared_gaps(simd, row, packed.vectors_of(own, row.len()))],
                    };
                }
                let uppers = errors
                    .uppers(&Fold::Sum.of_each(simd, &mut squares), &Lanes(squared_norms[chunk]));
                for (lane, &offset) in offsets.iter().enumerate() {
                    let at = offset as usize;
                    bounds.upper[at] = uppers[lane];
                    let near_groups =
                        within(simd, &bounds.lower[at * width..][..width], uppers[lane]);
                    // The own group is searched whenever another is, so that all centers are scored
                    // alike.
                    let wanted = near_groups
                        | u64::from(near_groups != 0) << groups.group_of(bounds.labels[at]);
                    for group in set_bits(wanted) {
                        lists[group].push((chunk * LANES + lane) as u32);
                    }
                }
            }
        );
    }
}

impl<'a, 'b> GroupSearch<'a, 'b> {
    fn new(
        screen: &'a Screen,
        groups: &'a Groups,
        part: Selection<'a>,
        bounds: &'a mut Bounds<'b>,
    ) -> Result<Self> {
        Ok(Self {
            screen,
            groups,
            part,
            bounds,
            bests: memory::filled(NO_BEST, part.offsets.len())?,
        })
    }

    /// Takes in what the rows at `positions` found in `group`.
    fn record(&mut self, group: usize, positions: &[u32], found: &[TwoNearest]) {
        let (members, width) = (self.groups.members(group), self.groups.len());
        let (offsets, lower, bests) =
            (self.part.offsets, &mut *self.bounds.lower, &mut self.bests[..]);
        with_simd!(self.screen.isa, |_simd| for (positions, found) in
            positions.chunks(LANES).zip(found)
        {
            let lowers = self.screen.scanned.errors.lowers(&found.best, &found.squared_norms);

            for (lane, &position) in positions.iter().enumerate() {
                lower[offsets[position as usize] as usize * width + group] = lowers[lane];
                let best = &mut bests[position as usize];
                let new = Best {
                    score: found.best.0[lane],
                    center: members[found.position[lane] as usize],
                    runner_up: found.second.0[lane],
                    squared_norm: found.squared_norms.0[lane],
                };
                *best = std::hint::select_unpredictable(new.score < best.score, new, *best);
            }
        });
    }

    /// Sets the label and upper bound of each row that was compared with a group.
    fn settle(self) -> Result<()> {
        let Self { screen, groups, part, bounds, bests } = self;
        let (errors, width) = (screen.scanned.errors, groups.len());
        let searched =
            bests.iter().zip(part.offsets).filter(|(best, _)| best.score < NO_BEST.score);
        with_simd!(screen.isa, |simd| {
            for (best, &offset) in searched {
                let (at, group) = (offset as usize, groups.group_of(best.center));
                let error = errors.error(best.squared_norm);
                let (lower, upper) =
                    (&mut bounds.lower[at * width..][..width], errors.upper(best.score, error));
                let without_best = errors.lower(best.runner_up, error);
                let near_groups = within(simd, lower, upper) & !(1 << group);
                (bounds.labels[at], bounds.upper[at]) = if near_groups == 0 && upper < without_best
                {
                    lower[group] = without_best;
                    (best.center, upper)
                } else {
                    let near = (0..width).filter(|&group| lower[group] <= upper);
                    screen.decide(
                        part.rows,
                        part.first + at,
                        &mut near.flat_map(|group| groups.panels(group)),
                        upper,
                    )?
                };
            }
            Result::<()>::Ok(())
        })
    }
}

/// Returns a bit for each group whose lower bound does not exceed `upper`.
#[inline(always)]
pub(crate) fn within<S: Simd>(simd: S, lowers: &[f32], upper: f32) -> u64 {
    let mut bits = 0;
    if lowers.len() < LANES {
        for (group, &lower) in lowers.iter().enumerate() {
            bits |= u64::from(lower <= upper) << group;
        }
        return bits;
    }
    for first in (0..lowers.len()).step_by(LANES) {
        let first = first.min(lowers.len() - LANES);
        let lanes = Lanes(*lowers[first..].first_chunk().expect("sixteen are left"));
        bits |= u64::from(simd.at_most(simd.load(&lanes), simd.splat(upper))) << first;
    }
    bits
}

/// Returns lanes that add up to the squared distance between two points of floats.
#[inline(always)]
fn squared_gaps<S: Simd>(simd: S, a: &[Lanes], b: &[Lanes]) -> S::Vector {
    let mut squares = simd.splat(0.0);
    for (a, b) in a.iter().zip(b) {
        let gap = simd.mul_add(simd.load(b), simd.splat(-1.0), simd.load(a));
        squares = simd.mul_add(gap, gap, squares);
    }
    squares
}
