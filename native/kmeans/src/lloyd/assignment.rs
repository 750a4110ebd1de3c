//! A worker's side of the iterations: each row's cluster, and the sums that follow from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use firesteel_blocks::Reservation;
use firesteel_clusters::{Adder, Change, Sums, list_bytes};
use firesteel_nearest::{Labeled, Move, Pruning, SpanState, Workload};
use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory;
use firesteel_rounds::{Answer, add_into};
use firesteel_scan::{Span, SpanCache};

use super::finish::Finish;
use super::header::{HEADER, MOVED, SENT_CHANGES, WITHOUT_LABELS, WITHOUT_ROOM};
use super::iteration::Lloyd;
use super::pace::Pace;
use super::rounding::{self, RoundedPass, Rounding};
use crate::Centers;
use crate::error::Result;
use crate::pass::{Pass, PassScratch};

/// While more than one row in this many moves, nearly every page of a block has to be read anyway.
const RESTLESS_SHARE: u64 = 4;

/// What a worker remembers from one iteration to the next. It is unusable after an error.
pub(crate) struct Assignment {
    /// The centers that the labels, bounds and sums are valid for.
    centers: Arc<Centers>,
    pruning: Pruning,
    spans: SpanCache<SpanState>,
    /// Whether its last round was an iteration.
    has_iterated: bool,
    /// Holds the sums of that iteration, if there was room to keep them.
    sums: Option<Sums>,
    /// Reserves memory for the sparse sums that this process's plan keeps, which are as long as its
    /// centers.
    room_for_lists: Option<Reservation>,
    pace: Pace,
    /// How many rows moved in the last pass over whole blocks.
    last_moved: u64,
    rounding: Option<Rounding>,
    /// This is false once memory or disk space has been short for copies.
    may_round: bool,
    /// After copies, the spans have reserved only what their labels take.
    room_for_bounds: Option<Reservation>,
}

impl Assignment {
    /// Goes on from `earlier` if that has as many centers, however far away they are.
    pub(crate) fn resume(
        earlier: Option<Self>,
        pass @ Pass { shape, rows, .. }: Pass,
        centers: &Arc<Centers>,
        more_to_come: bool,
    ) -> Result<Self> {
        if let Some(earlier) = earlier.filter(|earlier| earlier.centers.len() == centers.len()) {
            return Ok(earlier);
        }
        let pruning = choose_pruning(pass, centers, more_to_come)?;
        let spans = rows.cache_in_pieces(shape.span_rows, pruning.bytes_per_row(centers))?;
        Ok(Self {
            centers: Arc::clone(centers),
            pruning,
            spans,
            has_iterated: false,
            sums: None,
            room_for_lists: None,
            pace: Pace::default(),
            last_moved: u64::MAX,
            rounding: None,
            may_round: true,
            room_for_bounds: None,
        })
    }

    /// Answers an iteration, after which at most `passes_left` follow. Also returns how many
    /// distances it took.
    pub(crate) fn iterate(
        &mut self,
        pass: Pass,
        lloyd: &Lloyd,
        passes_left: u32,
    ) -> Result<(Answer, u64)> {
        let Pass { shape, rows, .. } = pass;
        // Sums follow the rows that move, unless some rows' earlier clusters are unknown.
        let kept = self.sums.take();
        let kept = match lloyd.wants_changes() {
            true => kept.map(Sums::start_changes),
            false => kept.filter(Sums::is_whole),
        };
        let rebuild = kept.is_none();
        let afresh = || Sums::new(shape, lloyd.centers.len(), HEADER, &rows.budget);
        let mut sums = kept.map_or_else(afresh, Ok)?;
        let adder = sums.adder()?;
        // New sums and costs need every true row.
        let can_round = !rebuild && !lloyd.needs_cost();
        let is_favored = self.may_round && (rows.assumes_slow_disk || self.pace.favors_copies());
        if self.rounding.is_some() && !(can_round && is_favored) {
            self.may_round &= can_round;
            self.end_rounding(pass, &lloyd.centers)?;
        } else if self.rounding.is_none() && is_favored {
            self.try_rounding(pass, &lloyd.centers, passes_left)?;
        }
        let (start, all_distances) =
            (Instant::now(), rows.stats().rows * lloyd.centers.len() as u64);
        let (mut answer, distances) = match self.rounding.as_mut().filter(|_| can_round) {
            Some(rounding) => {
                let (centers, adder, pace) = (&*lloyd.centers, &adder, &self.pace);
                let iteration = RoundedPass { pass, centers, adder, pace, passes_left };
                let (moved, had_room) = rounding.iterate(iteration, &mut self.spans)?;
                self.pace.note_rounded(start.elapsed());
                self.may_round = had_room;
                if !had_room {
                    self.end_rounding(pass, &lloyd.centers)?;
                }
                let mut answer = Answer::zeroed(HEADER)?;
                answer.sums[MOVED] = moved as i64;
                (answer, all_distances)
            }
            None => {
                let (answer, distances) = self.read_whole(pass, lloyd, &adder, rebuild)?;
                let share = distances as f64 / all_distances as f64;
                self.pace.note_whole(start.elapsed(), self.spans.waited(), share);
                (answer, distances)
            }
        };
        drop(adder);
        answer.sums[WITHOUT_LABELS] = i64::from(!self.spans.fits_budget());
        answer.sums[SENT_CHANGES] = i64::from(!sums.is_whole());
        self.room_for_lists = None;
        self.room_for_lists = rows.budget.try_cache(list_bytes(shape, lloyd.centers.value_count()));
        answer.sums[WITHOUT_ROOM] = i64::from(self.room_for_lists.is_none());
        (self.centers, self.has_iterated) = (Arc::clone(&lloyd.centers), true);
        if self.spans.fits_budget() {
            self.sums = sums.copy_into(&mut answer, &rows.budget)?;
        } else {
            sums.move_into(&mut answer)?;
        }
        Ok((answer, distances))
    }

    /// Labels the rows of whole blocks. To `rebuild` the sums it adds all, and otherwise those that
    /// move.
    fn read_whole(
        &mut self,
        pass: Pass,
        lloyd: &Lloyd,
        adder: &Adder,
        rebuild: bool,
    ) -> Result<(Answer, u64)> {
        let Pass { rows, cancel, .. } = pass;
        let step = self.pruning.step([&self.centers, &lloyd.centers], rows.isa, cancel)?;
        let distances = AtomicU64::new(0);
        let answer = rows.scan_and_sum(
            &mut self.spans,
            HEADER,
            cancel,
            |span, state, answer, PassScratch { search, decoded }: &mut _| -> Result<_> {
                let span = if rebuild { &span.decoded(decoded)? } else { span };
                let Labeled { labels, moves, distances: computed } =
                    step.apply(&span.rows, span.range.clone(), state, search)?;
                distances.fetch_add(computed, Ordering::Relaxed);
                answer.sums[MOVED] += moves.as_ref().map_or(labels.len(), Vec::len) as i64;
                let changes = changes(span, labels, moves.filter(|_| !rebuild))?;
                adder.add(rows.isa, &span.rows, &changes)?;
                if lloyd.needs_cost() {
                    costs(pass, span, labels, &lloyd.centers)
                } else {
                    Ok(Vec::new())
                }
            },
            add_cost,
        )?;
        self.last_moved = answer.sums[MOVED] as u64;
        Ok((answer, distances.into_inner()))
    }

    /// Turns to rounded copies if they suit the rows. They get the memory of the bounds.
    fn try_rounding(&mut self, pass: Pass, centers: &Centers, passes_left: u32) -> Result<()> {
        if self.spans.fits_budget() && self.last_moved <= pass.rows.stats().rows / RESTLESS_SHARE {
            self.rounding = Rounding::after_trial(pass, centers, passes_left)?;
        }
        let Some(rounding) = &mut self.rounding else { return Ok(()) };
        self.spans.by_block().flatten().for_each(SpanState::forget_bounds);
        (self.pruning, self.room_for_bounds) = (choose_pruning(pass, centers, false)?, None);
        self.spans.shrink_to(rounding::BYTES_PER_ROW);
        self.may_round = rounding.reserve(pass.rows);
        if self.may_round { Ok(()) } else { self.end_rounding(pass, centers) }
    }

    /// Goes back to whole blocks, and to bounds if there is room for them.
    fn end_rounding(&mut self, pass @ Pass { rows, .. }: Pass, centers: &Centers) -> Result<()> {
        self.rounding = None;
        let pruning = choose_pruning(pass, centers, true)?;
        let bytes = rows.stats().rows * pruning.bytes_per_row(centers) as u64;
        self.room_for_bounds = rows.budget.try_cache(bytes);
        if self.room_for_bounds.is_some() {
            self.spans.by_block().flatten().for_each(SpanState::forget_bounds);
            self.pruning = pruning;
        }
        Ok(())
    }

    /// Whether it has room for every row's label, but its last iteration was not with `centers`.
    pub(crate) fn has_missed(&self, centers: &Arc<Centers>) -> bool {
        self.spans.fits_budget() && !(self.has_iterated && are_equal(&self.centers, centers))
    }

    /// Shows `visit` each piece with its labels by `centers`, the moves that led to those, and an
    /// answer with `sums` sums. Then `sum` gets the terms that the visits to one span have returned.
    pub(crate) fn scan<R: Send>(
        &mut self,
        Pass { rows, cancel, .. }: Pass,
        centers: &Arc<Centers>,
        sums: usize,
        visit: impl Fn(&Span, &[u32], &[Move], &mut Answer) -> Result<Vec<R>> + Sync,
        sum: impl Fn(&Span, &[R], &mut Answer) -> Result<()> + Sync,
    ) -> Result<Answer> {
        (self.has_iterated, self.sums, self.rounding) = (false, None, None);
        let is_known = are_equal(&self.centers, centers);
        let step = || self.pruning.step([&self.centers, centers], rows.isa, cancel);
        let step = (!is_known || !self.spans.is_filled()).then(step).transpose()?;
        let label =
            |span: &Span, state: &mut Option<SpanState>, answer: &mut _, scratch: &mut _| {
                let mut moves = None;
                if let Some(step) = step.as_ref().filter(|_| !is_known || state.is_none()) {
                    moves = step.apply(&span.rows, span.range.clone(), state, scratch)?.moves;
                }
                let state = state.as_ref().expect("only a labeled span skips the step");
                visit(span, &state.labels, &moves.unwrap_or_default(), answer)
            };
        let answer = rows.scan_and_sum(&mut self.spans, sums, cancel, label, sum)?;
        drop(step);
        self.centers = Arc::clone(centers);
        Ok(answer)
    }

    /// Answers the last round. The cost is that of the centers before the last, and the sizes are
    /// those of the last.
    pub(crate) fn finish(mut self, pass: Pass, finish: &Finish) -> Result<Answer> {
        let Finish { previous, centers } = finish;
        // Rows whose labels by the previous centers are known give both in one pass.
        let (mut unmeasured, mut cost) = (previous.as_ref(), Answer::default());
        let is_known = |it: &Arc<Centers>| self.spans.is_filled() && are_equal(&self.centers, it);
        if let Some(previous) = unmeasured.take_if(|it| !is_known(it)) {
            let measure =
                |span: &Span, labels: &[u32], _: &_, _: &mut _| costs(pass, span, labels, previous);
            cost = self.scan(pass, previous, HEADER, measure, add_cost)?;
        }
        let visit = |span: &Span, labels: &[u32], moves: &[Move], answer: &mut Answer| {
            labels.iter().for_each(|&label| answer.sums[HEADER + label as usize] += 1);
            let Some(previous) = unmeasured else { return Ok(Vec::new()) };
            let mut earlier = memory::copied(labels)?;
            moves.iter().for_each(|&(at, old)| earlier[at as usize] = old);
            costs(pass, span, &earlier, previous)
        };
        let mut answer = self.scan(pass, centers, HEADER + centers.len(), visit, add_cost)?;
        add_into(&mut answer.sums, &cost.sums);
        Ok(answer)
    }
}

fn choose_pruning(
    Pass { shape, rows, .. }: Pass,
    centers: &Centers,
    more_to_come: bool,
) -> Result<Pruning> {
    let workload = Workload {
        isa: rows.isa,
        rows: rows.stats().rows,
        budget: &rows.budget,
        more_to_come,
        sample: &|most, visit| rows.sample(most, visit),
    };
    Ok(Pruning::choose(shape.space, centers, &workload)?)
}

fn are_equal(a: &Arc<Centers>, b: &Arc<Centers>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}

/// Lists what the `moves` do to the sums. Without moves, every row is added to its cluster.
fn changes(span: &Span, labels: &[u32], moves: Option<Vec<Move>>) -> Result<Vec<Change>> {
    let row = |at: u32| span.range.start + at as usize;
    let both = |(at, old): Move| [(row(at), labels[at as usize], 1.0), (row(at), old, -1.0)];
    Ok(match moves {
        Some(moves) => memory::collect(moves.into_iter().flat_map(both))?,
        None => memory::collect(span.range.clone().zip(labels).map(|(at, &new)| (at, new, 1.0)))?,
    })
}

fn costs(pass: Pass, span: &Span, labels: &[u32], centers: &Centers) -> Result<Vec<f64>> {
    let distance = pass.shape.space.distance;
    Ok(distance.costs(pass.rows.isa, &span.rows, span.range.start, labels, centers)?)
}

/// Weights the `costs` of the rows of a span, and adds their sum to the answer's exact cost.
fn add_cost(span: &Span, costs: &[f64], answer: &mut Answer) -> Result<()> {
    let weighted =
        costs.iter().zip(span.range.clone()).map(|(cost, at)| cost * span.rows.weight(at));
    ExactSumFormat::ANY.add(weighted.sum(), &mut answer.sums);
    Ok(())
}
