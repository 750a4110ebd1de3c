//! Trains MLlib's Gaussian mixture by expectation-maximisation, with the same bits everywhere.
//!
//! [`Mixture`] is the plan, and a plain `LocalRows` answers its rounds. It may use `scan` and the
//! crates below it, and knows neither JNI, UCX nor Spark. From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | which round comes next, and the model |
//! | `samples` | the round that fetches the rows to start from |
//! | `expectation` | the rounds that share out each row among the components |
//! | `truncation`, `truncated` | when an iteration may leave out negligible shares; one that does |
//! | `density_bounds`, `listed_moments` | its bounds on the densities; its sums |
//! | `header` | an iteration's log-likelihood |
//! | `weighted_moments` | the exact sums of the shares, and the next components |
//! | `density`, `exp` | the probabilities of eight rows at a time |
//! | `whitening`, `eigen` | the inverse square root of a covariance |
//! | `gaussian` | one component |
//! | `columns`, `padded_rows`, `quantized` | a span's rows, as each kernel reads them |
//!
//! ```
//! use firesteel_mixture::{Mixture, Params};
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
//! // Five rows of partition 0 for each component.
//! let samples = [0, 1, 0, 1, 0, 2, 3, 2, 3, 2].map(|row| (0, row)).to_vec();
//! let params = Params { max_iterations: 10, tolerance: 0.01 };
//! let mut plan = Mixture::new(params, samples, InputStats::of([partition.stats()])?)?;
//! let mut worker = LocalRows::new(budget, &[partition], Isa::best())?;
//! let cancel = Cancel::default();
//! while !plan.is_done() {
//!     let answer = plan.answer(&mut worker, &cancel)?;
//!     plan.advance(answer, Host::alone(Isa::best(), &cancel))?;
//! }
//! assert!((plan.gaussians()[1].mean[0] - 101.0).abs() < 1e-9);
//! assert_eq!(plan.sizes(), [2, 2]);
//! # Ok::<(), firesteel_mixture::Error>(())
//! ```

#![forbid(unsafe_code)]

mod columns;
mod density;
mod density_bounds;
mod eigen;
mod error;
mod exp;
mod expectation;
mod gaussian;
mod header;
mod listed_moments;
mod padded_rows;
mod plan;
mod quantized;
mod samples;
#[cfg(test)]
mod tests;
mod truncated;
mod truncation;
mod weighted_moments;
mod whitening;

pub use error::Error;
pub use gaussian::Gaussian;
pub use plan::{Mixture, Params, Phase};
