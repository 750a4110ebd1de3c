//! Computes the covariance or the Gramian of dense or sparse rows, with the same bits everywhere.
//!
//! [`Moments`] is the plan, and a plain `LocalRows` answers its rounds. It may use `scan` and the
//! crates below it, and knows neither JNI, UCX nor Spark. From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | which round comes next, and the matrix |
//! | `column_sums` | the rounds that find each column's mean and size |
//! | `products` | the round that multiplies columns, and its memory |
//! | `rank_update` | that round's kernel for dense rows |
//! | `shifts`, `triangle` | what is taken off each column; integer sums of products |
//!
//! ```
//! use firesteel_moments::{Moments, Statistic};
//! use firesteel_rounds::{Cancel, Host, Plan};
//! use firesteel_scan::{InputStats, LocalRows};
//! # use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
//! # use firesteel_numerics::simd::Isa;
//! # let budget = Budget::new(1 << 30);
//! # let store = Store::new(budget.clone(), vec![], false);
//! # let mut builder = PartitionBuilder::new(store, 0, false, Isa::best());
//!
//! let (entries, values) = (&[DENSE_ROW; 3], Values::F64(&[1.0, 6.0, 2.0, 4.0, 3.0, 2.0]));
//! builder.push(Batch { columns: 2, entries, values, indices: &[], weights: None })?;
//! let partition = builder.finish();
//!
//! let mut plan = Moments::new(Statistic::Covariance, InputStats::of([partition.stats()])?)?;
//! let mut worker = LocalRows::new(budget, &[partition], Isa::best())?;
//! let cancel = Cancel::default();
//! while !plan.is_done() {
//!     let answer = plan.answer(&mut worker, &cancel)?;
//!     plan.advance(answer, Host::alone(Isa::best(), &cancel))?;
//! }
//! assert_eq!(Vec::from_iter(plan.matrix().unwrap().column(1)), [-2.0, 4.0]);
//! # Ok::<(), firesteel_moments::Error>(())
//! ```

#![forbid(unsafe_code)]

mod column_sums;
mod error;
mod plan;
mod products;
mod rank_update;
mod shifts;
mod triangle;

pub use error::Error;
pub use plan::{Moments, Statistic};
pub use triangle::SymmetricMatrix;
