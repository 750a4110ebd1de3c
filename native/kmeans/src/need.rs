//! The most memory that a fit's rounds take on one executor, apart from rows and caches.
//!
//! It is known before the first round, so a fit is refused then or never. `tests/resident.rs` checks
//! it against what a process really uses.

use firesteel_clusters::{Shape, Sums};
use firesteel_nearest::{Search, WIDEST_SCREENED};
use firesteel_scan::{LocalBlock, LocalRows, Need};
use firesteel_scores::Silhouette;

use crate::Centres;
use crate::seeding::Seeding;
use crate::seeding::hierarchy::Hierarchy;
use crate::shape::BYTES_PER_POINT;

/// The scores of a few rows against one centre.
const SCORES_PER_CENTRE: u64 = 256;
/// Labels, bounds, moves and costs, while a span is visited.
const BYTES_PER_SPAN_ROW: u64 = 96;
/// A few rows, packed for a search: 80 as f32, and 16 sparse ones spread out as f64.
const PACKED_BYTES_PER_COLUMN: u64 = 80 * 4 + 16 * 8;
/// A thread's stack, and what its allocator keeps.
const BYTES_PER_THREAD: u64 = 2 << 20;

/// Of the iterations from `centres` on, and of all that follows them.
pub(crate) fn iterating(shape: &Shape, rows: &LocalRows, centres: &Centres, scores: bool) -> Need {
    let values = shape.most_values().max(centres.value_count());
    let one_set = shape.bytes_of_values(values) + BYTES_PER_POINT * shape.k as u64;
    // The plan's last two sets, and either the worker's or the next one. A score adds the means.
    let sets = (3 + u64::from(scores)) * one_set;
    let search = Search::bytes(shape.space, shape.sparse, shape.k as u64, values);
    let shared = sets + search.max(one_set) + Sums::bytes(shape);
    let scoring = if scores { Silhouette::need(shape) } else { Need::default() };
    Need { shared, per_thread: per_thread(shape, rows, shape.k as u64) } + scoring
}

/// Of the rest of a seeding, and of all that follows it.
pub(crate) fn seeding(shape: &Shape, rows: &LocalRows, seeding: &Seeding, scores: bool) -> Need {
    let (in_all, in_one_step) = seeding.most_candidates(shape);
    let chunk = in_all.min(Seeding::chunk(shape) as u64);
    let shared = Seeding::shared_bytes(shape, [in_all, in_one_step, chunk]);
    let per_thread = per_thread(shape, rows, chunk) + 8 * in_all + Seeding::part_bytes(rows);
    let later = iterating(shape, rows, &seeding.candidates.cleared(), scores);
    Need { shared: shared.max(later.shared), per_thread: per_thread.max(later.per_thread) }
}

/// Of the rest of a hierarchical seeding, and of all that follows it.
pub(crate) fn hierarchy(shape: &Shape, rows: &LocalRows, scores: bool) -> Need {
    let none = Centres::empty(shape.space.columns, shape.sparse);
    iterating(shape, rows, &none, scores) + Hierarchy::further_need(shape, rows)
}

fn per_thread(shape: &Shape, rows: &LocalRows, centres: u64) -> u64 {
    let columns = shape.space.columns as u64;
    let span_rows = rows.longest_block().min(shape.span_rows) as u64;
    let decodes = rows.blocks().iter().any(|LocalBlock { block, .. }| block.is_coded());
    let per_column = match shape.space.columns {
        _ if shape.sparse => 0,
        ..=WIDEST_SCREENED => PACKED_BYTES_PER_COLUMN,
        _ => 24,
    } + if decodes { 8 * span_rows } else { 0 };
    BYTES_PER_THREAD
        + rows.reading_bytes()
        + per_column * columns
        + BYTES_PER_SPAN_ROW * span_rows
        + SCORES_PER_CENTRE * centres
}
