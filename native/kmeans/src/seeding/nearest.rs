//! Carries each row's nearest candidate from round to round, so that it meets each candidate once.

use std::hint::select_unpredictable;
use std::ops::Range;

use firesteel_clusters::Shape;
use firesteel_nearest::{AnySearch, Point, Selection, Space, labeling_bytes, prepare_search};
use firesteel_numerics::memory;
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::Answer;
use firesteel_scan::{ExactTotals, LocalRows, Span, SpanCache};

use super::duplicates::{Duplicates, is_zero_least, search_is_slow};
use crate::Centers;
use crate::error::Result;
use crate::pass::{Pass, PassScratch};
use crate::shape::{BYTES_PER_POINT, values_per_row};

const BYTES_PER_ROW: usize = size_of::<u32>() + size_of::<f64>();
/// So many values are searched at once even if they are more than k candidates, to spare passes.
const CHUNK_VALUES: usize = 1 << 18;
/// Without room for a cache, the rows are taken in parts. Each thread gets about this many rows of
/// a part, to repay laying out the candidates for it.
const PART_ROWS: usize = 1 << 15;

/// Remembers each row's nearest candidate for a worker.
#[derive(Default)]
pub(crate) struct NearestCandidates {
    known: Option<Known>,
}

/// A cache, with the number and the digest of the candidates that it has seen.
struct Known {
    seen: usize,
    digest: u128,
    cache: SpanCache<Nearest>,
}

impl Known {
    /// Whether `candidates` begin with those that it has seen.
    fn is_among(&self, candidates: &Centers) -> bool {
        self.seen <= candidates.len() && candidates.digest(self.seen) == self.digest
    }
}

/// The nearest candidate of each row of a piece, and its cost.
pub(super) struct Nearest {
    pub labels: Vec<u32>,
    pub costs: Vec<f64>,
}

/// Returns how many candidates are searched at a time. A search of all at once would take twice
/// their memory.
pub(crate) fn chunk(shape: &Shape) -> usize {
    shape.k.max((CHUNK_VALUES / values_per_row(shape)).min(4 * shape.k + 64))
}

/// The memory of `count` candidates.
pub(super) fn candidate_bytes(shape: &Shape, count: u64) -> u64 {
    shape.bytes_of_values(values_of(shape, count)) + BYTES_PER_POINT * count
}

/// The memory of a copy of `count` candidates, and of its search.
pub(super) fn search_bytes(shape: &Shape, count: u64) -> u64 {
    let search = labeling_bytes(shape.space, shape.sparse, count, values_of(shape, count));
    candidate_bytes(shape, count) + search
}

fn values_of(shape: &Shape, count: u64) -> u64 {
    let cells = count * shape.space.columns as u64;
    if shape.sparse { cells.min(shape.input.entries) } else { cells }
}

/// Returns what each thread takes for rows whose nearest candidates there is no room to keep.
pub(crate) fn part_bytes(rows: &LocalRows) -> u64 {
    (rows.stats().rows).min(PART_ROWS.max(rows.longest_block()) as u64) * BYTES_PER_ROW as u64
}

impl NearestCandidates {
    /// Returns each row's nearest of all `candidates`, if that is known without reading a row.
    pub(super) fn known(&self, candidates: &Centers) -> Option<&SpanCache<Nearest>> {
        let known = self.known.as_ref().filter(|known| known.seen == candidates.len());
        known.filter(|known| known.is_among(candidates)).map(|known| &known.cache)
    }

    /// Shows `visit` every piece of the rows with their nearest `candidates`. Any terms that it
    /// returns are added to an exact total at the start of the answer.
    pub(super) fn scan(
        &mut self,
        pass: Pass,
        candidates: &Centers,
        sums: usize,
        visit: impl Fn(&Span, &Nearest, &mut Answer) -> Result<Vec<f64>> + Sync,
    ) -> Result<Answer> {
        let Pass { shape, rows, .. } = pass;
        let (seen, mut cache) = match self.known.take().filter(|known| known.is_among(candidates)) {
            Some(Known { seen, cache, .. }) => (seen, cache),
            None => (0, rows.cache_in_pieces(shape.span_rows, BYTES_PER_ROW)?),
        };
        if cache.fits_budget() {
            let answer = catch_up(pass, candidates, seen, &mut cache, sums, &visit)?;
            let seen = candidates.len();
            self.known = Some(Known { seen, digest: candidates.digest(seen), cache });
            return Ok(answer);
        }
        drop(cache);
        let mut total = Answer::zeroed(sums)?;
        let blocks = (PART_ROWS / rows.longest_block()).max(1) * rayon::current_num_threads();
        for part in rows.parts(blocks) {
            let rows = &part?;
            let cache = &mut rows.cache_in_pieces(shape.span_rows, 0)?;
            total.merge(&catch_up(Pass { rows, ..pass }, candidates, 0, cache, sums, &visit)?)?;
        }
        Ok(total)
    }
}

/// Compares the rows of `cache` with the candidates that it has not `seen`, one chunk in each pass.
/// The last pass shows the rows to `visit`.
fn catch_up(
    pass: Pass,
    candidates: &Centers,
    mut seen: usize,
    cache: &mut SpanCache<Nearest>,
    sums: usize,
    visit: &(impl Fn(&Span, &Nearest, &mut Answer) -> Result<Vec<f64>> + Sync),
) -> Result<Answer> {
    let Pass { shape, rows, cancel } = pass;
    // Each pass reads and packs every row, so spare room goes to having only one.
    let new = candidates.len() - seen;
    let room = (new > chunk(shape)).then(|| rows.budget.try_cache(search_bytes(shape, new as u64)));
    let most = if matches!(room, Some(Some(_))) { new } else { chunk(shape) };
    loop {
        let left = candidates.len() - seen;
        let end = seen + left.div_ceil(left.div_ceil(most).max(1));
        let unseen = (seen < end).then(|| candidates.select(seen..end)).transpose()?;
        let search = unseen.as_ref().map(|unseen| -> Result<_> {
            let search = prepare_search(shape.space, unseen, rows.isa, cancel)?;
            Ok(Chunk {
                candidates,
                searched: seen..end,
                search,
                duplicates: Duplicates::among(shape, unseen)?,
            })
        });
        let (search, is_last) = (search.transpose()?, end == candidates.len());
        let update = |span: &Span, entry: &mut Option<Nearest>, answer: &mut _, scratch: &mut _| {
            if let Some(search) = &search {
                let found = Nearest::among(search, entry.as_ref(), pass, span, scratch)?;
                match entry {
                    Some(known) => known.improve(&found, candidates, pass, span),
                    None => *entry = Some(found),
                }
            }
            let known = entry.as_ref().expect("there is at least one candidate");
            if is_last { visit(span, known, answer) } else { Ok(Vec::new()) }
        };
        let answer = rows.scan_and_sum(cache, sums, cancel, update, |_, terms, answer| {
            if !terms.is_empty() {
                ExactTotals::ONE.add(answer, 0, terms.iter().sum());
            }
            Ok(())
        })?;
        if is_last {
            return Ok(answer);
        }
        seen = end;
    }
}

/// Some of the candidates, prepared for searching.
struct Chunk<'a> {
    candidates: &'a Centers,
    /// The search holds the candidates of this range, and numbers them from zero.
    searched: Range<usize>,
    search: AnySearch<'a>,
    duplicates: Option<Duplicates<'a>>,
}

impl Nearest {
    /// Finds each row's nearest among the `searched` candidates, which `search` holds. A row that
    /// equals an `earlier` candidate may get any label, since none can be nearer.
    fn among(
        Chunk { candidates, searched, search, duplicates }: &Chunk,
        earlier: Option<&Self>,
        pass: Pass,
        span: &Span,
        PassScratch { search: scratch, decoded: buffer }: &mut PassScratch,
    ) -> Result<Self> {
        let (first, has_choice) = (searched.start, searched.len() > 1);
        let distance = pass.shape.space.distance;
        let earlier = earlier
            .filter(|_| is_zero_least(pass.shape) && search_is_slow(pass.shape, searched.len()));
        let span = if has_choice { &span.decoded(buffer)? } else { span };
        let known = |row: usize| match earlier {
            // Nothing can be nearer than what it has, so any label will do.
            Some(earlier) if earlier.costs[row - span.range.start] == 0.0 => Some(0),
            _ => duplicates.as_ref()?.of(span.rows.row(row)),
        };
        let (mut labels, mut costs) =
            (memory::zeroed(span.range.len())?, memory::with_capacity(span.range.len())?);
        let (isa, cached_rows) = (pass.rows.isa, pass.shape.cached_rows());
        for (start, labels) in
            span.range.clone().step_by(cached_rows).zip(labels.chunks_mut(cached_rows))
        {
            if has_choice {
                let mut unknown = memory::collect(0..labels.len() as u32)?;
                if earlier.is_some() || duplicates.is_some() {
                    unknown.retain(|&offset| {
                        let label = known(start + offset as usize);
                        label.inspect(|&label| labels[offset as usize] = label).is_none()
                    });
                }
                search.label(Selection::new(&span.rows, start, &unknown), labels, scratch)?;
            }
            labels.iter_mut().for_each(|label| *label += first as u32);
            costs.extend(distance.costs(isa, &span.rows, start, labels, candidates)?);
        }
        Ok(Self { labels, costs })
    }

    /// Takes over those of the `later` candidates that are strictly nearer.
    fn improve(&mut self, later: &Self, candidates: &Centers, pass: Pass, span: &Span) {
        let Space { distance, columns, .. } = pass.shape.space;
        let is_close = |ours: f64, theirs: f64| {
            (ours - theirs).abs() <= 2.0 * distance.cost_error(ours, columns)
        };
        let ours = self.labels.iter_mut().zip(&mut self.costs);
        let mut any_close = false;
        // Leaving the close ones for later lets this run on vectors.
        with_simd!(pass.rows.isa, |_simd| for ((label, cost), (&new_label, &new_cost)) in
            ours.zip(later.labels.iter().zip(&later.costs))
        {
            let close = is_close(*cost, new_cost);
            any_close |= close;
            let nearer = !close & (new_cost < *cost);
            *label = select_unpredictable(nearer, new_label, *label);
            *cost = select_unpredictable(nearer, new_cost, *cost);
        });
        if !any_close {
            return;
        }
        for at in 0..self.labels.len() {
            if self.labels[at] != later.labels[at] && is_close(self.costs[at], later.costs[at]) {
                let point = Point::of(&span.rows, span.range.start + at);
                let to = |label| distance.between(point, candidates.point(label as usize));
                if to(later.labels[at]) < to(self.labels[at]) {
                    (self.labels[at], self.costs[at]) = (later.labels[at], later.costs[at]);
                }
            }
        }
    }
}
