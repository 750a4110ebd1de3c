//! What a rank is told before it opens its port.

use std::net::IpAddr;
use std::time::Duration;

/// How a rank communicates, over UCX or TLS.
#[derive(Clone, Debug)]
pub struct Options {
    /// The address by which Spark knows this executor. Its interface is used.
    pub host: IpAddr,
    /// Random, and the same for all ranks.
    pub token: [u8; 16],
    /// The same for all ranks.
    pub attempt: u32,
    /// How long a partner may be silent.
    pub timeout: Duration,
}

/// What UCX may use. An empty list leaves the choice to this crate.
#[derive(Clone, Debug, Default)]
pub struct UcxOptions {
    /// In the syntax of `UCX_TLS`.
    pub transports: Option<String>,
    /// In the syntax of `UCX_NET_DEVICES`.
    pub devices: Option<String>,
    /// Which kinds of transport it may open.
    pub reach: Reach,
}

/// How far UCX must reach. It opens no kind of transport beyond that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// This host, through shared memory.
    #[default]
    Host,
    /// Other hosts, through RDMA.
    Rdma,
    /// Any host, also through a TCP port by which anyone can write this process's memory.
    Tcp,
}
