"""Tests the promises of loading and communication, in whole fits on executor processes."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from harness import Driver, Problem

SMALL = Problem()


def threads_of(executors):
    tasks = (Path(f"/proc/{executor.pid}/task") for executor in executors)
    return [int(thread.name) for directory in tasks for thread in directory.iterdir()]


def pin(executors, cores):
    # A thread that starts meanwhile may inherit the old cores.
    while affinities(executors) != {frozenset(cores)}:
        for thread in threads_of(executors):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cores)


def affinities(executors):
    found = set()
    for thread in threads_of(executors):
        with contextlib.suppress(ProcessLookupError):
            found.add(frozenset(os.sched_getaffinity(thread)))
    return found


@pytest.mark.parametrize(
    ("library", "transport"), [("bundled", "posix/memory"), ("system", "tcp/lo")]
)
def test_a_fit_in_a_storm_names_its_transport(driver, expected, request, library, transport):
    if library == "system":
        request.getfixturevalue("system_ucx")
    model = expected(SMALL)
    driver.probe("startStorm")
    try:
        fit = driver.fit(SMALL, exchange="ucx", ucx_library=library)
        assert fit.model == model
    finally:
        rounds = driver.probe("stopStorm")
    assert all(int(count) > 0 for count in rounds.values())
    assert transport in fit.facts["transport"] and fit.facts["recoveries"] == "0"


def test_pinned_executors_keep_their_threads_and_their_affinity(driver, expected):
    model, executors, everywhere = expected(SMALL), driver.executors, os.sched_getaffinity(0)
    one_core = frozenset([min(everywhere)])
    pin(executors, one_core)
    try:
        gate = driver.gate_at("begins round .*: iterating")
        fit = driver.fit(SMALL, exchange="ucx")
        gate.wait_for(2)
        seen = affinities(executors)
        gate.open()
        assert (fit.model, fit.facts["threads"], seen) == (model, "4", {one_core})
    finally:
        pin(executors, everywhere)


def test_a_missing_transport_costs_one_warning_or_fails_a_fit_that_insists(driver, expected):
    fit = driver.fit(SMALL, ucx_transports="nonesuch")
    assert (fit.model, fit.facts["exchange"]) == (expected(SMALL), "tls")
    assert len(re.findall("WARN.*'nonesuch'", fit.log)) == 1
    error = driver.fit(SMALL, ucx_transports="nonesuch", exchange="ucx").error
    assert re.search("executor .*'nonesuch' is not available.*tcp", error)


def test_executors_without_a_library_run_stock_mllib_with_one_warning(cluster):
    conf = {
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -Dos.arch=riscv64",
        # Spark's default codec needs a native library too, which this made-up processor lacks.
        "spark.shuffle.mapStatus.compression.codec": "lz4",
    }
    problem = Problem(rows=100, partitions=1, iterations=1, seeding_steps=1)
    reason = "executor 0 .* no native library for linux-riscv64"
    with Driver(cluster, executors=1, cores=1, conf=conf) as driver:
        assert re.search(f"strict forbids .*{reason}", driver.fit(problem).error)
        fit = driver.fit(problem, strict="false")
        assert sum(fit.model["sizes"]) == problem.rows
        fit.wait_for("stock MLlib takes this fit")
        assert len(re.findall(f"WARN.*{reason}", fit.log)) == 1
