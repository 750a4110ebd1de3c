//! A worker's side of the iterations: each row's cluster, and the sums that follow from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use firesteel_blocks::Reservation;
use firesteel_numerics::grid::Grid;
use firesteel_rounds::{Answer, Cancel};

use super::sums::list_bytes;
use super::{CRAMPED, FORGETFUL, Finish, HEADER, Lloyd, MOVED, SENT_CHANGES, Sums};
use crate::Centres;
use crate::error::Result;
use crate::holding::{Holding, Notes, Span, add_into};
use crate::search::{Applied, Tracked, Tracking};
use crate::shape::Shape;

/// A worker's cache during the iterations.
pub(crate) struct Assignment {
    /// What the notes and sums hold for.
    centres: Arc<Centres>,
    tracking: Tracking,
    notes: Notes<Tracked>,
    sums: Option<Sums>,
    /// For the lists that this process's plan keeps, which are as long as its centres.
    room_for_lists: Option<Reservation>,
}

impl Assignment {
    /// Goes on from `earlier` if that has as many centres, however far away they are.
    pub(crate) fn resume(
        earlier: Option<Self>,
        shape: &Shape,
        holding: &Holding,
        centres: &Arc<Centres>,
        more_to_come: bool,
    ) -> Self {
        earlier.filter(|earlier| earlier.centres.len() == centres.len()).unwrap_or_else(|| {
            let tracking = Tracking::choose(shape.space, centres, holding, more_to_come);
            let notes = holding.notes(shape.span_rows, tracking.bytes_per_row(centres));
            Self { centres: Arc::clone(centres), tracking, notes, sums: None, room_for_lists: None }
        })
    }

    /// Answers an iteration, and returns how many distances that took. Unusable after an error.
    pub(crate) fn iterate(
        &mut self,
        shape: &Shape,
        holding: &Holding,
        lloyd: &Lloyd,
        copies: usize,
        cancel: &Cancel,
    ) -> Result<(Answer, u64)> {
        let step = self.tracking.step(
            shape.space,
            [&self.centres, &lloyd.centres],
            holding.isa,
            cancel,
        )?;
        let distances = AtomicU64::new(0);
        // Sums follow the rows that move, unless some rows' earlier clusters are unknown.
        let kept = self.sums.take().filter(|_| self.notes.are_complete());
        let kept = match lloyd.wants_changes() {
            true => kept.map(Sums::start_changes),
            false => kept.filter(Sums::is_whole),
        };
        let rebuild = kept.is_none();
        let mut sums = kept.map_or_else(|| Sums::new(shape, lloyd.centres.len(), copies), Ok)?;

        let mut answer =
            holding.try_sweep(&mut self.notes, HEADER, cancel, |span, note, answer, scratch| {
                let mut buffer = Vec::new();
                let span = if rebuild { &span.decoded(&mut buffer) } else { span };
                let Applied { labels, moves, distances: computed } =
                    step.apply(&span.rows, span.range.clone(), note, scratch)?;
                distances.fetch_add(computed, Ordering::Relaxed);
                answer.sums[MOVED] += moves.as_ref().map_or(labels.len(), Vec::len) as i64;
                let row = |at: u32| span.range.start + at as usize;
                let changes: Vec<_> = match moves.filter(|_| !rebuild) {
                    Some(moves) => {
                        let both =
                            |(at, old)| [(row(at), labels[at as usize], 1.0), (row(at), old, -1.0)];
                        moves.into_iter().flat_map(both).collect()
                    }
                    None => (0..).zip(labels).map(|(at, &new)| (row(at), new, 1.0)).collect(),
                };
                sums.add(holding.isa, &span.rows, &changes);
                if lloyd.needs_cost() {
                    add_cost(shape, holding, span, labels, &lloyd.centres, answer);
                }
                Ok(())
            })?;
        answer.sums[FORGETFUL] = i64::from(!self.notes.are_complete());
        answer.sums[SENT_CHANGES] = i64::from(!sums.is_whole());
        self.room_for_lists = None;
        self.room_for_lists =
            holding.budget.try_cache(list_bytes(shape, lloyd.centres.value_count()));
        answer.sums[CRAMPED] = i64::from(self.room_for_lists.is_none());
        sums.write(&mut answer)?;
        drop(step);
        (self.centres, self.sums) = (Arc::clone(&lloyd.centres), Some(sums));
        Ok((answer, distances.into_inner()))
    }

    /// Whether it has room for every row's label, but its last iteration was not with `centres`.
    pub(crate) fn has_missed(&self, centres: &Arc<Centres>) -> bool {
        self.notes.are_complete() && !(self.sums.is_some() && are_equal(&self.centres, centres))
    }

    /// Lends `visit` each span with its labels by `centres`, and an answer with `sums` sums.
    /// Unusable after an error.
    pub(crate) fn visit(
        &mut self,
        shape: &Shape,
        holding: &Holding,
        centres: &Arc<Centres>,
        sums: usize,
        cancel: &Cancel,
        visit: impl Fn(&Span, &[u32], &mut Answer) + Sync,
    ) -> Result<Answer> {
        self.sums = None;
        let is_known = are_equal(&self.centres, centres);
        let step =
            || self.tracking.step(shape.space, [&self.centres, centres], holding.isa, cancel);
        let step = (!is_known || !self.notes.are_filled()).then(step).transpose()?;
        let answer =
            holding.try_sweep(&mut self.notes, sums, cancel, |span, note, answer, scratch| {
                if let Some(step) = step.as_ref().filter(|_| !is_known || note.is_none()) {
                    step.apply(&span.rows, span.range.clone(), note, scratch)?;
                }
                let note = note.as_ref().expect("only a filled note is spared the step");
                visit(span, &note.labels, answer);
                Ok(())
            })?;
        drop(step);
        self.centres = Arc::clone(centres);
        Ok(answer)
    }

    /// Answers the last round.
    pub(crate) fn finish(
        mut self,
        shape: &Shape,
        holding: &Holding,
        finish: &Finish,
        cancel: &Cancel,
    ) -> Result<Answer> {
        self.sums = None;
        let cost = finish.entered.as_ref().map(|entered| {
            self.visit(shape, holding, entered, HEADER, cancel, |span, labels, answer| {
                add_cost(shape, holding, span, labels, entered, answer);
            })
        });
        let cost = cost.transpose()?.unwrap_or_default();
        let centres = [&self.centres, &finish.centres];
        let step = self.tracking.step(shape.space, centres, holding.isa, cancel)?;
        let sums = HEADER + finish.centres.len();
        let mut answer =
            holding.try_sweep(&mut self.notes, sums, cancel, |span, note, answer, scratch| {
                for &label in step.apply(&span.rows, span.range.clone(), note, scratch)?.labels {
                    answer.sums[HEADER + label as usize] += 1;
                }
                Ok(())
            })?;
        add_into(&mut answer.sums, &cost.sums);
        Ok(answer)
    }
}

fn are_equal(a: &Arc<Centres>, b: &Arc<Centres>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}

fn add_cost(
    shape: &Shape,
    holding: &Holding,
    span: &Span,
    labels: &[u32],
    centres: &Centres,
    answer: &mut Answer,
) {
    let costs =
        shape.space.distance.costs(holding.isa, (&span.rows, span.range.start), labels, centres);
    let cost = costs
        .iter()
        .zip(span.range.clone())
        .map(|(cost, index)| cost * span.rows.weight(index))
        .sum();
    Grid::ANY.add(cost, &mut answer.sums);
}
