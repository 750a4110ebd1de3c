//! The exact nearest center of each row, for training and for prediction.
//!
//! A row's label is the first center that minimises MLlib's own expression,
//! [`Distance::between`]. Everything else here is a faster way to that label, so no choice ever
//! shows in a result. `docs/algorithm.md` derives the error bounds.
//!
//! This crate may use `numerics`, `blocks` and `rounds`. It knows nothing of a fit, JNI or Spark.
//!
//! | To | Use |
//! |---|---|
//! | label, rank or join batches with fixed centers | [`NearestCenters`] |
//! | label loaded rows, or list the centers near them | a [`Search`], from [`prepare_search`] |
//! | label rows from rounded copies of them | [`RoundedSearch`] |
//! | rule out pairs of a join by their sketches | [`near_sketches`] |
//! | add a kind of search | implement [`Search`]; `prepare.rs` picks it |
//! | follow labels while the centers move | [`Pruning`]; `choose.rs` picks its strategy |
//!
//! ```
//! use firesteel_blocks::{Batch, DENSE_ROW, Row, Values};
//! use firesteel_nearest::{Centers, Distance, NearestCenters};
//! use firesteel_numerics::simd::Isa;
//!
//! let mut centers = Centers::empty(2, false);
//! centers.push(Row::F64(&[0.0, 0.0]))?;
//! centers.push(Row::F64(&[10.0, 0.0]))?;
//! let nearest = NearestCenters::new(centers, Distance::Euclidean, Isa::best())?;
//!
//! // The dense row (9, 1), and a sparse row with a 2 in its second column.
//! let (entries, values) = (&[DENSE_ROW, 1], Values::F64(&[9.0, 1.0, 2.0]));
//! let batch = Batch { columns: 2, entries, values, indices: &[1], weights: None };
//! assert_eq!(nearest.labels(batch)?, [1, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![allow(clippy::needless_range_loop, reason = "constant indices keep the kernels in registers")]

mod arena;
mod batch;
mod centers;
mod choose;
mod dense;
mod dense_search;
mod distance;
mod domain;
mod error;
mod inliers;
mod labels;
mod outliers;
mod point;
mod prefetch;
mod prepare;
mod pruning;
mod rounded;
mod search;

mod space;
mod sparse;
#[cfg(test)]
mod tests;

mod work;

pub use batch::{BatchError, Listing, NearestCenters};
pub use centers::{Centers, for_each_set};
pub use choose::Workload;
pub use dense::screen::WIDEST_SORTED;
pub use dense::sketches::{CROWDED, Sketch, near_sketches};

pub use distance::{Distance, SMALLEST_SOUND_NORM, dot, for_each_pair, squared_distance};
pub use error::Error;
pub use labels::Move;
pub use point::Point;
pub use prefetch::prefetch_row;
pub use prepare::{AnySearch, OwnedSearch, labeling_bytes, prepare_search};
pub use pruning::step::{Labeled, Pruning, SpanState, Step};
pub use rounded::{RoundedSearch, Verdict};
pub use search::refiner::{Neighbor, Refiner};
pub use search::scratch::Scratch;
pub use search::selection::Selection;
pub use search::{Limits, Search, Shortlist, Visit, Wanted};
pub use space::{Space, WIDEST_SCREENED, suits_the_screen};
pub use sparse::index::InvertedIndex;
