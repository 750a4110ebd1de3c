//! Defines the bytes that ranks send each other. Every decoder here checks what it reads.

mod address;
mod header;
mod session;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use address::{Address, Protocol};
pub(crate) use header::{HEADER_BYTES, Header, Notice};
pub use session::Session;
pub(crate) use session::{Channel, MAX_RANKS, SENDER_BITS};
