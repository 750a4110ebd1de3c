//! Approximate k-means with even clusters, for any k.
//!
//! A [`Batch`] runs many small fits in the same rounds. [`Levels`] uses two batches: one that
//! divides a [`Sample`] into cells, and one with a fit for each cell. Both are parts of another
//! crate's plan. This crate may use `clusters` and the crates below it. `docs/indexing.md` explains
//! the method.

#![forbid(unsafe_code)]

mod batch;
mod levels;
mod sample;

pub use batch::{Batch, Fit, Goal, Load, Step, Tally};
pub use levels::{Levels, Purpose, Routes};
pub use sample::Sample;
