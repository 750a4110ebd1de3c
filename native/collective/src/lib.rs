//! Does all-reduce and all-gather between processes, over UCX or over TLS.
//!
//! Each rank opens a [`Member`], learns the others' addresses by some other way, and connects into
//! a [`Group`]. One thread does all of this: neither type can leave it.
//!
//! `ucx` and `tls` only move messages, each as a `Transport`. The collectives, the heartbeats and the
//! news of failures are the same above both.
//!
//! It may use `ucx-sys` and `rounds`, and knows nothing of rows or algorithms.

mod algorithms;
mod error;
mod group;
mod links;
mod member;
mod options;
mod partner;
mod pieces;
mod port;
mod process;
mod tls;
mod transport;
mod ucx;
mod wire;

pub use error::{Error, Fault};
pub use group::Group;
pub use member::Member;
pub use options::{Options, Reach, UcxOptions};
pub use ucx::{Memory, Ucx, rdma_devices};
pub use ucx_sys::Source;
pub use wire::Session;
