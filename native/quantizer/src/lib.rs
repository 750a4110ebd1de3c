//! Product quantization: a row is cut into slices, and each is replaced by the number of the
//! nearest of 256 centers.
//!
//! It may use `balanced` and the crates below it. From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | [`Training`], which fits all codebooks as one batch |
//! | `schedule` | which rows each round sees, and how far it moves the centers |
//! | `slices` | a worker's part of the sample |
//! | `encoder` | [`Encoder`], which applies a finished model |
//! | `cells` | what is subtracted from the rows |

#![forbid(unsafe_code)]

mod cells;
mod encoder;
mod error;
mod plan;
mod schedule;
mod slices;

pub use encoder::{CODES, Encoder};
pub use error::Error;
pub use plan::{Params, Training, Worker};
