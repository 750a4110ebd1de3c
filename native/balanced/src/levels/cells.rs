//! A pass that sorts the sampled rows by cell, and gives each cell's rows to its fit.
//!
//! One block has only a few rows of each cell. So many blocks are opened together, as a *part*.

use firesteel_blocks::{OpenBlock, Reservation, Row, Rows, Values};
use firesteel_clusters::Shape;
use firesteel_nearest::{
    Centers, Point, Scratch, Selection, labeling_bytes, prefetch_row, prepare_search,
};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::{Cancel, Error as RoundError};
use firesteel_scan::{Error, LocalRows, Need, map_in_parallel};
use rayon::prelude::*;

use crate::batch::{Fit, Tally};
use crate::sample::Sample;

/// A part ends once it has so many sampled rows, or has read so many bytes from disk.
const PART_ROWS: usize = 1 << 20;
const PART_SPILLED_BYTES: u64 = 512 << 20;
/// Open blocks cannot spill for another fit, so a part holds at most one in so many of the budget.
const PARTS_PER_BUDGET: u64 = 4;
/// A sampled row takes this much in a part's lists.
const BYTES_PER_MEMBER: u64 = 48;
/// Rows are copied side by side for the search, in whole tiles until they have so many values.
const GATHERED_VALUES: u64 = 1 << 15;
const MOST_GATHERED_VALUES: u64 = 1 << 18;
const MOST_GATHERED_ROWS: usize = 32 * TILE_ROWS;
const TILE_ROWS: usize = 48;
/// Each task prepares its own search, so it takes at least so many rows if its cell has them.
const FEWEST_TASK_ROWS: usize = 512;
const TASKS_PER_THREAD: usize = 4;
const UNROUTED: u32 = u32::MAX;

/// Remembers for a worker the cell of each row that has been sampled so far.
#[derive(Default)]
pub struct Routes {
    /// The cells hold for the routers with this digest.
    digest: u128,
    of_blocks: Vec<Vec<u32>>,
    room: Option<Reservation>,
}

/// What a pass needs.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub shape: &'a Shape,
    /// A row is in the cell of the nearest of these. Without any, there is a single cell.
    pub routers: &'a Centers,
    pub sample: Sample,
    pub rows: &'a LocalRows,
    pub cancel: &'a Cancel,
}

/// A block that has sampled rows.
struct Opened<'a> {
    block: OpenBlock,
    /// Holds the index and the key of each sampled row.
    sampled: Vec<(usize, u64)>,
    cells: &'a mut Vec<u32>,
}

/// Holds a row's block within its part, its index there, and its key.
type Member = (u32, u32, u64);

/// Returns the memory of a pass in which no search has more than so many `centers`.
pub(super) fn need(shape: &Shape, rows: &LocalRows, centers: usize) -> Need {
    let row = (shape.space.columns as u64).min(rows.reading_bytes());
    let gathered = (MOST_GATHERED_ROWS as u64 * row).min(MOST_GATHERED_VALUES + row);
    let members = rows.stats().rows.min(PART_ROWS as u64) * BYTES_PER_MEMBER;
    Need {
        shared: members + search_bytes(shape, centers),
        per_thread: 2 * shape.bytes_of_values(gathered)
            + rows.longest_block() as u64 * BYTES_PER_MEMBER
            + search_bytes(shape, centers),
    }
}

/// Returns the memory of a copy of so many `centers` and of its search.
pub(super) fn search_bytes(shape: &Shape, centers: usize) -> u64 {
    let values = shape.most_values().min((centers * shape.space.columns) as u64);
    shape.bytes_of_values(values)
        + labeling_bytes(shape.space, shape.sparse, centers as u64, values)
}

impl Cells<'_> {
    /// Adds each sampled row to `tally`, for the centers that `candidates` lists for its cell. It
    /// may return a reservation for their search.
    pub fn feed(
        self,
        routes: &mut Routes,
        tally: &Tally,
        candidates: impl Fn(usize) -> Result<(Vec<usize>, Option<Reservation>), Error> + Sync,
    ) -> Result<(), Error> {
        let Self { rows, routers, .. } = self;
        let digest = routers.digest(routers.len());
        if routes.digest != digest || routes.of_blocks.len() != rows.blocks().len() {
            *routes = Routes {
                digest,
                of_blocks: memory::filled(vec![], rows.blocks().len())?,
                room: None,
            };
        }
        if routes.room.is_none() && routers.len() > 1 {
            routes.room = rows.budget.try_cache(4 * rows.stats().rows);
        }
        let threads = rayon::current_num_threads();
        let mut waves =
            rows.blocks().chunks(threads).zip(routes.of_blocks.chunks_mut(threads)).peekable();
        while waves.peek().is_some() {
            // Each thread has room for one block from disk. The others stay open if the budget
            // allows it.
            let (mut part, mut rooms) = (Vec::new(), Vec::new());
            let (mut members, mut bytes, mut spilled) = (0, 0, 0);
            for (blocks, cells) in waves.by_ref() {
                self.cancel.check()?;
                let opened = map_in_parallel(blocks.len(), |at| {
                    let sampled = memory::collect(self.sample.of(&blocks[at]))?;
                    let block = (!sampled.is_empty())
                        .then(|| {
                            blocks[at].block.open_rows(sampled.iter().map(|&(index, _)| index))
                        })
                        .transpose()?;
                    Ok::<_, Error>(block.map(|block| (block, sampled)))
                })?;
                let mut read = 0;
                for ((opened, cells), local) in opened.into_iter().zip(cells).zip(blocks) {
                    let Some((block, sampled)) = opened else { continue };
                    members += sampled.len();
                    bytes += local.block.bytes() as u64;
                    read += if block.was_spilled() { local.block.bytes() as u64 } else { 0 };
                    part.try_push(Opened { block, sampled, cells })?;
                }
                spilled += read;
                let is_full = members >= PART_ROWS
                    || spilled >= PART_SPILLED_BYTES
                    || bytes >= rows.budget.limit() / PARTS_PER_BUDGET;
                if is_full {
                    break;
                } else if read > 0 {
                    let Some(room) = rows.budget.try_cache(read) else { break };
                    rooms.try_push(room)?;
                }
            }
            let routed = self.route(&mut part);
            let fed = routed.and_then(|()| Ok(self.cancel.check()?));
            // A search that was cancelled may have left wrong cells.
            let keeps_cells = routes.room.is_some() && fed.is_ok();
            let fed = fed.and_then(|()| self.feed_part(&part, tally, &candidates));
            part.into_iter().filter(|_| !keeps_cells).for_each(|opened| *opened.cells = Vec::new());
            fed?;
        }
        Ok(())
    }

    /// Finds the cell of each sampled row that has none yet.
    fn route(self, part: &mut [Opened]) -> Result<(), Error> {
        let Self { shape, routers, rows, cancel, .. } = self;
        if routers.len() <= 1 {
            return Ok(());
        }
        let search =
            prepare_search(shape.space, routers, rows.isa, cancel).map_err(RoundError::from)?;
        let blocks = part.par_iter_mut().with_max_len(1);
        Ok(blocks.try_for_each(|Opened { block, sampled, cells }| -> Result<(), RoundError> {
            cancel.check()?;
            let rows = &block.rows();
            cells.try_resize(rows.count(), UNROUTED)?;
            let new = sampled.iter().filter(|(index, _)| cells[*index] == UNROUTED);
            let offsets = &memory::collect(new.map(|&(index, _)| index as u32))?;
            if !offsets.is_empty() {
                search.label(Selection::new(rows, 0, offsets), cells, &mut Scratch::default())?;
            }
            Ok(())
        })?)
    }

    fn feed_part(
        self,
        part: &[Opened],
        tally: &Tally,
        candidates: &(impl Fn(usize) -> Result<(Vec<usize>, Option<Reservation>), Error> + Sync),
    ) -> Result<(), Error> {
        let mut cells: Vec<Vec<Member>> = memory::filled(Vec::new(), self.routers.len().max(1))?;
        for (position, opened) in (0..).zip(part) {
            for &(index, key) in &opened.sampled {
                let cell = opened.cells.get(index).map_or(0, |&cell| cell as usize);
                cells[cell].try_push((position, index as u32, key))?;
            }
        }
        let blocks = &memory::collect(part.iter().map(|opened| opened.block.rows()))?;
        let all: usize = cells.iter().map(Vec::len).sum();
        let most = FEWEST_TASK_ROWS.max(all / (TASKS_PER_THREAD * rayon::current_num_threads()));
        let tasks = cells.iter().enumerate().flat_map(|(cell, members)| {
            let even = members.len().div_ceil(members.len().div_ceil(most).max(1));
            members.chunks(even.max(1)).map(move |members| (cell, members))
        });
        memory::collect(tasks)?.par_iter().with_max_len(1).try_for_each(|&(cell, members)| {
            let (numbers, _room) = candidates(cell)?;
            Ok(tally.fit(numbers, |fit| self.gather(blocks, members, fit))?)
        })
    }

    /// Copies the `members` side by side, a few at a time, and adds them to `fit`.
    fn gather(self, blocks: &[Rows], members: &[Member], fit: &mut Fit) -> Result<(), RoundError> {
        let (mut gathered, mut described) = (self.routers.cleared(), Vec::new());
        // Floats stay floats, which halves what every later step reads.
        let (mut floats, mut norms) = (Vec::new(), Vec::new());
        let are_floats = blocks.iter().all(|rows| {
            matches!(rows.dense_values(), Some(Values::F32(_))) && !rows.has_sparse_arrivals()
        });
        for (at, &(block, index, key)) in members.iter().enumerate() {
            if let Some(&(block, index, _)) = members.get(at + 4) {
                prefetch_row(&blocks[block as usize], index as usize);
            }
            let rows = &blocks[block as usize];
            match Point::of(rows, index as usize) {
                Point { row: Row::F32(values), norm, .. } if are_floats => {
                    floats.try_room(values.len())?;
                    floats.extend_from_slice(values);
                    norms.try_push(norm)?;
                }
                point => gathered.push_point(point)?,
            }
            described.try_push((rows.weight(index as usize), key))?;
            let (count, values) = (described.len(), gathered.value_count() + floats.len() as u64);
            if (values >= GATHERED_VALUES && count.is_multiple_of(TILE_ROWS))
                || values >= MOST_GATHERED_VALUES
                || count == MOST_GATHERED_ROWS
                || at + 1 == members.len()
            {
                let rows = match are_floats {
                    true => Rows::floats(gathered.columns(), &floats, &norms),
                    false => gathered.rows(),
                };
                fit.add(&rows, |index| described[index])?;
                floats.clear();
                norms.clear();
                gathered.clear();
                described.clear();
            }
        }
        Ok(())
    }
}
