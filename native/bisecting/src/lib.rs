//! Trains MLlib's bisecting k-means one level at a time, with the same bits everywhere.
//!
//! A [`Growth`] makes a [`Bisection`] for each level. The caller chooses the nodes that it divides,
//! since MLlib's choice follows the order of the JVM's own maps. The crate may use `clusters`,
//! `nearest` and the crates below them, and knows neither JNI, UCX nor Spark. From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `growth` | the whole tree, and the next level |
//! | `plan` | which round of a level comes next |
//! | `worker` | what one round keeps for the next |
//! | `assignment` | the pass that moves rows between siblings |
//! | `descent` | the way from the root to a row's node |
//! | `level`, `tallies` | the children that are being trained; their sizes and squares |
//! | `plane` | the screen that decides between two siblings |
//! | `tree` | the nodes of the levels that are finished |
//!
//! ```
//! use firesteel_bisecting::{Bisection, Distance, Growth, Worker};
//! use firesteel_rounds::{Cancel, Host, Plan};
//! use firesteel_scan::{InputStats, LocalRows};
//! # use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
//! # use firesteel_numerics::simd::Isa;
//! # let budget = Budget::new(1 << 30);
//! # let store = Store::new(budget.clone(), vec![], false);
//! # let mut builder = PartitionBuilder::new(store, 0, false, Isa::best());
//!
//! let (entries, values) = (&[DENSE_ROW; 4], Values::F64(&[0.0, 2.0, 100.0, 102.0]));
//! builder.push(Batch { columns: 1, entries, values, indices: &[], weights: None })?;
//! let partition = builder.finish();
//!
//! let input = InputStats::of([partition.stats()])?;
//! let mut worker = Worker::from(LocalRows::new(budget, &[partition], Isa::best())?);
//! let mut finish = |mut plan: Bisection| {
//!     let cancel = Cancel::default();
//!     while !plan.is_done() {
//!         let answer = plan.answer(&mut worker, &cancel)?;
//!         plan.advance(answer, Host::alone(Isa::best(), &cancel))?;
//!     }
//!     Ok::<_, firesteel_bisecting::Error>(plan)
//! };
//! let mut tree = Growth::new(2, Distance::Euclidean, 1, input)?;
//! tree.add(&finish(tree.root()?)?)?;
//! let halves = finish(tree.divide(&[0], 20, false)?)?;
//! tree.add(&halves)?;
//! assert_eq!(Vec::from_iter(tree.nodes().iter().map(|it| it.center.norm)), [51.0, 1.0, 101.0]);
//! # Ok::<(), firesteel_bisecting::Error>(())
//! ```

#![forbid(unsafe_code)]

mod assignment;
mod descent;
mod error;
mod growth;
mod level;
mod plan;
mod plane;
mod tallies;
mod tree;
mod worker;

pub use error::Error;
pub use firesteel_nearest::Distance;
pub use growth::Growth;
pub use plan::Bisection;
pub use tree::{Center, Node};
pub use worker::Worker;
