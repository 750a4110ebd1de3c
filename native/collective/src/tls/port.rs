//! Makes a rank's key pair and listening socket, and later connects it to its partners.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::ops::RangeInclusive;

use super::connections::{Connections, LANE};
use super::identity::Identity;
use super::listener::Listener;
use super::peer::{Peer, Role};
use crate::Error;
use crate::port::{Port, Roster};
use crate::transport::LARGEST_PIECE_BYTES;
use crate::wire::Protocol;

/// Connections wait in the kernel until `connect`, so nothing that they send is read before.
pub(crate) fn open(host: IpAddr, ports: RangeInclusive<u16>) -> Result<Port, Error> {
    let places: Vec<_> = ports.clone().map(|port| SocketAddr::new(host, port)).collect();
    let listening = TcpListener::bind(&places[..]).and_then(|listener| {
        listener.set_nonblocking(true)?;
        Ok((listener.local_addr()?, listener))
    });
    let (place, listener) = listening.map_err(|error| {
        let ports = match ports.into_inner() {
            (0, 0) => "any port".to_owned(),
            (first, last) => format!("ports {first}-{last}"),
        };
        Error::Setup(format!("cannot listen on {ports} of Spark's address {host}: {error}"))
    })?;
    let identity = Identity::generate().map_err(unusable)?;
    Ok(Port {
        protocol: Protocol::Tls,
        piece_bytes: LARGEST_PIECE_BYTES,
        address: [format!("{place} ").as_bytes(), identity.public_key()].concat(),
        resources: vec![LANE.to_owned()],
        warnings: Vec::new(),
        connect: Box::new(move |roster| Ok(Box::new(connect(&identity, listener, roster)?))),
    })
}

/// Of two partners, the lower rank dials the higher.
fn connect(
    identity: &Identity,
    listener: TcpListener,
    roster: &Roster,
) -> Result<Connections, Error> {
    let mut peers = Vec::new();
    for (rank, address) in roster.partners() {
        let (place, key) = place_and_key(address.port)
            .ok_or_else(|| Error::Setup(format!("the address of rank {rank} is damaged")))?;
        let role = if roster.topology.rank < rank {
            Role::Dials { place, config: identity.dialling(key).map_err(unusable)? }
        } else {
            Role::Accepts { key: key.to_vec() }
        };
        peers.push(Peer::new(rank, role, roster.piece_bytes));
    }
    let awaited = peers.iter().filter_map(Peer::awaited_key).map(<[u8]>::to_vec).collect();
    let config = identity.accepting(awaited).map_err(unusable)?;
    Ok(Connections { peers, listener: Some(Listener::new(listener, config)) })
}

/// Splits an address at its first space.
fn place_and_key(address: &[u8]) -> Option<(SocketAddr, &[u8])> {
    let (place, rest) = address.split_at(address.iter().position(|&byte| byte == b' ')?);
    Some((str::from_utf8(place).ok()?.parse().ok()?, &rest[1..]))
}

fn unusable(error: rustls::Error) -> Error {
    Error::Setup(format!("TLS cannot be used: {error}"))
}
