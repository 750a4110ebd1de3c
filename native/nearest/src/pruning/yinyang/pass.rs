//! Brings one span's labels and bounds up to date, a group of centers at a time.

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, set_bits, with_simd};

use super::groups::Groups;
use crate::dense::buffers::Buffers;
use crate::dense::bytes::ByteCenters;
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
/// Rounding a row to bytes takes as long as they save on this many scores.
const COST_OF_ROUNDING: usize = 48;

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

/// Lists the rows of a batch that must be compared with one group.
#[derive(Clone, Default)]
struct Visits {
    /// These rows need the full screen. At first they are those whose center is in the group.
    certain: Vec<u32>,
    /// For these rows, bytes may yet rule the group out.
    doubtful: Vec<u32>,
}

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
        if let Some(bytes) = self.bytes_for(chosen.offsets.len()) {
            return self.start_from_bytes(chosen, groups, bytes, bounds, buffers);
        }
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
    fn start_from_bytes(
        &self,
        chosen: Selection,
        groups: &Groups,
        bytes: &ByteCenters,
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let size = self.batch_rows(chosen);
        let (positions, visits) = (memory::collect(0..size as u32)?, &mut no_visits(groups, size)?);
        for [part, next] in chosen.chunks(size) {
            self.pack_batch(part, buffers)?;
            buffers.rounded.fill(self.isa, &buffers.batch, self.centers.columns())?;
            let positions = &positions[..part.offsets.len()];
            let prefetcher = &mut self.prefetcher(next, groups, size * groups.len());
            let mut search = GroupSearch::new(self, groups, part, bounds)?;
            for group in 0..groups.len() {
                self.estimate_batch(bytes, positions, groups.panels(group), buffers, prefetcher);
                search.record(group, positions, &buffers.found);
            }
            for (best, &offset) in search.bests.into_iter().zip(part.offsets) {
                bounds.labels[offset as usize] = best.center;
            }
            self.filter_groups(part, groups, bounds, &buffers.batch, visits);
            let search = GroupSearch::new(self, groups, part, bounds)?;
            let distances = search.run(visits, buffers, &mut Prefetcher::idle())?;
            bytes.account(positions.len() * self.centers.len(), 2 * distances);
        }
        Ok(())
    }

    /// Spreads the fetching of the `next` rows over so many `visits` of a row to a group.
    fn prefetcher(&self, next: Selection, groups: &Groups, visits: usize) -> Prefetcher {
        let pace = Pace::new(visits / 8, groups.panels(0).len(), self.scanned.encoding.words());
        Prefetcher::over(next, self.centers.columns(), pace)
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
        bounds: &mut Bounds,
        buffers: &mut Buffers,
    ) -> Result<usize> {
        let (size, mut distances) = (self.batch_rows(chosen), chosen.offsets.len());
        let visits = &mut no_visits(groups, size)?;
        for [part, next] in chosen.chunks(size) {
            self.pack_batch(part, buffers)?;
            self.filter_groups(part, groups, bounds, &buffers.batch, visits);
            let doubtful: usize = visits.iter().map(|it| it.doubtful.len()).sum();
            let prefetcher = &mut self.prefetcher(next, groups, doubtful + part.offsets.len());
            let mut search = GroupSearch::new(self, groups, part, bounds)?;
            if doubtful * groups.members(0).len() > COST_OF_ROUNDING * part.offsets.len()
                && let Some(bytes) = self.bytes_for(part.offsets.len())
            {
                distances += search.thin_out(bytes, visits, buffers, prefetcher)?;
            }
            distances += search.run(visits, buffers, prefetcher)?;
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
        visits: &mut [Visits],
    ) {
        let (PackedCenters { encoding, errors, packed, .. }, width) = (&self.scanned, groups.len());
        let squared_norms = batch.squared_norms.as_chunks::<LANES>().0;
        with_simd!(
            self.isa,
            |simd| for (chunk, offsets) in part.offsets.chunks(LANES).enumerate() {
                let mut squares = [simd.splat(0.0); LANES];
                for (lane, &offset) in offsets.iter().enumerate() {
                    let (at, own) = (chunk * LANES + lane, bounds.labels[offset as usize] as usize);
                    [squares[lane]] = match encoding.is_quantized {
                        true => batch.score_terms(simd, at, packed, [own]),
                        false => [squared_gaps(simd, batch.vectors(at), packed.vectors(own))],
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
                    // alike. Its bound leaves out the row's center, which bytes cannot do.
                    let (own, position) =
                        (groups.group_of(bounds.labels[at]), (chunk * LANES + lane) as u32);
                    if near_groups != 0 {
                        visits[own].certain.push(position);
                    }
                    for group in set_bits(near_groups & !(1 << own)) {
                        visits[group].doubtful.push(position);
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

    /// Gives each doubtful row a new bound from `bytes`, and keeps its visit only if that is still
    /// too low. Returns how many distances that spared the 16-bit kernel.
    fn thin_out(
        &mut self,
        bytes: &ByteCenters,
        visits: &mut [Visits],
        buffers: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) -> Result<usize> {
        let Self { screen, groups, part, ref mut bounds, .. } = *self;
        buffers.rounded.fill(screen.isa, &buffers.batch, screen.centers.columns())?;
        let (width, mut scores, mut repeated) = (groups.len(), 0, 0);
        for (group, Visits { certain, doubtful }) in visits.iter_mut().enumerate() {
            screen.estimate_batch(bytes, doubtful, groups.panels(group), buffers, prefetcher);
            let (members, before) = (groups.members(group).len(), certain.len());
            let each = doubtful.chunks(LANES).zip(&buffers.found);
            with_simd!(screen.isa, |_simd| for (positions, found) in each {
                let lowers = screen.scanned.errors.lowers(&found.best, &found.squared_norms);
                for (&position, lower) in positions.iter().zip(lowers) {
                    let at = part.offsets[position as usize] as usize;
                    bounds.lower[at * width + group] = lower;
                    if lower <= bounds.upper[at] {
                        certain.push(position);
                    }
                }
            });
            scores += doubtful.len() * members;
            repeated += (certain.len() - before) * members;
            doubtful.clear();
        }
        // The 16-bit kernel takes twice as long as bytes save.
        bytes.account(scores, 2 * repeated);
        Ok(scores - repeated)
    }

    /// Makes all `visits`, which empties them, and settles the rows. Returns how many distances
    /// that took.
    fn run(
        mut self,
        visits: &mut [Visits],
        buffers: &mut Buffers,
        prefetcher: &mut Prefetcher,
    ) -> Result<usize> {
        let mut distances = 0;
        for (group, Visits { certain, doubtful }) in visits.iter_mut().enumerate() {
            certain.append(doubtful);
            self.screen.scan_batch(certain, self.groups.panels(group), buffers, prefetcher);
            self.record(group, certain, &buffers.found);
            distances += certain.len() * self.groups.members(group).len();
            certain.clear();
        }
        self.settle().map(|()| distances)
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

/// Makes empty lists with room for so many `rows`.
fn no_visits(groups: &Groups, rows: usize) -> Result<Vec<Visits>> {
    let mut visits = memory::filled(Visits::default(), groups.len())?;
    for Visits { certain, doubtful } in &mut visits {
        certain.try_room(rows).and(doubtful.try_room(rows))?;
    }
    Ok(visits)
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
