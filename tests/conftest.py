"""Provides one cluster and one application for all tests that need nothing special."""

import functools

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cluster, Driver, Gate, skips  # noqa: E402


def pytest_configure(config):
    config.pluginmanager.register(skips)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), cores=16) as cluster:
        yield cluster
        cluster.assert_no_jvm_complained()


@pytest.fixture(scope="session")
def shared_driver(cluster):
    conf = {
        "spark.cores.max": 8,
        # As on a real cluster, an executor then fetches a task's code from its neighbour.
        "spark.driver.host": "127.0.0.3",
        "spark.driver.bindAddress": "127.0.0.3",
        # Jobs that name no pool still run first in, first out.
        "spark.scheduler.mode": "FAIR",
        "spark.decommission.enabled": "true",
    }
    with Driver(cluster, executors=2, conf=conf) as driver:
        yield driver


@pytest.fixture
def driver(shared_driver):
    """Gives an application of two executors with two cores, which must hold nothing afterwards."""
    shared_driver.resize(2)
    yield shared_driver
    shared_driver.end_unfinished_fits()
    shared_driver.assert_nothing_held()


@pytest.fixture(scope="session")
def expected(shared_driver):
    """Gives a problem's model from an undisturbed fit."""
    return functools.cache(lambda problem: shared_driver.fit(problem).model)


@pytest.fixture(params=[10, pytest.param(1, marks=pytest.mark.soak)], ids=["shared", "alone"])
def promised(request):
    """Gives the wait for what the manual promises within some seconds.

    `make test` shares the cores between tests, so only the soak holds a promise to the second.
    """
    return lambda seconds: seconds * request.param


@pytest.fixture
def new_gate(tmp_path):
    """Makes gates, and opens them when the test ends."""
    gates = []

    def make():
        gates.append(Gate(tmp_path / f"gate-{len(gates)}"))
        return gates[-1]

    yield make
    for gate in gates:
        gate.open()
