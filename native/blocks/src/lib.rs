//! This crate keeps rows in native memory.
//!
//! A [`PartitionBuilder`] validates [`Batch`]es and cuts them into immutable [`Block`]s. Blocks
//! live in memory while the process's [`Budget`] has room, and otherwise in their [`Store`]'s spill
//! files. It may use `numerics`, and does not know which algorithm will read the rows.
//!
//! ```
//! use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
//! # use firesteel_numerics::simd::Isa;
//!
//! let store = Store::new(Budget::new(1 << 20), vec![std::env::temp_dir()], false);
//! let mut builder = PartitionBuilder::new(store, 0, false, Isa::best());
//! let (entries, values) = (&[DENSE_ROW; 2], Values::F64(&[1.0, 2.0, 3.0, 4.0]));
//! builder.push(Batch { columns: 2, entries, values, indices: &[], weights: None })?;
//! let partition = builder.finish();
//!
//! assert_eq!(partition.stats().rows, 2);
//! assert_eq!(partition.blocks()[0].open()?.rows().row(1).norm(), 5.0);
//! # Ok::<(), firesteel_blocks::Error>(())
//! ```

#![forbid(unsafe_code)]

mod batch;
mod batch_rows;
mod block;
mod budget;
mod dictionary;
mod error;
mod layout;
mod magnitudes;
mod partition;
mod rounded;
mod row;
mod rows;
mod spillable;
mod spool;
mod store;

pub use batch::{BATCH_ROWS, BATCH_VALUE_BYTES, Batch, DENSE_ROW, Values};
pub use batch_rows::BatchRows;
pub use block::{Block, OpenBlock, Reads};
pub use budget::{Budget, Credit, Reservation};
pub use dictionary::Dictionary;
pub use error::{Error, Problem};
pub use magnitudes::Magnitudes;
pub use partition::{Partition, PartitionBuilder, PartitionStats};
pub use rounded::{KeptRows, RoundedCopy, RoundedRows};
pub use row::{MAX_COLUMNS, Row};
pub use rows::Rows;
pub use spool::Spool;
pub use store::Store;
