"""Tests the native memory budget, spilling, and the limits."""

import re
import subprocess
from dataclasses import replace

import pytest
from scenes import BUDGET, FIVE_BUDGETS, borrowed_mebibytes, fit_that_spills, full_heap

from harness import Components, Driver, Evaluation, Problem, eventually, needs_root
from harness.cluster import CLUSTER_JVM

EXCHANGES = ["ucx", "driver"]


def advised_budget(refused):
    return int(re.search(r"Set spark.firesteel.memory to (\d+)m", refused.error)[1]) << 20


def test_five_times_the_budget_gives_the_same_bits(driver, expected):
    model = expected(FIVE_BUDGETS)
    fit, is_readable = fit_that_spills(driver, FIVE_BUDGETS)
    assert is_readable
    assert fit.model == model
    assert int(fit.facts["spilled"]) >= 2 * 4 * BUDGET
    eventually(lambda: not any(one.spill_files for one in driver.executors), "files to be closed")


@needs_root
def test_a_full_disk_gets_a_clear_error(driver):
    executor = driver.executors[0]
    directory = driver.probe("localDirectory")[executor.id]
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", directory], check=True)
    try:
        error = driver.fit(FIVE_BUDGETS, memory=BUDGET).error
        eventually(lambda: not executor.spill_files, "files to be closed")
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)
    for part in ["No space left on device", directory, "spark.firesteel.memory"]:
        assert part in error
    assert f"executor {executor.id} on" in error


@pytest.mark.parametrize(
    "problem",
    [
        Problem(rows=400, columns=2000, k=100, iterations=2),
        pytest.param(Components(rows=400, columns=1001, k=2), marks=pytest.mark.soak),
        pytest.param(Evaluation(rows=400, columns=2000, k=200), marks=pytest.mark.soak),
    ],
    ids=["kmeans", "pca", "silhouette"],
)
def test_a_refusal_comes_first_and_names_a_budget_that_is_enough(driver, expected, problem):
    figures = set()
    for exchange in EXCHANGES:
        refused = driver.fit(problem, memory="6m", exchange=exchange)
        assert "have a budget of 6 MiB" in refused.error
        assert not re.search("Recovering|Iteration [1-9]", refused.log)
        figures.add(advised_budget(refused))
    [enough] = figures
    for exchange in EXCHANGES:
        assert driver.fit(problem, memory=enough, exchange=exchange).model == expected(problem)


@pytest.mark.soak
@pytest.mark.parametrize(
    "problem",
    [
        Problem(rows=400, columns=65_536, k=100, iterations=3),
        Problem(rows=10_000, columns=1536, k=2000, iterations=3),
        Components(rows=400, columns=2500, k=2),
        Evaluation(rows=2000, columns=16_384, k=400),
    ],
    ids=["wide", "many-centres", "pca", "silhouette"],
)
def test_an_executor_grows_by_no_more_than_its_budget(cluster, problem):
    conf = {
        "spark.executor.extraJavaOptions": f"{CLUSTER_JVM} -Xms1g -XX:+AlwaysPreTouch",
        "spark.driver.memory": "2g",
    }
    with Driver(cluster, conf=conf) as driver:
        # A smaller fit first loads the classes and libraries.
        assert driver.fit(replace(problem, columns=1001, k=2)).model
        enough = advised_budget(driver.fit(problem, memory="16m"))
        if type(problem) is Problem:
            centres = 8 * problem.k * problem.columns
            assert enough <= 8 * centres + (24 << 20)
        for exchange in EXCHANGES:
            executors = driver.executors
            before = [one.resident_bytes for one in executors]
            for one in executors:
                one.restart_peak()
            assert driver.fit(problem, memory=enough, exchange=exchange).model
            grown = [
                one.peak_resident_bytes - start
                for one, start in zip(executors, before, strict=True)
            ]
            print(f"{exchange}: grew by {max(grown) >> 20} MiB of {enough >> 20}")
            assert max(grown) <= enough


def test_a_container_makes_room_in_its_heap(cluster, expected):
    # The rows take 100 MiB and the centres 12, while the overhead leaves the least budget.
    problem = Problem(
        rows=100 << 12, columns=32, k=2, iterations=1, value="(id * 31 + {}) % 1009 / 7d"
    )
    wide = Problem(rows=100, columns=32_768, k=48, iterations=1)
    conf = {
        "spark.executor.memory": "2g",
        "spark.executor.memoryOverhead": "200m",
        "spark.executor.extraJavaOptions": f"-XX:TieredStopAtLevel=1 {full_heap(2)}",
    }
    with Driver(cluster, executors=1, conf=conf) as driver:
        [executor] = driver.resize(1)
        driver.probe("actAsOnYarn")
        gate = driver.gate_at("^Iteration 1,")
        small = driver.fit(replace(problem, rows=100, partitions=1), exchange="driver")
        gate.wait_for()
        assert borrowed_mebibytes(driver) == [0]
        gate.open()
        assert small.model
        resident = executor.resident_bytes
        executor.restart_peak()
        for one in (wide, problem):
            fit = driver.fit(one)
            assert fit.model == expected(one) and fit.facts["spilled"] == "0"
            assert int(driver.probe("peak")[executor.id]) > 80 << 20
        assert executor.peak_resident_bytes - resident < 50 << 20
        eventually(lambda: borrowed_mebibytes(driver) == [0], "the heap to be given back")


def test_k_past_the_limit_is_refused_before_any_row_is_read(driver, new_gate):
    gate = new_gate()
    assert "limit of 1048576" in driver.fit(Problem(k=(1 << 20) + 1), gate).error
    assert not gate.arrivals


def test_rows_too_wide_for_k_are_refused_at_the_first_row(driver):
    def widen(rows):
        return rows.selectExpr("array_repeat(double(id), 257) as features")

    # Loading them all would take two terabytes.
    error = driver.fit(Problem(rows=10**9, k=1 << 20), prepare=widen).error
    assert "With k = 1048576, rows may have at most 256 columns, but got 257" in error
    assert (
        "row 0)" in error and "IllegalArgumentException" in error and "SparkException" not in error
    )
