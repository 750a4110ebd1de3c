//! Opens the best transports that work on this host.

use std::fs::File;
use std::net::IpAddr;

use super::context::Context;
use super::library::Ucx;
use super::messages::take_complaints;
use super::network;
use super::worker::Worker;
use crate::transport::Broken;
use crate::{Error, Reach, UcxOptions};

/// This resource joins the processes of one host and one PID namespace.
pub(crate) const SHARED_MEMORY: &str = "posix/memory";

/// UCX copes badly with running out of descriptors halfway, so it starts only with this many free.
const SPARE_DESCRIPTORS: usize = 64;

/// Unless the user names transports, the first of these that opens is used. Each lists what it
/// leaves out, because UCX complains about a listed transport that the host lacks.
const TRANSPORT_CHOICES: [(&str, &str); 4] = [
    ("^self,sysv", "all transports"),
    ("^self,sm", "without shared memory"),
    ("^self,sysv,ib", "without RDMA"),
    ("^self,sm,ib", "on TCP alone"),
];

/// These settings outrank the user's, since a fit could crash or hang without them.
const REQUIRED_SETTINGS: [(&str, &str); 9] = [
    // A blocking connect could be neither cancelled nor timed out.
    ("TCP_CONN_NB", "y"),
    // A whole piece then takes one system call. Both ends must agree.
    ("TCP_TX_SEG_SIZE", "129k"),
    ("TCP_RX_SEG_SIZE", "129k"),
    // Our ranks send no remote writes over TCP. This does not protect the port: UCX carries out any
    // write request that it receives, at the address that the sender names, whatever this says.
    ("TCP_PUT_ENABLE", "n"),
    ("RNDV_SCHEME", "get_zcopy"),
    // The cache of registrations needs hooks in libc.
    ("RCACHE_ENABLE", "n"),
    // Over shared memory, only this check finds a dead peer.
    ("KEEPALIVE_INTERVAL", "1s"),
    // System V segments count against a limit of the whole host.
    ("ALLOC_PRIO", "mmap,heap"),
    // The ranks' hosts may have different devices.
    ("UNIFIED_MODE", "n"),
];

pub(crate) struct Opened {
    pub(crate) worker: Worker,
    pub(crate) address: Vec<u8>,
    pub(crate) resources: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) fn open_best(
    ucx: &'static Ucx,
    host: IpAddr,
    options: &UcxOptions,
) -> Result<Opened, Error> {
    check_descriptors()?;
    let devices = match (&options.devices, options.reach) {
        (Some(devices), _) => devices.clone(),
        (None, Reach::Host) => String::new(),
        (None, Reach::Rdma) => network::rdma_devices().join(","),
        (None, Reach::Tcp) => {
            [vec![network::interface_of(host)?], network::rdma_devices()].concat().join(",")
        }
    };
    let allows_tcp = options.reach == Reach::Tcp;
    let attempt = |transports: &str| try_open(ucx, transports, &devices, host, options.reach);
    if let Some(transports) = &options.transports {
        let restriction = if allows_tcp { "" } else { ", without TCP" };
        return attempt(transports).map_err(|reason| {
            Error::Setup(format!(
                "UCX cannot open transports '{transports}' on devices '{devices}'{restriction}: {reason}"
            ))
        });
    }

    let excluded = if allows_tcp { "" } else { ",tcp" };
    let attempt = |choice: &str| attempt(&format!("{choice}{excluded}"));
    let reason = match attempt(TRANSPORT_CHOICES[0].0) {
        Ok(mut opened) => {
            // UCX leaves out shared memory without a warning if there is too little of it.
            if !opened.resources.contains(&SHARED_MEMORY.into()) {
                opened
                    .warnings
                    .push(slower("without shared memory", "/dev/shm has under 16 MiB free"));
            }
            return Ok(opened);
        }
        Err(reason) => reason,
    };
    for (transports, description) in &TRANSPORT_CHOICES[1..] {
        if let Ok(opened) = attempt(transports) {
            return Ok(Opened { warnings: vec![slower(description, &reason)], ..opened });
        }
    }
    Err(Error::Setup(match options.reach {
        Reach::Host => format!("UCX is without shared memory: {reason}"),
        _ => format!("UCX cannot open any transport on devices '{devices}': {reason}"),
    }))
}

pub(crate) fn check_descriptors() -> Result<(), Error> {
    let spare = (0..SPARE_DESCRIPTORS).map(|_| File::open("/dev/null"));
    spare.collect::<Result<Vec<_>, _>>().map(drop).map_err(|error| {
        Error::Setup(format!("UCX needs {SPARE_DESCRIPTORS} free file descriptors: {error}"))
    })
}

fn try_open(
    ucx: &'static Ucx,
    transports: &str,
    devices: &str,
    host: IpAddr,
    reach: Reach,
) -> Result<Opened, String> {
    let families = if host.to_canonical().is_ipv6() { "inet6,inet" } else { "inet,inet6" };
    let mut settings = REQUIRED_SETTINGS.to_vec();
    settings.extend([("TLS", transports), ("NET_DEVICES", devices), ("TCP_AF_PRIO", families)]);
    // An old UCX complains about the settings of a transport that it does not open.
    settings.retain(|(name, _)| reach == Reach::Tcp || !name.starts_with("TCP_"));
    take_complaints();
    let context = Context::new(ucx, &settings).map_err(explain)?;
    // A context only lists its transports. It is the worker that listens on them.
    let resources = context.resources();
    check_reach(&resources, host, reach)?;
    let worker = Worker::new(context).map_err(explain)?;
    let address = worker.address().map_err(explain)?;
    let complaints = take_complaints().join("; ");
    let warnings = (!complaints.is_empty()).then(|| format!("UCX warns: {complaints}"));
    Ok(Opened { worker, address, resources, warnings: warnings.into_iter().collect() })
}

/// Judges what UCX has made of the lists, since their syntax has many ways to include TCP.
fn check_reach(resources: &[String], host: IpAddr, reach: Reach) -> Result<(), String> {
    if resources.is_empty() {
        return Err("it does not list what it would open".to_owned());
    }
    let is_opened = |port: &String| resources.iter().any(|it| it.ends_with(&format!("/{port}")));
    if reach == Reach::Rdma && !network::rdma_devices().iter().any(is_opened) {
        return Err("it does not use the RDMA ports".to_owned());
    }
    for device in resources.iter().filter_map(|resource| resource.strip_prefix("tcp/")) {
        if reach != Reach::Tcp {
            return Err(format!("it would open an unauthenticated TCP port on {device}"));
        }
        // Any other interface is one that the user has named.
        if network::interface_of(host).is_ok_and(|sparks| sparks == device)
            && network::bound_address(device, host) != Some(host.to_canonical())
        {
            return Err(format!(
                "over TCP it listens only on the first address of {device}, \
                 which is not Spark's address {host}"
            ));
        }
    }
    Ok(())
}

fn slower(how: &str, reason: &str) -> String {
    format!("UCX runs {how}, which is slower: {reason}")
}

/// Returns the reason why a call has just failed, with what UCX logged about it.
pub(crate) fn explain(status: Broken) -> String {
    [vec![status.reason], take_complaints()].concat().join("; ")
}
