//! Defines what a rank is told before it opens its port.

use std::net::IpAddr;
use std::time::Duration;

use crate::wire::Session;

/// Says how a rank communicates, over UCX or TLS.
#[derive(Clone, Debug)]
pub struct Options {
    /// Spark knows this executor by this address. Its interface is used.
    pub host: IpAddr,
    /// All ranks of a group have the same session.
    pub session: Session,
    /// A partner that is silent for this long has failed.
    pub timeout: Duration,
}

/// Says what UCX may use. An empty list leaves the choice to this crate.
#[derive(Clone, Debug, Default)]
pub struct UcxOptions {
    /// This list has the syntax of `UCX_TLS`.
    pub transports: Option<String>,
    /// This list has the syntax of `UCX_NET_DEVICES`.
    pub devices: Option<String>,
    /// Limits the kinds of transport that UCX may open.
    pub reach: Reach,
}

/// Says how far UCX must reach. It opens no kind of transport beyond that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// All ranks are on this host, and use shared memory.
    #[default]
    Host,
    /// Ranks on other hosts are reached through RDMA.
    Rdma,
    /// UCX may also open a TCP port, through which anyone can write this process's memory.
    Tcp,
}
