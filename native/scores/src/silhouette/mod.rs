//! The mean silhouette of a model's clusters, as Spark's `ClusteringEvaluator` defines it.
//!
//! A row's mean squared distance to the rows of a cluster is its squared distance to their mean,
//! plus their spread: their own mean squared distance to it. No term is negative, so nothing
//! cancels. Between unit vectors 1 − cos is half the squared distance, and a silhouette ignores
//! scale, so the cosine needs no more than rows of unit length.

mod clusters;
mod dense;

mod rounds;
mod shortlisted;
mod sparse;

pub use rounds::{MAX_CLUSTERS, Measured, Silhouette, SilhouetteRound};
