//! Sends messages over TLS 1.3, on one TCP connection to each partner. rustls does the
//! cryptography.
//!
//! Each rank makes a key pair when it opens its port, and its address holds the public key. Both
//! ends of a connection must prove that they have the key in their address. So the channel that
//! passes the addresses around must be safe from tampering, but not from being read.

mod connections;
mod frames;
mod identity;
mod listener;
mod peer;
mod port;
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use port::open;
