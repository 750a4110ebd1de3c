//! Iterations that read rounded copies of the spilled blocks, where the disk is slow.
//!
//! A row needs its true values only if its copy leaves its label open, or if it changes cluster.
//! Both happen close to a boundary, so the true rows there are kept together for the next pass, and
//! only those that have newly come there are read from their block.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use firesteel_blocks::{Block, KeptRows, Reads, Reservation, RoundedCopy, RoundedRows, Store};
use firesteel_clusters::Adder;
use firesteel_nearest::{RoundedSearch, Scratch, Selection, SpanState, Verdict};
use firesteel_numerics::memory::{self, Pages, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_scan::{LocalBlock, LocalRows, SpanCache};
use rayon::prelude::*;

use super::pace::Pace;
use crate::Centers;
use crate::error::Result;
use crate::pass::Pass;

/// A row takes this much memory from pass to pass, for its label and its place among the kept rows.
pub(super) const BYTES_PER_ROW: usize = 6;
/// While its block is labeled, a row takes this much for its verdict, its move and the like.
const WORKING_BYTES_PER_ROW: u64 = 96;
/// A page holds so many narrower rows that nearly every page has one that moves.
const FEWEST_COLUMNS: usize = 64;
/// Writing the copies takes as long as reading them saves in about this many passes.
const FEWEST_PASSES: u32 = 2;
/// A trial on this many rows shows whether bytes are fine enough for the data.
const TRIAL_ROWS: usize = 256;
/// The search allows for rows that rounding moves this many times as far as most of a block's.
const REACH: f64 = 1.3;
/// Most rows are all but one in this many.
const FAR_SHARE: usize = 10;
/// Copies leave this share of a disk free. YARN gives up a disk that is 90% full.
const SPARE_DISK: f64 = 0.15;
/// Rows with this margin are kept, which is about those that their copy would leave open.
const LEAST_KEPT_MARGIN: f32 = 0.8;
/// The longer a request takes, the more it pays to keep rows in case they come to a boundary. So
/// the margin grows by one for each time that a request takes as long as this many bytes.
const BYTES_PER_MARGIN: f32 = 24e3;
/// A block is read through its copies if they save this share of the time.
const LEAST_SAVING: f64 = 0.1;
/// Kept rows save more reading than copies do, so those leave them room for one row in this many.
const KEPT_SHARE: u64 = 8;

/// The copies of one worker's blocks.
pub(super) struct Rounding {
    reach: f64,
    /// Blocks that round worse than that of the trial may raise the reach up to here.
    longest_reach: f64,
    store: Arc<Store>,
    blocks: Vec<Copies>,
    room_for_threads: Option<Reservation>,
}

/// A block is read whole unless it has both.
#[derive(Default)]
struct Copies {
    rounded: Option<RoundedCopy>,
    kept: Option<KeptRows>,
    /// How many rows were beyond the reach when the copy was last read.
    beyond_reach: usize,
}

/// One iteration through the copies.
pub(super) struct RoundedPass<'a, 's> {
    pub pass: Pass<'a>,
    pub centers: &'a Centers,
    pub adder: &'a Adder<'s>,
    pub pace: &'a Pace,
    /// At most this many iterations follow.
    pub passes_left: u32,
}

/// What the threads of a [`RoundedPass`] share.
struct Shared<'a, 's> {
    iteration: RoundedPass<'a, 's>,
    search: RoundedSearch<'a>,
    reach: f64,
    longest_reach: f64,
    next_reach: Mutex<f64>,
    spilled_bytes: u64,
    store: &'a Arc<Store>,
    /// Kept rows are written anew in each pass, to files that go when the next one has read them.
    store_for_kept: Arc<Store>,
    moved: AtomicU64,
    has_failed_to_write: AtomicBool,
}

fn spilled(rows: &LocalRows) -> impl Iterator<Item = &Block> + Clone {
    rows.blocks().iter().map(|local| &*local.block).filter(|block| block.is_spilled())
}

fn spare_share(rows: &LocalRows) -> f64 {
    if rows.assumes_slow_disk { 0.0 } else { SPARE_DISK }
}

fn radii(Pass { shape, .. }: Pass, open: &RoundedRows) -> Result<Vec<f64>> {
    let (rows, each) = (&open.rows(), open.displacements().iter().enumerate());
    Ok(memory::collect(
        each.map(|(at, &it)| RoundedSearch::radius(shape.space.distance, rows, at, it)),
    )?)
}

/// Returns a reach that covers nearly all of the `radii`.
fn reach_for(mut radii: Vec<f64>) -> f64 {
    let rank = radii.len() - 1 - radii.len() / FAR_SHARE;
    REACH * *radii.select_nth_unstable_by(rank, f64::total_cmp).1
}

impl Rounding {
    /// Rounds one block, and returns `None` unless that settles most rows with little work. Each
    /// iteration tries another block.
    pub(super) fn after_trial(
        pass: Pass,
        centers: &Centers,
        passes_left: u32,
    ) -> Result<Option<Self>> {
        let Pass { shape, rows, cancel } = pass;
        let suits = RoundedSearch::suits(shape.space, centers)
            && shape.space.columns >= FEWEST_COLUMNS
            && passes_left >= FEWEST_PASSES;
        // A short block has narrower ranges than the others, and so rounds better.
        let fewest_rows = rows.longest_block() / 2;
        let plain =
            spilled(rows).filter(|it| it.rounded_bytes().is_some() && it.row_count() > fewest_rows);
        let block = plain.cycle().nth(passes_left as usize % rows.blocks().len().max(1));
        let Some(block) = block.filter(|_| suits) else { return Ok(None) };

        let (store, exact) =
            (block.store().sibling(spare_share(rows)), RoundedRows::exact(block, &mut None)?);
        let Ok(copy) = exact.round(&store, true, rows.isa) else { return Ok(None) };
        let open = RoundedRows::read(block, &copy, rows.isa, &mut exact.into_spare())?;
        let (rounded, count) = (&open.rows(), block.row_count());
        let sample = memory::collect((0..count as u32).step_by(count.div_ceil(TRIAL_ROWS)))?;
        let reach = reach_for(radii(pass, &open)?);
        if !reach.is_finite() {
            return Ok(None);
        }
        let search = RoundedSearch::new(shape.space, centers, reach, rows.isa, cancel)?;
        let mut verdicts = memory::filled(Verdict::default(), count)?;
        let chosen = Selection::new(rounded, 0, &sample);
        search.judge(chosen, open.displacements(), &mut verdicts, &mut Scratch::default())?;
        let close = sample.iter().filter(|&&at| verdicts[at as usize].margin <= 1.0).count();
        let rivals: usize = verdicts.iter().map(|it| it.rivals as usize).sum();
        let blocks = memory::collect(rows.blocks().iter().map(|_| Copies::default()))?;
        let pays = close <= sample.len() / 4 && rivals <= 3 * sample.len();
        Ok(pays.then_some(Self {
            reach,
            longest_reach: 2.0 * reach,
            store,
            blocks,
            room_for_threads: None,
        }))
    }

    /// Reserves what each thread holds beside a block, and returns whether there was room for that.
    pub(super) fn reserve(&mut self, rows: &LocalRows) -> bool {
        let each = rows.reading_bytes() / 2 + WORKING_BYTES_PER_ROW * rows.longest_block() as u64;
        self.room_for_threads =
            rows.budget.try_further_work(each * rayon::current_num_threads() as u64);
        self.room_for_threads.is_some()
    }

    /// Brings the labels in `spans` and the sums up to date. Returns how many rows moved, and
    /// whether the disk had room for all copies.
    pub(super) fn iterate(
        &mut self,
        iteration: RoundedPass,
        spans: &mut SpanCache<SpanState>,
    ) -> Result<(u64, bool)> {
        let Pass { shape, rows, cancel } = iteration.pass;
        let shared = Shared {
            search: RoundedSearch::new(
                shape.space,
                iteration.centers,
                self.reach,
                rows.isa,
                cancel,
            )?,
            iteration,
            reach: self.reach,
            longest_reach: self.longest_reach,
            next_reach: Mutex::new(self.reach),
            spilled_bytes: spilled(rows).map(|block| block.bytes() as u64).sum(),
            store: &self.store,
            store_for_kept: self.store.sibling(spare_share(rows)),
            moved: AtomicU64::new(0),
            has_failed_to_write: AtomicBool::new(false),
        };
        let queue = Mutex::new(rows.blocks().iter().zip(&mut self.blocks).zip(spans.by_block()));
        // Each thread takes its next block early, so that the disk fetches it in the meantime.
        let take = || {
            let ((LocalBlock { block, .. }, copies), pieces) =
                queue.lock().expect("taking a block does not panic").next()?;
            copies.read_ahead(block);
            Some((block, copies, pieces))
        };
        (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).try_for_each(|_| {
            let (mut next, mut spare, mut scratch) = (take(), None, Scratch::default());
            while let Some((block, copies, pieces)) = next {
                let mut open = copies.open(block, rows.isa, &mut spare)?;
                next = take();
                shared.relabel(block, &mut open, copies, pieces, &mut scratch)?;
                spare = open.into_spare().or(spare);
            }
            Result::<()>::Ok(())
        })?;
        self.reach = shared.next_reach.into_inner().expect("no block has panicked");
        Ok((shared.moved.into_inner(), !shared.has_failed_to_write.into_inner()))
    }
}

impl Copies {
    fn read_ahead(&self, block: &Block) {
        let Self { rounded: Some(rounded), kept: Some(kept), .. } = self else {
            return block.read_ahead();
        };
        rounded.read_ahead();
        kept.read_ahead();
    }

    fn open<'a>(
        &self,
        block: &'a Block,
        isa: Isa,
        spare: &mut Option<Pages>,
    ) -> Result<RoundedRows<'a>> {
        let Self { rounded: Some(rounded), kept: Some(kept), .. } = self else {
            return Ok(RoundedRows::exact(block, spare)?);
        };
        let mut open = RoundedRows::read(block, rounded, isa, spare)?;
        open.restore_kept(kept)?;
        Ok(open)
    }
}

impl Shared<'_, '_> {
    /// Labels the rows of one block, moves them between the sums, and prepares its next pass.
    fn relabel<'a>(
        &self,
        block: &Block,
        open: &mut RoundedRows,
        copies: &mut Copies,
        pieces: impl Iterator<Item = &'a mut SpanState>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let RoundedPass { pass: Pass { rows, .. }, adder, pace, .. } = self.iteration;
        let mut labels = memory::collect(pieces.flat_map(|piece| &mut piece.labels))?;
        let (all, was_whole) = (0..labels.len(), copies.kept.take().is_none());
        if !was_whole {
            self.check_reach(open, copies)?;
        }
        let mut verdicts = memory::filled(Verdict::default(), labels.len())?;
        self.judge(open, all.clone(), &mut verdicts, scratch)?;

        // In a whole block, the rows that move stand in for those that a next pass will lack.
        let is_needed = |&at: &usize| {
            verdicts[at].label != Some(*labels[at])
                && (was_whole || open.displacements()[at] != 0.0)
        };
        let reads = block.reads_for(all.clone().filter(is_needed), self.request_bytes())?;
        if !was_whole {
            pace.scattering(&reads, || open.restore(&reads))?;
            let unsettled =
                memory::collect(all.clone().filter(|&at| verdicts[at].label.is_none()))?;
            self.judge(open, unsettled.into_iter(), &mut verdicts, scratch)?;
        }
        let mut changes = Vec::new();
        for (at, (label, verdict)) in labels.iter_mut().zip(&verdicts).enumerate() {
            let new = verdict.label.expect("a true row always gets its label");
            if new != **label {
                changes.try_extend([(at, new, 1.0), (at, std::mem::replace(*label, new), -1.0)])?;
            }
        }
        adder.add(rows.isa, &open.rows(), &changes)?;
        self.moved.fetch_add(changes.len() as u64 / 2, Relaxed);

        let widest = (LEAST_KEPT_MARGIN + self.request_bytes() as f32 / BYTES_PER_MARGIN).min(3.0);
        let close =
            all.filter(|&at| verdicts[at].margin <= widest && open.displacements()[at] == 0.0);
        let close = memory::collect(close.map(|at| at as u32))?;
        // Copies only save time, so a full disk does not end the fit.
        if self.pay(block, copies, close.len(), &reads) && self.renew(open, copies, close).is_err()
        {
            self.has_failed_to_write.store(true, Relaxed);
        }
        Ok(())
    }

    /// Raises the next pass's reach if the copy needs that, or else drops a copy that it cannot serve.
    fn check_reach(&self, open: &RoundedRows, copies: &mut Copies) -> Result<()> {
        let radii = radii(self.iteration.pass, open)?;
        copies.beyond_reach = radii.iter().filter(|&&radius| radius > self.reach).count();
        if copies.beyond_reach > radii.len() / FAR_SHARE {
            let needed = reach_for(radii);
            if needed <= self.longest_reach {
                let mut next = self.next_reach.lock().expect("no block has panicked");
                (*next, copies.beyond_reach) = (next.max(needed), 0);
            } else {
                copies.rounded = None;
            }
        }
        Ok(())
    }

    fn judge(
        &self,
        open: &RoundedRows,
        indices: impl Iterator<Item = usize>,
        verdicts: &mut [Verdict],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (rows, offsets) = (&open.rows(), memory::collect(indices.map(|at| at as u32))?);
        for offsets in offsets.chunks(self.iteration.pass.shape.span_rows) {
            let chosen = Selection::new(rows, 0, offsets);
            self.search.judge(chosen, open.displacements(), verdicts, scratch)?;
            self.iteration.pass.cancel.check()?;
        }
        Ok(())
    }

    fn request_bytes(&self) -> usize {
        let RoundedPass { pass, pace, .. } = self.iteration;
        if pass.rows.assumes_slow_disk { 0 } else { pace.request_bytes(self.spilled_bytes) }
    }

    /// Whether the next pass is quicker through copies, if it keeps so many rows and makes `reads`.
    fn pay(&self, block: &Block, copies: &Copies, kept: usize, reads: &Reads) -> bool {
        let fewest_passes = if copies.rounded.is_some() { 1 } else { FEWEST_PASSES };
        let further = block.bytes() / block.row_count() * (kept + copies.beyond_reach)
            + reads.bytes
            + (reads.count() + copies.beyond_reach) * self.request_bytes();
        let most = (1.0 - LEAST_SAVING) * block.bytes() as f64;
        let is_small = |bytes| bytes <= block.bytes() / 2 && ((bytes + further) as f64) < most;
        block.rounded_bytes().is_some_and(is_small)
            && kept <= block.row_count() / 3
            && copies.beyond_reach <= block.row_count() / FAR_SHARE
            && block.is_spilled()
            && self.iteration.passes_left >= fewest_passes
            && !self.has_failed_to_write.load(Relaxed)
    }

    fn renew(&self, open: &RoundedRows, copies: &mut Copies, close: Vec<u32>) -> Result<()> {
        let rows = self.iteration.pass.rows;
        if copies.rounded.is_none() {
            let may_stay = rows.budget.room_for_copies() > self.spilled_bytes / KEPT_SHARE;
            copies.rounded = Some(open.round(self.store, may_stay, rows.isa)?);
        }
        copies.kept = Some(open.keep(close, &self.store_for_kept)?);
        Ok(())
    }
}
