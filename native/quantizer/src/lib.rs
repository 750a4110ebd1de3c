//! Product quantization: a row is cut into slices, and each is replaced by the number of the
//! nearest of 256 centers.
//!
//! It may use `nearest`, `scan` and the crates below them. From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | [`Training`], whose rounds bring the sample's slices to the ranks |
//! | `sample` | which rows train, and their residuals |
//! | `codebook` | the fit of one slice |
//! | `encoder` | [`Encoder`], which applies a finished model |
//! | `screen`, `frame` | the nearest center of a slice |

#![forbid(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "constant indices keep the kernel in registers")]

mod codebook;
mod encoder;
mod error;
mod frame;
mod plan;
mod sample;
mod screen;

pub use encoder::Encoder;
pub use error::Error;
pub use plan::{Params, Training};
pub use screen::CODES;
