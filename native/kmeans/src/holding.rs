//! A worker's rows, and parallel passes over them.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use firesteel_blocks::{Block, Budget, Partition, Reservation, Rows};
use firesteel_rounds::{Answer, Cancel};
use rayon::prelude::*;

use crate::distance::Point;
use crate::error::{Result, check};
use crate::search::Scratch;
use crate::{Centres, Isa};

/// The partitions that one worker answers for.
pub(crate) struct Holding {
    pub budget: Arc<Budget>,
    pub isa: Isa,
    blocks: Vec<Placed>,
}

/// A block, and where it lies in the input.
pub(crate) struct Placed {
    pub block: Arc<Block>,
    pub partition: u32,
    pub first_row: u64,
}

/// One unit of parallel work: consecutive rows of one block.
pub(crate) struct Span<'a> {
    pub rows: Rows<'a>,
    pub range: Range<usize>,
    pub place: &'a Placed,
}

impl<'a> Span<'a> {
    /// The same rows, for a visit that reads each several times. They may be numbered anew.
    pub(crate) fn decoded(&self, buffer: &'a mut Vec<f64>) -> Self {
        let (rows, range) = self.rows.decoded(self.range.clone(), buffer);
        Self { rows, range, place: self.place }
    }
}

/// What earlier passes learnt about each span. Where the budget has no room for a block's notes,
/// every pass finds none and starts afresh.
pub(crate) struct Notes<T> {
    blocks: Vec<BlockNotes<T>>,
}

struct BlockNotes<T> {
    span_rows: usize,
    spans: Vec<Option<T>>,
    room: Option<Reservation>,
}

impl<T> Notes<T> {
    /// Whether every span's notes last from one pass to the next.
    pub(crate) fn are_complete(&self) -> bool {
        self.blocks.iter().all(|block| block.room.is_some())
    }

    /// Whether every span has its notes now.
    pub(crate) fn are_filled(&self) -> bool {
        self.blocks.iter().flat_map(|block| &block.spans).all(Option::is_some)
    }
}

impl Holding {
    pub(crate) fn new(budget: Arc<Budget>, partitions: &[Arc<Partition>], isa: Isa) -> Self {
        let mut blocks = Vec::new();
        for partition in partitions {
            let mut first_row = 0;
            for block in partition.blocks() {
                blocks.push(Placed {
                    block: Arc::clone(block),
                    partition: partition.summary().index,
                    first_row,
                });
                first_row += block.row_count() as u64;
            }
        }
        Self { budget, isa, blocks }
    }

    pub(crate) fn blocks(&self) -> &[Placed] {
        &self.blocks
    }

    pub(crate) fn row_count(&self) -> u64 {
        self.blocks.iter().map(|placed| placed.block.row_count() as u64).sum()
    }

    /// Up to `most` rows from all over a few blocks. A block that cannot be read is left to the
    /// next pass to report.
    pub(crate) fn sample(&self, columns: usize, most: usize) -> Centres {
        let blocks = self.blocks.iter().step_by(self.blocks.len().div_ceil(8).max(1));
        let (each, mut sample) = (most / blocks.len().max(1), Centres::empty(columns, false));
        for open in blocks.filter_map(|placed| placed.block.open().ok()) {
            let rows = open.rows();
            for index in (0..rows.count()).step_by(rows.count().div_ceil(each)) {
                if sample.push_point(Point::of(&rows, index)).is_err() {
                    break;
                }
            }
        }
        sample
    }

    /// Empty notes, for spans of at most `span_rows` rows.
    pub(crate) fn notes<T>(&self, span_rows: usize, bytes_per_row: usize) -> Notes<T> {
        let for_block = |placed: &Placed| {
            let rows = placed.block.row_count();
            let span_rows = rows.div_ceil(rows.div_ceil(span_rows));
            BlockNotes {
                span_rows,
                spans: (0..rows.div_ceil(span_rows)).map(|_| None).collect(),
                room: self.budget.try_cache((rows * bytes_per_row) as u64),
            }
        };
        Notes { blocks: self.blocks.iter().map(for_block).collect() }
    }

    /// [`Holding::try_sweep`], with visits that cannot fail.
    pub(crate) fn sweep<T: Send>(
        &self,
        notes: &mut Notes<T>,
        sums: usize,
        cancel: &Cancel,
        visit: impl Fn(&Span, &mut Option<T>, &mut Answer, &mut Scratch) + Sync,
    ) -> Result<Answer> {
        self.try_sweep(notes, sums, cancel, |span, note, answer, scratch| {
            visit(span, note, answer, scratch);
            Ok(())
        })
    }

    /// Visits every span, and merges what the visits add to an answer with `sums` sums.
    pub(crate) fn try_sweep<T: Send>(
        &self,
        notes: &mut Notes<T>,
        sums: usize,
        cancel: &Cancel,
        visit: impl Fn(&Span, &mut Option<T>, &mut Answer, &mut Scratch) -> Result<()> + Sync,
    ) -> Result<Answer> {
        let blank = || Answer { sums: vec![0; sums], records: Vec::new() };
        let desks = (0..rayon::current_num_threads()).map(|_| Mutex::new(None));
        let desks: Vec<Mutex<Option<(Answer, Scratch)>>> = desks.collect();
        self.blocks.par_iter().zip(&mut notes.blocks).with_max_len(1).try_for_each(
            |(place, notes)| {
                check(cancel)?;
                let open = place.block.open()?;
                let (span_rows, kept) = (notes.span_rows, notes.room.is_some());
                let run = |(index, note): (usize, &mut Option<T>)| -> Result<()> {
                    let range =
                        index * span_rows..place.block.row_count().min((index + 1) * span_rows);
                    let desk = &desks[rayon::current_thread_index().unwrap_or(0)];
                    let mut desk = desk.lock().expect("no other span has panicked");
                    let (answer, scratch) =
                        desk.get_or_insert_with(|| (blank(), Scratch::default()));
                    visit(&Span { rows: open.rows(), range, place }, note, answer, scratch)?;
                    note.take_if(|_| !kept);
                    // A search that is cancelled stops anywhere.
                    check(cancel)
                };
                // A thread that waits for other spans may open further blocks, each a copy if spilled.
                match open.was_spilled() {
                    true => notes.spans.iter_mut().enumerate().try_for_each(run),
                    false => {
                        notes.spans.par_iter_mut().enumerate().with_max_len(1).try_for_each(run)
                    }
                }
            },
        )?;
        let mut total = blank();
        for (part, _) in desks.into_iter().filter_map(|desk| desk.into_inner().ok().flatten()) {
            add_into(&mut total.sums, &part.sums);
            total.records.extend(part.records);
        }
        Ok(total)
    }
}

pub(crate) fn add_into(total: &mut [i64], part: &[i64]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total = total.wrapping_add(*part));
}
