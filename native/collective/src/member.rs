//! Opens a rank's port, and connects it once the others' addresses are known.

use std::ops::RangeInclusive;
use std::process;

use firesteel_rounds::Cancel;

use crate::algorithms::Topology;
use crate::links::Links;
use crate::port::{Port, Roster};
use crate::wire::{Address, MAX_RANKS};
use crate::{Error, Group, Memory, Options, Ucx, UcxOptions, tls, ucx};

/// Stands for a rank whose port is open, but which is not yet connected.
pub struct Member {
    port: Port,
    options: Options,
    address: Vec<u8>,
}

impl Member {
    /// Opens UCX's transports. All messages will pass through `memory`.
    pub fn over_ucx(
        ucx: &'static Ucx,
        choice: &UcxOptions,
        memory: Box<dyn Memory>,
        options: Options,
    ) -> Result<Self, Error> {
        Ok(Self::at(ucx::open(ucx, choice, memory, &options)?, options))
    }

    /// Makes a key pair, and listens on the first free one of `ports`. Port 0 means any.
    pub fn over_tls(ports: RangeInclusive<u16>, options: Options) -> Result<Self, Error> {
        Ok(Self::at(tls::open(options.host, ports)?, options))
    }

    fn at(port: Port, options: Options) -> Self {
        let address = Address {
            session: options.session,
            protocol: port.protocol,
            piece_bytes: port.piece_bytes as u32,
            pid: process::id(),
            port: &port.address,
        };
        Self { address: address.encode(), port, options }
    }

    /// Returns what the other ranks need to connect. It holds the token, and no private key.
    pub fn address(&self) -> &[u8] {
        &self.address
    }

    /// Returns what was asked for or expected, but could not be opened.
    pub fn warnings(&self) -> &[String] {
        &self.port.warnings
    }

    /// Returns what was opened, each as `transport/device`.
    pub fn resources(&self) -> &[String] {
        &self.port.resources
    }

    /// Connects, and returns when this rank's partners have answered.
    ///
    /// `addresses` are all ranks' in order, and must come by a channel that nobody can tamper with.
    pub fn connect(
        self,
        rank: usize,
        addresses: &[Vec<u8>],
        cancel: Cancel,
    ) -> Result<Group, Error> {
        let size = addresses.len();
        if size > MAX_RANKS {
            return Err(Error::Setup(format!("{size} ranks are more than the limit, {MAX_RANKS}")));
        }
        if addresses.get(rank) != Some(&self.address) {
            return Err(Error::Setup(format!("address {rank} of {size} is not this rank's own")));
        }
        let addresses = addresses.iter().enumerate().map(|(rank, bytes)| self.check(rank, bytes));
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        let piece_bytes =
            addresses.iter().fold(u32::MAX, |least, next| least.min(next.piece_bytes)) as usize;
        let roster = Roster { topology: Topology { rank, size }, addresses, piece_bytes };
        let transport = (self.port.connect)(&roster)?;
        Group::new(Links::new(transport, &roster, self.options, cancel))
    }

    fn check<'a>(&self, rank: usize, bytes: &'a [u8]) -> Result<Address<'a>, Error> {
        let refusal = |problem: &str| Error::Setup(format!("the address of rank {rank} {problem}"));
        let address = Address::decode(bytes).ok_or_else(|| refusal("is damaged"))?;
        if address.session != self.options.session {
            return Err(refusal("belongs to another fit or attempt"));
        }
        let (theirs, ours) = (address.protocol, self.port.protocol);
        if theirs != ours {
            return Err(refusal(&format!("is from {theirs}, but this rank runs {ours}")));
        }
        Ok(address)
    }
}
