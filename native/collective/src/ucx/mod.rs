//! Sends messages over UCX, through a safe wrapper of its objects. Only [`Ucx`] may cross threads.

mod buffer;
mod connections;
mod context;
mod endpoint;
mod library;
mod memory;
mod messages;
mod network;
mod opening;
mod port;
mod worker;

pub use library::Ucx;
pub use memory::Memory;
pub use network::rdma_devices;
pub(crate) use opening::SHARED_MEMORY;
pub(crate) use port::open;
