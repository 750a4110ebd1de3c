"""Tests ranks on hosts of their own, joined by a bridge."""

import time

import pytest

from comm.ranks import TLS, both_carriers, connect, errors_within, introduce, tell, work_and_finish
from harness import Network, needs_root

pytestmark = needs_root


@pytest.fixture(scope="module")
def network():
    with Network(3) as network:
        for host in network.hosts:
            host.run(
                "ip link add docker0 type veth peer name container; ip link set container up;"
                "ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up"
            )
        yield network


def open_on(ranks, hosts, **options):
    """Opens a rank on each host. They share no IPC namespace, so UCX takes them for remote."""
    return [
        ranks.open(prefix=host.command("unshare", "--ipc"), host=host.address, **options)
        for host in hosts
    ]


def test_a_decoy_interface_is_not_even_opened(ranks, network):
    group = connect(open_on(ranks, network.hosts))
    assert all(set(rank.resources) == {"tcp/eth0", "posix/memory"} for rank in group)
    assert all(rank.transport == "tcp/eth0" for rank in group)
    work_and_finish(group)


def test_control_the_decoy_leads_nowhere(ranks, network):
    group = open_on(ranks, network.hosts[:2], devices="docker0", timeout=1)
    introduce(group)
    assert all("is unreachable" in error for error in errors_within(10, group))


def test_sparks_interface_may_be_a_bridge(ranks, network):
    group = connect(open_on(ranks, [network.hub, network.hosts[0]]))
    assert group[0].transport == "tcp/bridge0"
    work_and_finish(group)


@both_carriers
def test_sparks_address_may_be_ipv6(ranks, network, carrier):
    group = []
    for number, host in enumerate(network.hosts[:2], 1):
        host.run(f"ip address replace fd77::{number}/64 dev eth0 nodad")
        prefix = host.command("unshare", "--ipc")
        group.append(ranks.open(prefix=prefix, host=f"fd77::{number}", **carrier))
    # The cut drops only IPv4 packets, so the ranks can work only over IPv6.
    with network.cut(network.hosts[0]):
        work_and_finish(connect(group))


@pytest.mark.parametrize("label", ["eth0", "eth0:1"])
def test_ucx_refuses_an_address_that_is_not_the_first_of_its_interface(ranks, network, label):
    host, second = network.hosts[2], "10.77.0.99"
    host.run(f"ip address add {second}/24 dev eth0 label {label}")
    try:
        error = ranks.start(prefix=host.command(), host=second).error()
        assert f"first address of eth0, which is not Spark's address {second}" in error
        assert (
            ranks.open(prefix=host.command(), host=second, **TLS).listening_address()[0] == second
        )
    finally:
        host.run(f"ip address delete {second}/24 dev eth0")


def test_a_firewall_need_open_only_the_ports_that_the_user_chooses(ranks, network):
    confined = {"UCX_TCP_PORT_RANGE": "40000-40001"}
    first, second = open_on(ranks, network.hosts[:2], environment=confined)
    assert {rank.listening_address()[1] for rank in (first, second)} <= {40000, 40001}
    work_and_finish(connect([first, second]))


def test_tls_listens_on_the_first_free_port_that_the_user_allows(ranks, network):
    host = network.hosts[0]
    confined = {"first_port": 40010, "last_port": 40011, **TLS}
    group = open_on(ranks, [host, host], **confined)
    assert [rank.listening_address() for rank in group] == [
        (host.address, 40010),
        (host.address, 40011),
    ]
    error = ranks.start(prefix=host.command(), host=host.address, **confined).error()
    assert error.startswith(f"cannot listen on ports 40010-40011 of Spark's address {host.address}")
    work_and_finish(connect(group))


@both_carriers
def test_a_link_that_drops_packets_is_found_within_the_timeout(ranks, network, carrier):
    group = connect(open_on(ranks, network.hosts, timeout=2, **carrier))
    tell(group, "loop", 1 << 20)
    time.sleep(0.2)
    with network.cut(network.hosts[2]):
        errors = errors_within(5, group)
    assert all(error.startswith("rank 2 stopped answering") for error in errors[:2])


@both_carriers
def test_connecting_through_a_firewall_times_out_and_can_be_cancelled(ranks, network, carrier):
    group = open_on(ranks, network.hosts[:1], timeout=1, **carrier)
    group += open_on(ranks, network.hosts[1:2], **carrier)
    with network.cut(network.hosts[0]):
        before = group[1].cpu_seconds()
        introduce(group)
        assert errors_within(4, group[:1])[0].startswith("rank 1 is unreachable")
        assert group[1].cpu_seconds() - before < 0.3
        group[1].send("cancel")
        assert errors_within(2, group[1:]) == ["cancelled"]
