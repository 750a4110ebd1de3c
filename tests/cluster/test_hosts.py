"""Tests executors on hosts of their own, with links that fail."""

import re

import pytest
from scenes import ITERATING, SMALL, fit_held_while_iterating, ports_during_a_fit

from harness import Cluster, Driver, Network, needs_root

pytestmark = needs_root
HASTY = {"timeout": "3s", "ucx_connectTimeout": "1s"}


@pytest.fixture(scope="module")
def network():
    with Network(hosts=2) as network:
        yield network


@pytest.fixture(scope="module")
def driver(network, tmp_path_factory):
    directory = tmp_path_factory.mktemp("hosts")
    with (
        Cluster(directory, cores=1, hosts=network.hosts, head=network.hub) as cluster,
        Driver(cluster, executors=2, cores=1) as driver,
    ):
        driver.resize(2)
        yield driver
        cluster.assert_no_jvm_complained()


def test_ranks_meet_across_hosts_with_no_open_port(driver, expected):
    model = expected(SMALL)
    fit, ports = ports_during_a_fit(driver, SMALL, ucx_transports="auto")
    assert (fit.model, fit.facts["exchange"], ports) == (model, "tls", [])
    assert "Using the TLS exchange" not in fit.log


def test_ucx_by_name_listens_on_sparks_addresses(driver, network, expected):
    model = expected(SMALL)
    fit, ports = ports_during_a_fit(driver, SMALL, exchange="ucx")
    assert (fit.model, fit.facts["transport"]) == (model, "tcp/eth0")
    assert [address for address, _ in ports] == [host.address for host in network.hosts]


def test_the_cut_spares_sparks_own_transfers(driver, network):
    def shuffled(spark):
        return spark.range(0, 1000, 1, 8).repartition(8).count()

    with network.cut_ucx(network.hosts[0]):
        assert driver.call(shuffled) == 1000


def test_ranks_that_cannot_reach_each_other_use_the_driver(driver, network, expected):
    with network.cut_ucx(network.hosts[0]):
        fit = driver.fit(SMALL, **HASTY)
        assert (fit.model, fit.facts["exchange"]) == (expected(SMALL), "driver")
        assert fit.facts["recoveries"] == "0"


def test_a_link_between_ranks_that_is_cut_while_iterating(driver, network, expected):
    model = expected(ITERATING)
    fit, gate = fit_held_while_iterating(driver, ITERATING, **HASTY)
    with network.cut_ucx(network.hosts[0]):
        gate.open()
        fit.wait_for("Recovering .* could not reach executor . on 10.77.0.. over TLS")
    assert (fit.model, fit.facts["recoveries"]) == (model, "1")
    assert re.search(r"Resuming at iteration [1-9]", fit.log)
    driver.assert_nothing_held()


@pytest.mark.soak
def test_a_host_that_is_cut_off_while_iterating(driver, network, expected):
    model, victim = expected(ITERATING), driver.executors[1]
    fit, gate = fit_held_while_iterating(driver, ITERATING, **HASTY)
    with network.cut(victim.host):
        gate.open()
        assert fit.model == model
    assert f"executor {victim.id} on {victim.host.address} was lost (silent" in fit.log
