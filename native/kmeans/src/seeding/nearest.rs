//! Carries each row's nearest candidate from round to round, so that it meets each candidate once.

use std::hint::select_unpredictable;
use std::ops::Range;

use firesteel_clusters::Shape;
use firesteel_nearest::{Point, Scratch, Search, Space};
use firesteel_numerics::memory;
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::Answer;
use firesteel_scan::{ExactTotals, LocalRows, Span, SpanCache};

use super::duplicates::{Duplicates, is_zero_least};
use crate::Centres;
use crate::error::Result;
use crate::pass::Pass;
use crate::shape::{BYTES_PER_POINT, values_per_row};

const BYTES_PER_ROW: usize = size_of::<u32>() + size_of::<f64>();
/// So many values are searched at once even if they are more than k candidates, to spare passes.
const CHUNK_VALUES: usize = 1 << 18;
/// Without a cache, each thread gets about so many rows to repay laying out the candidates.
const PART_ROWS: usize = 1 << 15;

/// A worker's cache during seeding.
#[derive(Default)]
pub(crate) struct NearestCandidates {
    /// How many candidates it covers, and their digest.
    known: Option<(usize, u128, SpanCache<Nearest>)>,
}

/// Per row of a span.
pub(super) struct Nearest {
    pub labels: Vec<u32>,
    pub costs: Vec<f64>,
}

/// A search of all candidates at once would take twice their memory.
pub(super) fn chunk(shape: &Shape) -> usize {
    shape.k.max((CHUNK_VALUES / values_per_row(shape)).min(4 * shape.k + 64))
}

/// The memory of `count` candidates.
pub(super) fn candidate_bytes(shape: &Shape, count: u64) -> u64 {
    shape.bytes_of_values(values_of(shape, count)) + BYTES_PER_POINT * count
}

/// The memory of a copy of `count` candidates, and of its search.
pub(super) fn search_bytes(shape: &Shape, count: u64) -> u64 {
    let search = Search::bytes(shape.space, shape.sparse, count, values_of(shape, count));
    candidate_bytes(shape, count) + search
}

fn values_of(shape: &Shape, count: u64) -> u64 {
    let cells = count * shape.space.columns as u64;
    if shape.sparse { cells.min(shape.input.entries) } else { cells }
}

pub(super) fn part_bytes(rows: &LocalRows) -> u64 {
    (rows.stats().rows).min(PART_ROWS.max(rows.longest_block()) as u64) * BYTES_PER_ROW as u64
}

impl NearestCandidates {
    /// Shows `visit` every piece of the rows with their nearest `candidates`. Any terms that it
    /// returns are added to an exact total at the start of the answer.
    pub(super) fn scan(
        &mut self,
        pass: Pass,
        candidates: &Centres,
        sums: usize,
        visit: impl Fn(&Span, &Nearest, &mut Answer) -> Result<Vec<f64>> + Sync,
    ) -> Result<Answer> {
        let Pass { shape, rows, .. } = pass;
        let known = self.known.take().filter(|(seen, digest, _)| {
            *seen <= candidates.len() && candidates.digest(*seen) == *digest
        });
        let (seen, mut cache) = match known {
            Some((seen, _, cache)) => (seen, cache),
            None => (0, rows.cache_in_pieces(shape.span_rows, BYTES_PER_ROW)?),
        };
        if cache.fits_budget() {
            let answer = catch_up(pass, (candidates, seen), &mut cache, sums, &visit)?;
            self.known = Some((candidates.len(), candidates.digest(candidates.len()), cache));
            return Ok(answer);
        }
        drop(cache);
        let mut total = Answer::zeroed(sums)?;
        let blocks = (PART_ROWS / rows.longest_block()).max(1) * rayon::current_num_threads();
        for part in rows.parts(blocks) {
            let rows = &part?;
            let cache = &mut rows.cache_in_pieces(shape.span_rows, 0)?;
            total.merge(&catch_up(Pass { rows, ..pass }, (candidates, 0), cache, sums, &visit)?)?;
        }
        Ok(total)
    }
}

/// Takes a `cache` that has `seen` the first candidates through the others, a chunk in each pass.
/// The last pass shows its spans to `visit`.
fn catch_up(
    pass: Pass,
    (candidates, mut seen): (&Centres, usize),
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
            let search = Search::new(shape.space, unseen, rows.isa, cancel)?;
            let duplicates = search.is_slow().then(|| Duplicates::among(shape, unseen));
            Ok((search, duplicates.transpose()?.flatten()))
        });
        let (search, is_last) = (search.transpose()?, end == candidates.len());
        let update = |span: &Span, entry: &mut Option<Nearest>, answer: &mut _, scratch: &mut _| {
            if let Some(search) = &search {
                let found = Nearest::among(
                    search,
                    (candidates, seen..end),
                    entry.as_ref(),
                    pass,
                    span,
                    scratch,
                )?;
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

impl Nearest {
    /// `search` holds the `searched` candidates. A row that lies on an `earlier` one may get any.
    fn among(
        (search, duplicates): &(Search, Option<Duplicates>),
        (candidates, searched): (&Centres, Range<usize>),
        earlier: Option<&Self>,
        pass: Pass,
        span: &Span,
        (scratch, buffer): &mut (Scratch, Vec<f64>),
    ) -> Result<Self> {
        let (first, has_choice) = (searched.start, searched.len() > 1);
        let distance = pass.shape.space.distance;
        let earlier = earlier.filter(|_| is_zero_least(pass.shape));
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
                let chunk = (&span.rows, start..start + labels.len());
                search.label_unless(&known, chunk, labels, scratch)?;
            }
            labels.iter_mut().for_each(|label| *label += first as u32);
            costs.extend(distance.costs(isa, (&span.rows, start), labels, candidates)?);
        }
        Ok(Self { labels, costs })
    }

    /// Takes over those of the `later` candidates that are strictly nearer.
    fn improve(&mut self, later: &Self, candidates: &Centres, pass: Pass, span: &Span) {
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
