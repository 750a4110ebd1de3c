//! Opening the best transports that work on this host.

use std::fs::File;

use crate::ucx::{Context, Status, Worker, take_complaints};
use crate::{Error, Options, Ucx, network};

/// UCX copes badly with running out of descriptors halfway, so it starts only with this many free.
const SPARE_DESCRIPTORS: usize = 64;

/// Unless the user names transports, the first of these that opens is used. Each lists what it
/// leaves out, because UCX complains about a listed transport that the host lacks.
const TRANSPORT_CHOICES: [(&str, &str); 4] = [
    ("^self,sysv", "all transports"),
    ("^self,sm", "without shared memory"),
    ("^self,sysv,ib", "without RDMA"),
    ("tcp", "on TCP alone"),
];

/// Settings that our promises rest on.
const REQUIRED_SETTINGS: [(&str, &str); 7] = [
    // A blocking connect could be neither cancelled nor timed out.
    ("TCP_CONN_NB", "y"),
    // Peers must not write to addresses of their choice.
    ("TCP_PUT_ENABLE", "n"),
    ("RNDV_SCHEME", "get_zcopy"),
    // Over shared memory, only this check finds a dead peer.
    ("KEEPALIVE_INTERVAL", "1s"),
    // Our own pools are small, and System V segments count against a limit of the whole host.
    ("ALLOC_PRIO", "mmap,heap"),
    ("MAX_EAGER_RAILS", "1"),
    ("UNIFIED_MODE", "n"),
];

pub(crate) struct Opened {
    pub(crate) worker: Worker,
    /// The worker's.
    pub(crate) address: Vec<u8>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) fn open(ucx: &'static Ucx, options: &Options) -> Result<Opened, Error> {
    let spare = (0..SPARE_DESCRIPTORS).map(|_| File::open("/dev/null"));
    spare.collect::<Result<Vec<_>, _>>().map_err(|error| {
        Error::Setup(format!("UCX needs {SPARE_DESCRIPTORS} free file descriptors: {error}"))
    })?;
    let devices = match &options.devices {
        Some(devices) => devices.clone(),
        None => {
            [vec![network::interface_of(options.host)?], network::rdma_devices()].concat().join(",")
        }
    };
    let attempt = |transports| try_open(ucx, transports, &devices, options.host.is_ipv6());

    let best = options.transports.as_deref().unwrap_or(TRANSPORT_CHOICES[0].0);
    let reason = match attempt(best) {
        Ok(opened) => return Ok(opened),
        Err(status) => explain(status),
    };
    if options.transports.is_none() {
        for (transports, description) in &TRANSPORT_CHOICES[1..] {
            if let Ok(opened) = attempt(transports) {
                let warnings = vec![format!("UCX runs {description}, which is slower: {reason}")];
                return Ok(Opened { warnings, ..opened });
            }
        }
    }
    let asked = options.transports.as_ref().map_or("any".into(), |asked| format!("'{asked}'"));
    Err(Error::Setup(format!(
        "UCX cannot open transports {asked} on devices '{devices}': {reason}"
    )))
}

fn try_open(
    ucx: &'static Ucx,
    transports: &str,
    devices: &str,
    prefers_ipv6: bool,
) -> Result<Opened, Status> {
    let mut settings = REQUIRED_SETTINGS.to_vec();
    settings.extend([("TLS", transports), ("NET_DEVICES", devices)]);
    if prefers_ipv6 {
        settings.push(("TCP_AF_PRIO", "inet6,inet"));
    }
    take_complaints();
    let worker = Worker::new(Context::new(ucx, &settings)?)?;
    let address = worker.address()?;
    let complaints = take_complaints().join("; ");
    let warnings = (!complaints.is_empty()).then(|| format!("UCX warns: {complaints}"));
    Ok(Opened { worker, address, warnings: warnings.into_iter().collect() })
}

/// The status of a call that has just failed, with what UCX logged about it.
pub(crate) fn explain(status: Status) -> String {
    [vec![status.to_string()], take_complaints()].concat().join("; ")
}
