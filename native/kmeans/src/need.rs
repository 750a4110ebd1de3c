//! The most memory that a fit's rounds take on one executor, apart from rows and caches.
//!
//! It is known before the first round, so a fit is refused then or never. `tests/resident.rs`
//! checks it against what a process really uses.

use firesteel_balanced::{Levels, Purpose};
use firesteel_clusters::{Shape, Sums};
use firesteel_nearest::{WIDEST_SCREENED, labeling_bytes};
use firesteel_scan::{LocalBlock, LocalRows, Need};
use firesteel_scores::Silhouette;

use crate::Centers;
use crate::seeding::{self, Seeding};
use crate::shape::BYTES_PER_POINT;

/// Each thread takes this many bytes for each center, to hold its scores against a few rows.
const SCORES_PER_CENTER: u64 = 256;
/// While a span is visited, each row takes this many bytes for its label, bounds, move and cost.
const BYTES_PER_SPAN_ROW: u64 = 96;
/// A search packs up to 80 rows as f32 at a time, and spreads out up to 16 sparse ones as f64.
const PACKED_BYTES_PER_COLUMN: u64 = 80 * 4 + 16 * 8;
/// This covers a thread's stack, and what its allocator keeps.
const BYTES_PER_THREAD: u64 = 2 << 20;

/// Returns the need of the iterations from `centers` on, and of all that follows them.
pub(crate) fn iterating(shape: &Shape, rows: &LocalRows, centers: &Centers, scores: bool) -> Need {
    let values = shape.most_values().max(centers.value_count());
    let one_set = shape.bytes_of_values(values) + BYTES_PER_POINT * shape.k as u64;
    // The plan has its last two sets of centers, and a third is either the worker's or the next
    // one. Scoring adds the clusters' means.
    let sets = (3 + u64::from(scores)) * one_set;
    let search = labeling_bytes(shape.space, shape.sparse, shape.k as u64, values);
    let shared = sets + search.max(one_set) + Sums::bytes(shape);
    let scoring = if scores { Silhouette::need(shape) } else { Need::default() };
    Need { shared, per_thread: per_thread(shape, rows, shape.k as u64) } + scoring
}

/// Returns the need of the rest of a seeding, and of all that follows it.
pub(crate) fn seeding(shape: &Shape, rows: &LocalRows, seeding: &Seeding, scores: bool) -> Need {
    let (in_all, in_one_step) = seeding.most_candidates(shape);
    let chunk = in_all.min(seeding::chunk(shape) as u64);
    let shared = Seeding::shared_bytes(shape, in_all, in_one_step, chunk);
    let per_thread = per_thread(shape, rows, chunk) + 8 * in_all + seeding::part_bytes(rows);
    let later = iterating(shape, rows, &seeding.candidates.cleared(), scores);
    Need { shared: shared.max(later.shared), per_thread: per_thread.max(later.per_thread) }
}

/// Returns the need of the rest of the `levels`, and of all that follows them.
pub(crate) fn levels(shape: &Shape, rows: &LocalRows, levels: &Levels, scores: bool) -> Need {
    let (own, longest_search) = Levels::need(shape, rows);
    let per_thread = own.per_thread + per_thread(shape, rows, longest_search as u64);
    let none = Centers::empty(shape.space.columns, shape.sparse);
    let later = match levels.purpose() {
        Purpose::Seeding => iterating(shape, rows, &none, scores),
        Purpose::Balance { .. } => Need::default(),
    };
    Need { shared: own.shared.max(later.shared), per_thread: per_thread.max(later.per_thread) }
}

fn per_thread(shape: &Shape, rows: &LocalRows, centers: u64) -> u64 {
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
        + SCORES_PER_CENTER * centers
}
