//! How good a clustering is.
//!
//! [`Evaluation`] is the plan of Spark's `ClusteringEvaluator`, for rows whose labels are the ids
//! of their clusters. An algorithm that finds each row's cluster itself drives a [`Silhouette`]
//! within its own plan, and can have further [`Scores`] from the same rounds. The crate may use
//! `clusters` and the crates below it, and knows neither JNI nor Spark.

#![forbid(unsafe_code)]

mod cluster_ids;
mod evaluation;
mod indices;
mod silhouette;

pub use evaluation::{Evaluation, Outcome, WeightlessClusters};
pub use firesteel_clusters::MAX_CELLS;
pub use firesteel_nearest::Distance;
pub use indices::Scores;
pub use silhouette::{MAX_CLUSTERS, Measured, Silhouette, SilhouetteRound};
