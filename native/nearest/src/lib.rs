//! The exact nearest centre of each row, for training and for prediction.
//!
//! A row's label is the first centre that minimises MLlib's own expression,
//! [`Distance::between`]. Everything else here is a faster way to that label, so no choice ever
//! shows in a result. `docs/algorithm.md` derives the error bounds.
//!
//! This crate may use `numerics`, `blocks` and `rounds`. It knows nothing of a fit, JNI or Spark.
//!
//! | To | Use |
//! |---|---|
//! | label batches with a finished model | [`NearestCentres`] |
//! | find the n nearest centres of a batch's rows | [`RankedCentres`] |
//! | label loaded rows once | [`Search`] |
//! | follow labels while the centres move | [`Pruning`]; `choose.rs` picks its strategy |
//!
//! ```
//! use firesteel_blocks::{Batch, DENSE_ROW, Values};
//! use firesteel_nearest::{Centres, Distance, NearestCentres};
//! use firesteel_numerics::simd::Isa;
//!
//! let centres = Centres::from_matrix(ndarray::array![[0.0, 0.0], [10.0, 0.0]].view())?;
//! let nearest = NearestCentres::new(centres, Distance::Euclidean, Isa::best())?;
//!
//! // The dense row (9, 1), and a sparse row with a 2 in its second column.
//! let (entries, values) = (&[DENSE_ROW, 1], Values::F64(&[9.0, 1.0, 2.0]));
//! let batch = Batch { columns: 2, entries, values, indices: &[1], weights: None };
//! assert_eq!(nearest.labels(batch)?, [1, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arena;
mod batch;
mod centres;
mod choose;
mod dense;
mod distance;
mod domain;
mod error;
mod inliers;
mod labels;
mod outliers;
mod point;
mod prefetch;
mod pruning;
mod ranking;
mod search;
mod selection;
mod space;
mod sparse;
#[cfg(test)]
mod tests;
mod tie_breaker;
mod work;

pub use batch::{BatchError, NearestCentres};
pub use centres::{Centres, for_each_set};
pub use choose::Workload;
pub use dense::balls::WIDEST_SORTED;
pub use dense::pair_screen::PairScreen;
pub use dense::scratch::Scratch;
pub use distance::{Distance, SMALLEST_SOUND_NORM, dot, for_each_pair, squared_distance};
pub use error::Error;
pub use labels::Move;
pub use point::Point;
pub use prefetch::prefetch_row;
pub use pruning::step::{Labelled, Pruning, SpanState, Step};
pub use ranking::{Neighbour, RankedCentres};
pub use search::Search;
pub use space::{Space, WIDEST_SCREENED, suits_the_screen};
pub use sparse::index::InvertedIndex;
