//! Loads UCX's C interface at run time, without harming the host process.
//!
//! It uses no other crate of ours. `collective` wraps it safely.

mod api;
#[allow(missing_docs, non_camel_case_types, clippy::undocumented_unsafe_blocks)]
mod bindings;
mod guard;
mod library;
pub mod logging;

pub use bindings::*;
pub use library::{Source, load};
