//! A worker's rows, and parallel passes over them.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use firesteel_blocks::{Budget, Partition, Rows};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_numerics::waiting::Waiting;
use firesteel_rounds::{Answer, Cancel};
use rayon::prelude::*;

use crate::error::Error;
use crate::input_stats::InputStats;
use crate::span::{BlockCache, LocalBlock, Span, SpanCache};
use crate::workspace::Workspace;

/// A sample reads no more blocks than this, since they may be on disk.
const SAMPLED_BLOCKS: usize = 8;
/// With this many pieces for each thread, one that finishes early can help the others.
const PIECES_PER_THREAD: usize = 2;
/// Shorter pieces would spend too much of their time on getting started.
const MOST_PIECES_PER_SPAN: usize = 16;
const FEWEST_PIECE_ROWS: usize = 256;
/// Fewer sums are added up sooner than another thread would wake.
const MERGED_SUMS_PER_TASK: usize = 1 << 16;

/// The partitions that one worker answers for.
pub struct LocalRows {
    /// Their memory counts against this budget.
    pub budget: Arc<Budget>,
    /// The instruction set for the kernels that read them.
    pub isa: Isa,
    /// Reserves the working memory of the rounds.
    pub workspace: Arc<Workspace>,
    /// Makes an algorithm read as little as it can, without first measuring whether that pays.
    pub assumes_slow_disk: bool,
    stats: InputStats,
    blocks: Vec<LocalBlock>,
}

impl LocalRows {
    /// The rows of `partitions`.
    pub fn new(
        budget: Arc<Budget>,
        partitions: &[Arc<Partition>],
        isa: Isa,
    ) -> Result<Self, Error> {
        let stats = InputStats::of(partitions.iter().map(|partition| partition.stats()))?;
        let mut blocks = Vec::new();
        for partition in partitions {
            let mut first_row = 0;
            for block in partition.blocks() {
                let partition = partition.stats().index;
                blocks.try_push(LocalBlock { block: Arc::clone(block), partition, first_row })?;
                first_row += block.row_count() as u64;
            }
        }
        let workspace = Arc::new(Workspace::new(Arc::clone(&budget)));
        Ok(Self { budget, isa, workspace, assumes_slow_disk: false, stats, blocks })
    }

    /// Every block, in order.
    pub fn blocks(&self) -> &[LocalBlock] {
        &self.blocks
    }

    /// The memory in which one thread reads a block that has spilled.
    pub fn reading_bytes(&self) -> u64 {
        self.blocks.iter().map(|local| local.block.bytes() as u64).max().unwrap_or(0)
    }

    /// The most rows that a block has.
    pub fn longest_block(&self) -> usize {
        self.blocks.iter().map(|local| local.block.row_count()).max().unwrap_or(0)
    }

    /// Cuts the rows into parts of `blocks` blocks each, which keep the statistics of the whole.
    pub fn parts(&self, blocks: usize) -> impl Iterator<Item = Result<Self, Error>> {
        self.blocks.chunks(blocks).map(|blocks| {
            Ok(Self {
                budget: Arc::clone(&self.budget),
                workspace: Arc::clone(&self.workspace),
                blocks: memory::collect(blocks.iter().cloned())?,
                ..*self
            })
        })
    }

    /// The statistics of these rows alone.
    pub fn stats(&self) -> &InputStats {
        &self.stats
    }

    /// Refuses a plan's input that cannot include these rows. Kernels rely on its statistics.
    pub fn require_part_of(&self, input: &InputStats) -> Result<(), Error> {
        if input.covers(&self.stats) { Ok(()) } else { Err(Error::OtherRows) }
    }

    /// Shows `visit` up to `most` rows from all over a few blocks, each as its block's rows and its
    /// index. A block that cannot be read is left to the next pass to report.
    pub fn sample(&self, most: usize, mut visit: impl FnMut(&Rows, usize)) {
        let stride = self.blocks.len().div_ceil(SAMPLED_BLOCKS).max(1);
        let blocks = self.blocks.iter().step_by(stride).take(most);
        let each = most / blocks.len().max(1);
        for open in blocks.filter_map(|local| local.block.open().ok()) {
            let rows = open.rows();
            (0..rows.count()).step_by(rows.count().div_ceil(each)).for_each(|at| visit(&rows, at));
        }
    }

    /// Makes an empty cache in which each span of at most `span_rows` rows is a single piece.
    pub fn cache<T>(&self, span_rows: usize, bytes_per_row: usize) -> Result<SpanCache<T>, Error> {
        self.cache_with(span_rows, span_rows, bytes_per_row)
    }

    /// Makes an empty cache whose spans are cut into enough pieces for the current rayon pool.
    pub fn cache_in_pieces<T>(
        &self,
        span_rows: usize,
        bytes_per_row: usize,
    ) -> Result<SpanCache<T>, Error> {
        let pieces = PIECES_PER_THREAD * rayon::current_num_threads();
        let fewest_rows = FEWEST_PIECE_ROWS.max(span_rows / MOST_PIECES_PER_SPAN);
        let piece_rows = (self.stats.rows as usize).div_ceil(pieces).max(fewest_rows);
        self.cache_with(span_rows, piece_rows, bytes_per_row)
    }

    fn cache_with<T>(
        &self,
        span_rows: usize,
        piece_rows: usize,
        bytes_per_row: usize,
    ) -> Result<SpanCache<T>, Error> {
        let mut blocks = memory::with_capacity(self.blocks.len())?;
        for rows in self.blocks.iter().map(|local| local.block.row_count()) {
            let reservation = self.budget.try_cache((rows * bytes_per_row) as u64);
            blocks.push(BlockCache::new(rows, span_rows, piece_rows, reservation)?);
        }
        Ok(SpanCache { blocks, waited: Duration::ZERO })
    }

    /// Shows `visit` each entry that `cache` has, with its block and its rows there. It reads no row.
    pub fn visit_entries<T: Sync, E: Send>(
        &self,
        cache: &SpanCache<T>,
        visit: impl Fn(&LocalBlock, Range<usize>, &T) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.blocks.par_iter().zip(&cache.blocks).try_for_each(|(place, cache)| {
            cache.pieces.iter().enumerate().try_for_each(|(index, entry)| {
                entry.iter().try_for_each(|it| visit(place, cache.cut.piece(index), it))
            })
        })
    }

    /// Visits every span of at most `span_rows` rows on the current rayon pool, and merges what the
    /// visits add to an answer with `sums` sums. The spans depend on the rows alone.
    pub fn scan<E: From<Error> + Send>(
        &self,
        span_rows: usize,
        sums: usize,
        cancel: &Cancel,
        visit: impl Fn(&Span, &mut Answer) -> Result<(), E> + Sync,
    ) -> Result<Answer, E> {
        let cache = &mut self.cache::<()>(span_rows, 0)?;
        self.scan_cached(cache, sums, cancel, |span, _, answer, (): &mut ()| visit(span, answer))
    }

    /// Like [`LocalRows::scan`], but visits the pieces of `cache`. A visit also gets its piece's
    /// entry, and an `S` for scratch memory that earlier visits may have used.
    pub fn scan_cached<T: Send, S: Default + Send, E: From<Error> + Send>(
        &self,
        cache: &mut SpanCache<T>,
        sums: usize,
        cancel: &Cancel,
        visit: impl Fn(&Span, &mut Option<T>, &mut Answer, &mut S) -> Result<(), E> + Sync,
    ) -> Result<Answer, E> {
        let without_terms = |piece: &Span, entry: &mut _, answer: &mut _, scratch: &mut _| {
            visit(piece, entry, answer, scratch).map(|()| Vec::<()>::new())
        };
        self.scan_and_sum(cache, sums, cancel, without_terms, |_, _, _| Ok(()))
    }

    /// Like [`LocalRows::scan_cached`], for a pass that adds up doubles, whose order matters.
    ///
    /// Each visit to a piece returns its terms. Then `sum` gets the whole span with the terms of
    /// its pieces in order, so the total does not depend on how the work was cut.
    pub fn scan_and_sum<T: Send, S: Default + Send, R: Send, E: From<Error> + Send>(
        &self,
        cache: &mut SpanCache<T>,
        sums: usize,
        cancel: &Cancel,
        visit: impl Fn(&Span, &mut Option<T>, &mut Answer, &mut S) -> Result<Vec<R>, E> + Sync,
        sum: impl Fn(&Span, &[R], &mut Answer) -> Result<(), E> + Sync,
    ) -> Result<Answer, E> {
        let check = || cancel.check().map_err(Error::from);
        let (partials, spares) = (Partials::new(sums), Mutex::new(Vec::new()));
        let spares = || spares.lock().expect("pushing and popping do not panic");
        let waiting = Waiting::default();
        let blocks = self.blocks.par_iter().zip(&mut cache.blocks).enumerate().with_max_len(1);
        blocks.try_for_each(|(position, (place, cache))| {
            check()?;
            let mut spare = spares().pop();
            let is_spilled = place.block.is_spilled();
            let mut open = || place.block.open_reusing(&mut spare).map_err(Error::from);
            let open = if is_spilled { waiting.during(open) } else { open() }?;
            spares().extend(spare);
            // A thread goes through the blocks in order, unless another takes over the rest.
            let next = self.blocks.get(position + 1).filter(|next| next.block.is_spilled());
            next.inspect(|next| waiting.during(|| next.block.read_ahead()));
            let (rows, cut, is_kept) = (open.rows(), cache.cut, cache.reservation.is_some());
            // A thread that waits for other work may open further blocks, each a copy if spilled.
            let least_per_task = if open.was_spilled() { usize::MAX } else { 1 };
            let spans = cache.pieces.par_chunks_mut(cut.pieces_per_span()).enumerate();
            spans.with_min_len(least_per_task).with_max_len(1).try_for_each(
                |(index, entries)| {
                    let (range, first) = (cut.span(index), index * cut.pieces_per_span());
                    let visit_piece =
                        |(index, entry): (usize, &mut Option<T>)| -> Result<Vec<R>, E> {
                            let piece = &Span { rows, range: cut.piece(first + index), place };
                            let terms = partials
                                .lend(|answer, scratch| visit(piece, entry, answer, scratch))?;
                            entry.take_if(|_| !is_kept);
                            // A visit may stop anywhere once it is cancelled.
                            check()?;
                            Ok(terms)
                        };
                    let pieces = entries.par_iter_mut().enumerate().with_min_len(least_per_task);
                    let terms = pieces.with_max_len(1).map(visit_piece).try_reduce_with(
                        |mut terms, later| {
                            terms.try_extend(later).map_err(Error::from)?;
                            Ok(terms)
                        },
                    );
                    let terms = terms.expect("every span has a piece")?;
                    partials.lend(|answer, _| sum(&Span { rows, range, place }, &terms, answer))
                },
            )?;
            spares().extend(open.into_spare());
            Ok::<(), E>(())
        })?;
        cache.waited = waiting.total();
        Ok(partials.merge()?)
    }
}

/// Each thread's partial answers and scratch memory, while no visit uses them.
///
/// No lock is held during a visit. If it uses rayon itself, its thread may begin another visit
/// before it ends, and that one gets a further answer.
struct Partials<S> {
    sums: usize,
    idle: Vec<Mutex<Vec<(Answer, S)>>>,
}

impl<S: Default> Partials<S> {
    fn new(sums: usize) -> Self {
        Self { sums, idle: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect() }
    }

    fn with_own<T>(&self, change: impl FnOnce(&mut Vec<(Answer, S)>) -> T) -> T {
        let own = &self.idle[rayon::current_thread_index().unwrap_or(0)];
        change(&mut own.lock().expect("pushing and popping do not panic"))
    }

    /// Lends `work` an idle answer and scratch memory of this thread, or else new ones.
    fn lend<R, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Answer, &mut S) -> Result<R, E>,
    ) -> Result<R, E> {
        let (mut answer, mut scratch) = match self.with_own(Vec::pop) {
            Some(idle) => idle,
            None => (Answer::zeroed(self.sums).map_err(Error::from)?, S::default()),
        };
        let result = work(&mut answer, &mut scratch)?;
        self.with_own(|idle| idle.try_push((answer, scratch))).map_err(Error::from)?;
        Ok(result)
    }

    fn merge(self) -> Result<Answer, Error> {
        let idle = self.idle.into_iter().flat_map(|idle| idle.into_inner().expect("none panicked"));
        let answers = memory::collect(idle.map(|(answer, _)| Ok(answer)))?;
        let tasks = answers.into_par_iter().with_min_len(MERGED_SUMS_PER_TASK / self.sums.max(1));
        let total =
            tasks.try_reduce_with(|mut total: Answer, part| total.merge(&part).map(|()| total));
        Ok(total.unwrap_or_else(|| Answer::zeroed(self.sums))?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use firesteel_blocks::{Batch, DENSE_ROW, PartitionBuilder, Store, Values};

    use super::*;

    /// The rows 1 to 100, in ten blocks.
    fn hundred_rows() -> LocalRows {
        let budget = Budget::new(1 << 20);
        let mut builder =
            PartitionBuilder::new(Store::new(budget.clone(), vec![], false), 0, false, Isa::best());
        for values in Vec::from_iter((1..=100).map(f64::from)).chunks(10) {
            let (entries, values) = (&[DENSE_ROW; 10], Values::F64(values));
            builder
                .push(Batch { columns: 1, entries, values, indices: &[], weights: None })
                .unwrap();
        }
        LocalRows::new(budget, &[builder.finish()], Isa::best()).unwrap()
    }

    #[test]
    fn a_visit_may_use_rayon_itself() {
        let (sender, receiver) = mpsc::channel();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        pool.spawn(move || {
            let total = hundred_rows().scan(3, 1, &Cancel::default(), |span, answer| {
                // Any wait inside rayon may run other spans on this thread; this one always does.
                rayon::yield_now();
                answer.sums[0] +=
                    span.range.clone().map(|at| span.rows.row(at).norm() as i64).sum::<i64>();
                Ok::<_, Error>(())
            });
            sender.send(total.unwrap().sums).unwrap();
        });
        assert_eq!(receiver.recv_timeout(Duration::from_secs(20)), Ok(vec![5050]));
    }

    #[test]
    fn more_threads_get_more_pieces_and_sum_the_same_spans() {
        let (budget, isa) = (Budget::new(1 << 20), Isa::best());
        let mut builder =
            PartitionBuilder::new(Store::new(budget.clone(), vec![], false), 0, false, isa);
        let (entries, values) = (&[DENSE_ROW; 10_001], Values::F64(&[1.0; 10_001]));
        builder.push(Batch { columns: 1, entries, values, indices: &[], weights: None }).unwrap();
        let rows = LocalRows::new(budget, &[builder.finish()], isa).unwrap();
        let count = || {
            let cache = &mut rows.cache_in_pieces::<()>(4000, 0).unwrap();
            let visit = |piece: &Span, _: &mut _, answer: &mut Answer, (): &mut ()| {
                answer.sums[0] += 1;
                Ok::<_, Error>(Vec::from_iter(piece.range.clone()))
            };
            rows.scan_and_sum(cache, 2, &Cancel::default(), visit, |span, terms, answer| {
                assert_eq!(terms, Vec::from_iter(span.range.clone()));
                answer.sums[1] += 1;
                Ok(())
            })
        };
        for (threads, pieces) in [(1, 3), (8, 18), (64, 42)] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert_eq!(pool.install(count).unwrap().sums, [pieces, 3]);
        }
    }

    #[test]
    fn a_sample_may_be_smaller_than_the_count_of_blocks() {
        for most in 0..10 {
            let mut count = 0;
            hundred_rows().sample(most, |_, _| count += 1);
            assert!((most.min(1)..=most).contains(&count), "{count} of at most {most}");
        }
    }
}
