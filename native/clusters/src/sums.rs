//! Each cluster's exact sum of rows and of weights, as a worker keeps it.

use std::sync::{Arc, Mutex};

use firesteel_blocks::{Budget, Reservation, Row, Rows};
use firesteel_nearest::prefetch_row;
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use firesteel_numerics::simd::{Element, Isa, WIDE, WideSimd, with_simd};
use firesteel_rounds::{Answer, add_into};
use rayon::prelude::*;

use crate::lists::{self, List};
use crate::shape::Shape;
use crate::terms::{self, Term};

type Result<T> = std::result::Result<T, AllocationError>;

/// Threads get sums of their own while those take no more than this in all.
const PRIVATE_BYTES: u64 = 64 << 20;

/// Holds a row's index, a cluster, and 1 to add the row to that cluster or -1 to take it out.
pub type Change = (usize, u32, f64);

/// The exact sums of one worker's rows, by cluster.
pub struct Sums {
    shape: Shape,
    /// How many of an answer's sums come before the tables.
    header: usize,
    /// There is one copy for each thread or, where memory is short, one for all. Each has room for
    /// the header, and then a table for each cluster. A table starts with the limbs of the weight.
    /// Dense sums follow in groups of eight columns, each group from its highest limb down.
    copies: Vec<Vec<i64>>,
    /// If the sums are sparse, each cluster has a list here.
    listed: Vec<Listed>,
    /// Whether the lists hold only the changes since the last answer.
    is_partial: bool,
    _room_for_copies: Option<Reservation>,
    room_to_stay: Option<Reservation>,
}

/// A list, and the columns and terms that are yet to join it.
#[derive(Clone, Default)]
struct Listed {
    list: List,
    pending: Vec<Term>,
    is_withheld: bool,
}

/// Lets many threads add to [`Sums`] at once.
pub struct Adder<'a> {
    shape: &'a Shape,
    rounders: Vec<f64>,
    /// Each part is one thread's copy if the copies are `private`, and otherwise one cluster's
    /// table.
    parts: Vec<Mutex<Part<'a>>>,
    private: bool,
}

/// Parts are aligned so that no two locks share a cache line.
#[repr(align(64))]
struct Part<'a> {
    tables: &'a mut [i64],
    listed: Option<&'a mut Listed>,
}

pub(crate) fn table_len(shape: &Shape) -> usize {
    let columns = if shape.sparse_sums { 0 } else { shape.space.columns.next_multiple_of(WIDE) };
    shape.weight_format.limbs + shape.value_format.limbs * columns
}

/// The memory of sparse sums that have `entries` columns in all.
pub fn list_bytes(shape: &Shape, entries: u64) -> u64 {
    if shape.sparse_sums { 8 * entries * lists::entry_len(&shape.value_format) as u64 } else { 0 }
}

impl Sums {
    /// The most memory that a worker's sums take until the totals have been read. Lists are copied
    /// into records, and those of all workers are gathered.
    pub fn bytes(shape: &Shape) -> u64 {
        let per_cluster = 8 * table_len(shape) + size_of::<Mutex<Part>>();
        (shape.k * per_cluster) as u64 + 3 * list_bytes(shape, shape.input.entries)
    }

    /// Makes sums of no rows, for an answer whose first `header` sums are the caller's.
    pub fn new(
        shape: &Shape,
        clusters: usize,
        header: usize,
        budget: &Arc<Budget>,
    ) -> Result<Self> {
        let (threads, len) = (rayon::current_num_threads(), header + clusters * table_len(shape));
        let further = (8 * len * (threads - 1)) as u64;
        let is_worth_it = !shape.sparse_sums && further <= PRIVATE_BYTES.min(budget.limit() / 16);
        let _room_for_copies = is_worth_it.then(|| budget.try_cache(further)).flatten();
        let count = if _room_for_copies.is_some() { threads } else { 1 };
        Ok(Self {
            shape: *shape,
            header,
            copies: (0..count).map(|_| memory::zeroed(len)).collect::<Result<_>>()?,
            listed: memory::filled(Listed::default(), usize::from(shape.sparse_sums) * clusters)?,
            is_partial: false,
            _room_for_copies,
            room_to_stay: None,
        })
    }

    /// Makes the lists hold only what changes from now on.
    pub fn start_changes(mut self) -> Self {
        self.listed.iter_mut().for_each(|listed| listed.list = List::new());
        Self { is_partial: true, ..self }
    }

    /// Whether [`Sums::start_changes`] was never called.
    pub fn is_whole(&self) -> bool {
        !self.is_partial
    }

    /// Makes the coming answers leave out the lists of exactly those clusters for which `is_known`
    /// holds.
    pub fn withhold_lists(&mut self, is_known: impl Fn(usize) -> bool) {
        self.listed.iter_mut().enumerate().for_each(|(at, it)| it.is_withheld = is_known(at));
    }

    /// Returns what the threads of the current rayon pool add rows with.
    pub fn adder(&mut self) -> Result<Adder<'_>> {
        let private = self.listed.is_empty() && self.copies.len() >= rayon::current_num_threads();
        let mut copies = self.copies.iter_mut().map(|copy| &mut copy[self.header..]);
        let mut listed = self.listed.iter_mut();
        let part = |tables| Mutex::new(Part { tables, listed: listed.next() });
        let parts = match private {
            true => memory::collect(copies.map(part))?,
            false => {
                let first = copies.next().expect("there is always a copy");
                memory::collect(first.chunks_mut(table_len(&self.shape)).map(part))?
            }
        };
        let rounders = self.shape.value_format.rounders();
        Ok(Adder { shape: &self.shape, rounders, parts, private })
    }

    /// Puts the tables after `answer`'s header, and sparse sums into its records.
    pub fn move_into(mut self, answer: &mut Answer) -> Result<()> {
        let first = self.copies.swap_remove(0);
        self.add_onto(first, answer)
    }

    /// Does what [`Sums::move_into`] does, but also returns the sums if the `budget` has room for
    /// them to stay. Sparse ones always stay, since a plan that asks for changes needs them from
    /// every worker.
    pub fn copy_into(mut self, answer: &mut Answer, budget: &Arc<Budget>) -> Result<Option<Self>> {
        let len = self.copies[0].len();
        self.room_to_stay = self.room_to_stay.or_else(|| budget.try_cache(8 * len as u64));
        if self.room_to_stay.is_none() && !self.shape.sparse_sums {
            return self.move_into(answer).map(|()| None);
        }
        self.add_onto(memory::zeroed(len)?, answer).map(|()| Some(self))
    }

    fn add_onto(&mut self, mut sums: Vec<i64>, answer: &mut Answer) -> Result<()> {
        for copy in &self.copies {
            let tasks = sums.par_chunks_mut(1 << 15).zip(copy.par_chunks(1 << 15));
            tasks.for_each(|(sums, part)| add_into(sums, part));
        }
        sums[..self.header].copy_from_slice(&answer.sums);
        answer.sums = sums;

        self.listed.par_iter_mut().try_for_each(|listed| listed.compact(&self.shape))?;
        let sent =
            self.listed.iter().zip(0..).filter(|(it, _)| !it.is_withheld && !it.list.is_empty());
        let lists = sent.map(|(listed, cluster)| (&listed.list, cluster));
        let words: usize = lists.clone().map(|(list, _)| 2 + list.len()).sum();
        answer.records.try_room(words * size_of::<i64>())?;
        for (list, cluster) in lists {
            answer.records.extend_from_slice(bytemuck::bytes_of(&[cluster, list.len() as i64]));
            answer.records.extend_from_slice(bytemuck::cast_slice(list));
        }
        Ok(())
    }
}

impl Adder<'_> {
    /// Puts `changes` in the order in which threads wait least for each other's lists.
    pub fn group(&self, changes: &mut [Change]) {
        if self.shape.sparse_sums {
            changes.sort_unstable_by_key(|&(_, cluster, _)| cluster);
        }
    }

    /// Adds rows to their clusters' sums, or takes them out, as `changes` say.
    pub fn add(&self, isa: Isa, rows: &Rows, changes: &[Change]) -> Result<()> {
        let lock = |index: usize| self.parts[index].lock().expect("no other span has panicked");
        let own = rayon::current_thread_index().unwrap_or(0) % self.parts.len().max(1);
        let mut held = None;
        let (Shape { weight_format, space, .. }, decoded) = (self.shape, &mut Vec::new());
        let len = table_len(self.shape);
        with_simd!(isa, |simd| {
            for (position, &(index, cluster, sign)) in changes.iter().enumerate() {
                if let Some(&(later, _, 1.0)) = changes.get(position + 24) {
                    prefetch_row(rows, later);
                }
                let cluster = cluster as usize;
                let (part, start) = if self.private { (own, cluster * len) } else { (cluster, 0) };
                // A thread releases one lock before it takes the next, so that none can deadlock.
                held.take_if(|(locked, _)| *locked != part);
                let Part { tables, listed } =
                    &mut *held.get_or_insert_with(|| (part, lock(part))).1;
                let (weight, columns) = tables[start..][..len].split_at_mut(weight_format.limbs);
                weight_format.add(sign * rows.weight(index), weight);
                let factor = sign * space.distance.factor(rows, index);
                match (listed, rows.row(index)) {
                    (Some(listed), row) => listed.add_terms(self.shape, row, factor)?,
                    (None, Row::F64(values)) => self.add_dense(simd, values, factor, columns),
                    (None, Row::F32(values)) => self.add_dense(simd, values, factor, columns),
                    (None, row @ Row::Coded(..)) => {
                        decoded.try_room(space.columns - decoded.len())?;
                        self.add_dense(simd, row.to_dense(space.columns, decoded), factor, columns)
                    }
                    (None, row @ Row::Sparse(..)) => self.add_sparse(row, factor, columns),
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn add_dense<S: WideSimd, T: Element>(
        &self,
        simd: S,
        values: &[T],
        factor: f64,
        sums: &mut [i64],
    ) {
        let sums = sums.as_chunks_mut::<WIDE>().0;
        // The usual counts of limbs get loops of their own, which unroll.
        match self.rounders[..] {
            [a] => add_limbs(simd, &[a], values, factor, sums),
            [a, b] => add_limbs(simd, &[a, b], values, factor, sums),
            [a, b, c] => add_limbs(simd, &[a, b, c], values, factor, sums),
            _ => add_limbs(simd, &self.rounders, values, factor, sums),
        }
    }

    fn add_sparse(&self, row: Row, factor: f64, sums: &mut [i64]) {
        let (format, sums) = (&self.shape.value_format, sums.as_chunks_mut::<WIDE>().0);
        row.for_each(|column, x| {
            format.split(factor * x, |limb, part| {
                let sum = &mut sums[(column / WIDE + 1) * format.limbs - 1 - limb][column % WIDE];
                *sum = sum.wrapping_add(part);
            });
        });
    }
}

#[inline(always)]
fn add_limbs<S: WideSimd, T: Element>(
    simd: S,
    rounders: &[f64],
    values: &[T],
    factor: f64,
    sums: &mut [[i64; WIDE]],
) {
    let ((whole, rest), mut sums) =
        (values.as_chunks::<WIDE>(), sums.chunks_exact_mut(rounders.len()));
    for (values, limbs) in whole.iter().zip(&mut sums) {
        ExactSumFormat::add_wide(
            simd,
            rounders,
            simd.wide_mul(T::widen(simd, values), [factor; WIDE]),
            limbs,
        );
    }
    if let Some(limbs) = sums.next() {
        ExactSumFormat::add_wide(
            simd,
            rounders,
            simd.wide_mul(T::widen(simd, rest), [factor; WIDE]),
            limbs,
        );
    }
}

impl Listed {
    /// Adds `factor` times `row` to the sparse sums.
    fn add_terms(&mut self, shape: &Shape, row: Row, factor: f64) -> Result<()> {
        terms::append(&mut self.pending, row, shape.space.columns, factor)?;
        if self.pending.len() > self.list.len() + (1 << 12) {
            self.compact(shape)?;
        }
        Ok(())
    }

    /// Moves the pending terms into the list.
    fn compact(&mut self, shape: &Shape) -> Result<()> {
        if !self.pending.is_empty() {
            let (format, terms) = (&shape.value_format, std::mem::take(&mut self.pending));
            let more = lists::of_terms(format, terms, shape.space.columns)?;
            self.list =
                if self.list.is_empty() { more } else { lists::merge(format, &self.list, &more)? };
        }
        Ok(())
    }
}
