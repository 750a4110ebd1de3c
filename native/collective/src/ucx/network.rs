//! Finds the devices that UCX may use. Left alone it takes all, even such as `docker0`.

use std::fs;
use std::net::IpAddr;

use crate::Error;

/// Returns the interface that has the address `host`.
pub(crate) fn interface_of(host: IpAddr) -> Result<String, Error> {
    let interfaces = if_addrs::get_if_addrs()
        .map_err(|error| Error::Setup(format!("cannot list the network interfaces: {error}")))?;
    // Loopback answers to more addresses than it lists, such as Debian's 127.0.1.1.
    let found = interfaces.iter().find(|interface| {
        interface.ip() == host.to_canonical() || (host.is_loopback() && interface.is_loopback())
    });
    // An alias such as `eth0:1` is not a device.
    found.and_then(|interface| interface.name.split(':').next()).map(str::to_owned).ok_or_else(
        || {
            let known: Vec<_> =
                interfaces.iter().map(|known| format!("{} ({})", known.name, known.ip())).collect();
            Error::Setup(format!(
                "no network interface has Spark's address {host}; this host has {}",
                known.join(", ")
            ))
        },
    )
}

/// Returns the address of `interface` that UCX binds: its first of `host`'s family that is not
/// link-local.
pub(crate) fn bound_address(interface: &str, host: IpAddr) -> Option<IpAddr> {
    let is_ipv4 = host.to_canonical().is_ipv4();
    let mut addresses = if_addrs::get_if_addrs().ok()?.into_iter();
    let first = addresses
        .find(|it| it.name == interface && it.ip().is_ipv4() == is_ipv4 && !it.is_link_local());
    first.map(|it| it.ip())
}

/// Returns this host's active RDMA ports, named as UCX names them: `mlx5_0:1`.
pub fn rdma_devices() -> Vec<String> {
    let entries = |directory| fs::read_dir(directory).into_iter().flatten().flatten();
    let mut devices = Vec::new();
    for device in entries("/sys/class/infiniband".into()) {
        for port in entries(device.path().join("ports")) {
            let state = fs::read_to_string(port.path().join("state")).unwrap_or_default();
            if state.contains("ACTIVE") {
                devices.push(format!(
                    "{}:{}",
                    device.file_name().display(),
                    port.file_name().display()
                ));
            }
        }
    }
    devices
}
