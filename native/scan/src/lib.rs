//! A parallel, cancellable pass over one executor's rows, with exact totals.
//!
//! It may use `numerics`, `blocks` and `rounds`, and knows no algorithm. With `rounds` it is all
//! that an algorithm needs. This one finds the mean of each column, with the same bits however the
//! rows are spread over workers and threads:
//!
//! ```
//! use firesteel_numerics::{exact_sum::ExactSumFormat, memory};
//! use firesteel_rounds::{Answer, Cancel, Host, Plan};
//! use firesteel_scan::{Error, ExactTotals, InputStats, LocalRows};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct ColumnMeans {
//!     input: InputStats,
//!     #[serde(deserialize_with = "memory::deserialize")]
//!     means: Vec<f64>,
//! }
//!
//! impl ColumnMeans {
//!     fn totals(&self) -> ExactTotals {
//!         let InputStats { values, rows, columns, .. } = self.input;
//!         let format = ExactSumFormat::new(values.smallest, values.largest, values.fit_f32, rows);
//!         ExactTotals::new(columns, format)
//!     }
//! }
//!
//! impl Plan for ColumnMeans {
//!     type Worker = LocalRows;
//!     type Error = Error;
//!
//!     fn is_done(&self) -> bool {
//!         !self.means.is_empty()
//!     }
//!
//!     fn answer(&self, worker: &mut LocalRows, cancel: &Cancel) -> Result<Answer, Error> {
//!         worker.require_part_of(&self.input)?;
//!         let totals = self.totals();
//!         worker.scan(1024, totals.sums(), cancel, |span, answer| {
//!             for index in span.range.clone() {
//!                 span.rows.row(index).for_each(|column, x| totals.add(answer, column, x));
//!             }
//!             Ok(())
//!         })
//!     }
//!
//!     fn advance(&mut self, total: Answer, _: Host) -> Result<(), Error> {
//!         let means = self.totals().read(&total)? / self.input.rows as f64;
//!         self.means = memory::collect(means)?;
//!         Ok(())
//!     }
//!
//!     fn is_consistent(&self) -> bool {
//!         // Exact sums take no larger terms.
//!         self.input.is_consistent() && self.input.values.largest < 1e290
//!     }
//! }
//!
//! # use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
//! # use firesteel_numerics::simd::Isa;
//! # let budget = Budget::new(1 << 20);
//! # let store = Store::new(budget.clone(), vec![], false);
//! # let mut builder = PartitionBuilder::new(store, 0, false, Isa::best());
//! let values = Values::F64(&[1e30, 1.0, 3.0, 2.0, -1e30, 6.0]);
//! let entries = &[DENSE_ROW; 3];
//! builder.push(Batch { columns: 2, entries, values, indices: &[], weights: None })?;
//! let partition = builder.finish();
//!
//! // The driver makes the plan. An executor loads it, and answers for its partitions.
//! let mut plan = ColumnMeans { input: InputStats::of([partition.stats()])?, means: vec![] };
//! let mut worker = LocalRows::new(budget, &[partition], Isa::best())?;
//! let cancel = Cancel::default();
//! while !plan.is_done() {
//!     let answer = ColumnMeans::load(&plan.save()?)?.answer(&mut worker, &cancel)?;
//!     plan.advance(answer, Host::alone(Isa::best(), &cancel))?;
//! }
//! assert_eq!(plan.means, [1.0, 3.0]);
//! # Ok::<(), Error>(())
//! ```

#![forbid(unsafe_code)]

mod error;
mod exact_totals;
mod input_stats;
mod local_rows;
mod parallel;
mod span;
mod workspace;

pub use error::{Error, Refusal};
pub use exact_totals::ExactTotals;
pub use input_stats::InputStats;
pub use local_rows::LocalRows;
pub use parallel::map_in_parallel;
pub use span::{LocalBlock, Span, SpanCache};
pub use workspace::{Need, Workspace};
