//! A safe wrapper of the UCX objects that we use. Only [`Ucx`] may cross threads.

mod buffer;
mod context;
mod endpoint;
mod library;
mod messages;
mod worker;

pub(crate) use buffer::Buffer;
pub(crate) use context::Context;
pub(crate) use endpoint::Endpoint;
pub(crate) use library::Status;
pub use library::Ucx;
pub(crate) use messages::take_complaints;
pub(crate) use worker::Worker;

/// The resource that joins processes of one host and one PID namespace.
pub(crate) const SHARED_MEMORY: &str = "posix/memory";
