//! A worker's side of the iterations: each row's cluster, and the sums that follow from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use firesteel_rounds::{Answer, Cancel};

use super::{Finish, HEADER, Lloyd, MOVED, Sums};
use crate::Centres;
use crate::distance::Point;
use crate::error::Result;
use crate::grid::Grid;
use crate::holding::{Holding, Notes, Span};
use crate::search::{Bounds, Drift, Groups, Scratch, Search};
use crate::shape::Shape;
use crate::simd::with_simd;

/// The share of the budget that the rows' lower bounds may take.
const BOUNDS_SHARE: u64 = 4;

/// A worker's cache during the iterations.
pub(crate) struct Assignment {
    /// What the notes and sums hold for.
    centres: Arc<Centres>,
    groups: Option<Groups>,
    notes: Notes<Labelled>,
    sums: Option<Sums>,
}

/// The owner of a span's [`Bounds`].
struct Labelled {
    labels: Vec<u32>,
    upper: Vec<f32>,
    lower: Vec<f32>,
}

/// Brings spans from one set of centres to another.
struct Step<'a> {
    search: Search<'a>,
    drift: Drift,
    lower_per_row: usize,
    distances: AtomicU64,
}

impl Assignment {
    /// Goes on from `earlier` if that has as many centres, however far away they are.
    pub(crate) fn resume(
        earlier: Option<Self>,
        shape: &Shape,
        holding: &Holding,
        centres: &Arc<Centres>,
    ) -> Self {
        earlier.filter(|earlier| earlier.centres.len() == centres.len()).unwrap_or_else(|| {
            let bounds_bytes = size_of::<f32>() as u64 * holding.row_count().max(1);
            let groups = Groups::choose(
                centres,
                (holding.budget.limit() / BOUNDS_SHARE / bounds_bytes) as usize,
            );
            let words_per_row = 2 + groups.as_ref().map_or(1, Groups::len);
            let notes = holding.notes(shape.span_rows, 4 * words_per_row);
            Self { centres: Arc::clone(centres), groups, notes, sums: None }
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
        let step =
            Step::new(shape, holding, [&self.centres, &lloyd.centres], self.groups.as_ref())?;
        // Sums follow the rows that move, unless some rows' earlier clusters are unknown.
        let kept = self.sums.take().filter(|_| self.notes.are_complete());
        let rebuild = kept.is_none();
        let mut sums = kept.map_or_else(|| Sums::new(shape, lloyd.centres.len(), copies), Ok)?;

        let mut answer =
            holding.sweep(&mut self.notes, HEADER, cancel, |span, note, answer, scratch| {
                let before = note
                    .as_ref()
                    .map_or_else(|| vec![u32::MAX; span.range.len()], |note| note.labels.clone());
                let after = step.apply(span, note, scratch);
                let (thread, mut terms) = (rayon::current_thread_index().unwrap_or(0), Vec::new());
                with_simd!(holding.isa, |_simd| for (index, (&old, &new)) in
                    span.range.clone().zip(before.iter().zip(after))
                {
                    if old != new || rebuild {
                        answer.sums[MOVED] += i64::from(old != new);
                        let changes = [(new, 1.0), (old, -1.0)];
                        for &(cluster, sign) in &changes[..if rebuild { 1 } else { 2 }] {
                            sums.add(thread, cluster, (&span.rows, index), sign, &mut terms);
                        }
                    }
                });
                if lloyd.needs_cost() {
                    add_cost(shape, holding, span, after, &lloyd.centres, answer);
                }
            })?;
        sums.write(&mut answer)?;
        let distances = step.distances.into_inner();
        (self.centres, self.sums) = (Arc::clone(&lloyd.centres), Some(sums));
        Ok((answer, distances))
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
        let (known, groups) = (&self.centres, self.groups.as_ref());
        let to_entered = finish
            .entered
            .as_ref()
            .map(|entered| Step::new(shape, holding, [known, entered], groups));
        let to_entered = to_entered.transpose()?.zip(finish.entered.as_ref());
        let knows_entered = finish.entered.as_ref() == Some(known);
        let to_final = Step::new(
            shape,
            holding,
            [finish.entered.as_ref().unwrap_or(known), &finish.centres],
            groups,
        )?;

        holding.sweep(
            &mut self.notes,
            HEADER + finish.centres.len(),
            cancel,
            |span, note, answer, scratch| {
                if let Some((step, entered)) = &to_entered {
                    let labels = match note {
                        Some(note) if knows_entered => &note.labels,
                        _ => step.apply(span, note, scratch),
                    };
                    add_cost(shape, holding, span, labels, entered, answer);
                }
                for &label in to_final.apply(span, note, scratch) {
                    answer.sums[HEADER + label as usize] += 1;
                }
            },
        )
    }
}

impl<'a> Step<'a> {
    fn new(
        shape: &Shape,
        holding: &Holding,
        [old, new]: [&'a Arc<Centres>; 2],
        groups: Option<&'a Groups>,
    ) -> Result<Self> {
        let (search, drift) = rayon::join(
            || Search::new(shape.space, new, groups, holding.isa),
            || Drift::between(shape.space, old, new, groups),
        );
        Ok(Self {
            search: search?,
            drift,
            lower_per_row: groups.map_or(1, Groups::len),
            distances: AtomicU64::new(0),
        })
    }

    /// Returns the span's new labels.
    fn apply<'n>(
        &self,
        span: &Span,
        note: &'n mut Option<Labelled>,
        scratch: &mut Scratch,
    ) -> &'n [u32] {
        let (rows, drift) = (span.range.len(), note.is_some().then_some(&self.drift));
        let Labelled { labels, upper, lower } = note.get_or_insert_with(|| Labelled {
            labels: vec![0; rows],
            upper: vec![0.0; rows],
            lower: vec![0.0; rows * self.lower_per_row],
        });
        let bounds = &mut Bounds { labels, upper, lower };
        let distances = self.search.track(&span.rows, span.range.start, bounds, drift, scratch);
        self.distances.fetch_add(distances, Ordering::Relaxed);
        labels
    }
}

fn add_cost(
    shape: &Shape,
    holding: &Holding,
    span: &Span,
    labels: &[u32],
    centres: &Centres,
    answer: &mut Answer,
) {
    let (distance, centres, mut cost) = (shape.space.distance, centres.rows(), 0.0);
    with_simd!(holding.isa, |_simd| for (index, &label) in span.range.clone().zip(labels) {
        cost += distance.cost(Point::of(&span.rows, index), Point::of(&centres, label as usize))
            * span.rows.weight(index);
    });
    Grid::ANY.add(cost, &mut answer.sums);
}
