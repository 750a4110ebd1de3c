"""Tests fits in YARN's containers, which it kills if they outgrow their memory."""

import re

import pytest
from scenes import ITERATING, fit_held_while_iterating, kill_and_go_on

from harness import Driver, Problem, Yarn, eventually, needs_root

pytestmark = [pytest.mark.soak, needs_root]

MIB = 1 << 20
# Each of two executors gets 600 MiB of rows, but has only 384 MiB beyond its heap.
LARGE = Problem(rows=2 * 600 * MIB // (32 * 8), columns=32, iterations=2)
# These centres take 25 MiB.
WIDE = Problem(rows=400, columns=32_768, k=100, iterations=2)
FULL_HEAP = {"spark.executor.extraJavaOptions": "-Xms1g -XX:+AlwaysPreTouch"}
KILLED_FOR_MEMORY = "killed by YARN for exceeding physical memory limits"


@pytest.fixture(scope="module")
def yarn(tmp_path_factory):
    with Yarn(tmp_path_factory.mktemp("yarn")) as yarn:
        yield yarn


def test_rows_spill_where_holding_them_would_get_the_container_killed(yarn, expected):
    with Driver(yarn, cores=1, conf=FULL_HEAP) as driver:
        fit = driver.fit(LARGE)
        assert fit.model == expected(LARGE)
        assert fit.facts["recoveries"] == "0" and int(fit.facts["spilled"]) > 900 * MIB
        assert max(one.peak_resident_bytes for one in driver.executors) < (1024 + 384) * MIB
        assert KILLED_FOR_MEMORY not in fit.log

        driver.fit(LARGE, memory="2g").wait_for(KILLED_FOR_MEMORY)


def test_a_fit_recovers_from_a_killed_container(yarn, expected):
    model = expected(ITERATING)
    with Driver(yarn, cores=1) as driver:
        victim = driver.executors[0]
        fit, gate = fit_held_while_iterating(driver, ITERATING)
        kill_and_go_on(driver, victim, gate)
        assert fit.model == model
        assert int(fit.facts["recoveries"]) > 0


def test_a_refusal_names_an_overhead_that_is_enough(yarn, expected):
    with Driver(yarn, cores=1, conf=FULL_HEAP) as driver:
        refused = driver.fit(WIDE)
        overhead = re.search(r"Set spark.executor.memoryOverhead to (\d+m)", refused.error)[1]
    with Driver(
        yarn, cores=1, conf=FULL_HEAP | {"spark.executor.memoryOverhead": overhead}
    ) as driver:
        fit = driver.fit(WIDE)
        assert fit.model == expected(WIDE)
        assert fit.facts["recoveries"] == "0"


def test_off_heap_memory_is_taken_from_sparks_manager_and_given_back(yarn, new_gate):
    conf = {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1g"}
    with Driver(yarn, cores=2, conf=conf) as driver:

        def reserved():
            return {*driver.probe("offHeapUsed").values()}

        # One partition leaves three slots for probes.
        gate = new_gate()
        fit = driver.fit(Problem(partitions=1), gate)
        gate.wait_for()
        [(loader, _)] = gate.arrivals
        assert driver.probe("offHeapUsed")[loader] == str(512 * MIB)
        gate.open()
        assert fit.facts["recoveries"] == "0"
        eventually(lambda: reserved() == {"0"}, "the memory to be given back")
        assert driver.fit(LARGE).facts["spilled"] != "0"
        assert all(int(peak) > 384 * MIB for peak in driver.probe("peak").values())
