//! Exact k-means that returns MLlib's model.
//!
//! [`Training`] is the plan that moves through the rounds of a fit, and a [`Worker`] answers each
//! round for the partitions that it holds. It may use `scores`, `balanced` and the crates below them,
//! and knows neither JNI, UCX nor Spark. From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | which round comes next, and the model |
//! | `worker` | an executor's side of a round, and its memory |
//! | `scoring`, `lloyd`, `seeding` | what each kind of round computes |
//! | `shape`, `params` | what is fixed for a whole fit |
//!
//! `docs/algorithm.md` derives the error bounds.
//!
//! ```
//! use firesteel_kmeans::{Distance, Init, Isa, Params, Training, Worker};
//! use firesteel_rounds::{Cancel, Host, Plan};
//! use firesteel_scan::LocalRows;
//! # use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
//! # let budget = Budget::new(1 << 30);
//! # let store = Store::new(budget.clone(), vec![], false);
//! # let mut builder = PartitionBuilder::new(store, 0, false, Isa::best());
//!
//! let (entries, values) = (&[DENSE_ROW; 4], Values::F64(&[1.0, 2.0, 11.0, 12.0]));
//! builder.push(Batch { columns: 1, entries, values, indices: &[], weights: None })?;
//! let partition = builder.finish();
//!
//! let (distance, init) = (Distance::Euclidean, Init::Parallel { steps: 2 });
//! let params = Params { k: 2, max_iterations: 20, tolerance: 0.0, distance, seed: 1, init };
//! let mut training = Training::new(params, &[partition.stats().clone()])?;
//! let mut worker = Worker::new(LocalRows::new(budget, &[partition], Isa::best())?);
//! let cancel = Cancel::default();
//! while !training.is_done() {
//!     let answer = training.answer(&mut worker, &cancel)?;
//!     training.advance(answer, Host::alone(Isa::best(), &cancel))?;
//! }
//! let model = training.model().unwrap();
//! assert_eq!((model.cost, model.sizes), (1.0, &[2, 2][..]));
//! # Ok::<(), firesteel_kmeans::Error>(())
//! ```

#![forbid(unsafe_code)]

mod error;
mod lloyd;
mod need;
mod params;
mod pass;
mod plan;
mod scoring;
mod seeding;
mod shape;
mod worker;

pub use error::Error;
pub use firesteel_clusters::{MAX_CELLS, MAX_K};
pub use firesteel_nearest::{Centers, Distance};
pub use firesteel_numerics::simd::Isa;
pub use firesteel_scores::{MAX_CLUSTERS as MAX_SCORED_K, Scores};
pub use lloyd::Iteration;
pub use params::{Init, Params};
pub use plan::{Model, Phase, Training};
pub use worker::{Statistics, Worker};
