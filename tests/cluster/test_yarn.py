"""Tests fits in YARN's containers, which it kills if they outgrow their memory."""

import functools
import json
import os
import re
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from scenes import (
    ITERATING,
    ROUND,
    borrowed_mebibytes,
    fit_held_while_iterating,
    full_heap,
    kill_and_go_on,
    tens,
)

from harness import Driver, Problem, Yarn, eventually, needs_root

pytestmark = [pytest.mark.soak, needs_root]

MIB = 1 << 20
# Each of two executors gets 600 MiB of rows, but has only 384 MiB beyond its heap.
LARGE = Problem(rows=2 * 600 * MIB // (32 * 8), columns=32, iterations=2)
# These centres take 25 MiB.
WIDE = Problem(rows=400, columns=32_768, k=100, iterations=2)
FULL_HEAP = {"spark.executor.extraJavaOptions": full_heap(1)}
# Its heap has 1,139 MiB of storage that tasks cannot claim, and its overhead is 409 MiB.
USUAL = {"spark.executor.memory": "4g", "spark.executor.extraJavaOptions": full_heap(4)}
KILLED_FOR_MEMORY = "killed by YARN for exceeding physical memory limits"


@pytest.fixture(scope="module")
def yarn(tmp_path_factory):
    with Yarn(tmp_path_factory.mktemp("yarn")) as yarn:
        yield yarn


def test_rows_spill_where_holding_them_would_get_the_container_killed(yarn, expected):
    with Driver(yarn, cores=1, conf=FULL_HEAP) as driver:
        fit = driver.fit(LARGE)
        assert fit.model == expected(LARGE)
        assert fit.facts["recoveries"] == "0" and int(fit.facts["spilled"]) > 600 * MIB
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


def test_where_the_collector_moves_arrays_a_refusal_names_what_is_enough(yarn, expected):
    options = "spark.executor.extraJavaOptions"
    parallel = {"spark.executor.memory": "2g", options: full_heap(2, "Parallel")}
    with Driver(yarn, cores=1, conf=parallel) as driver:
        error = driver.fit(WIDE).error
    overhead = re.search(r"Set spark.executor.memoryOverhead to (\d+m)", error)[1]
    assert f"or choose -XX:+UseG1GC in {options}" in error
    for cure in [{"spark.executor.memoryOverhead": overhead}, {options: full_heap(2)}]:
        with Driver(yarn, cores=1, conf=parallel | cure) as driver:
            fit = driver.fit(WIDE)
            assert fit.model == expected(WIDE)
            assert fit.facts["recoveries"] == "0"


def run_large_k(yarn, mode, k, init_mode, conf):
    jar = os.environ["FIRESTEEL_JAR"]
    conf = yarn.conf | conf | {"spark.yarn.appMasterEnv.PYTHONPATH": os.environ["PYTHONPATH"]}
    # With the optimising compiler, Spark and Python alone can overrun a small driver's overhead.
    conf["spark.driver.extraJavaOptions"] = f"{full_heap(1)} -XX:TieredStopAtLevel=1"
    before = yarn.applications
    submitted = subprocess.run(
        yarn.head.command(
            *(Path(os.environ["SPARK_HOME"]) / "bin/spark-submit", "--master", "yarn"),
            *(word for key, value in conf.items() for word in ("--conf", f"{key}={value}")),
            *("--deploy-mode", mode, "--jars", f"{jar},{jar.removesuffix('.jar')}-tests.jar"),
            *("--py-files", jar, Path(__file__).with_name("large_k.py"), str(k), init_mode),
        ),
        env=os.environ | yarn.environment | {"PYSPARK_PYTHON": sys.executable},
        capture_output=True,
        text=True,
        timeout=1800,
        check=False,
    )
    [application] = yarn.applications - before
    output = submitted.stdout + submitted.stderr + yarn.output(application)
    assert submitted.returncode == 0 and KILLED_FOR_MEMORY not in output, output
    found = json.loads(re.search("^Found (.*)", output, re.MULTILINE)[1])
    print(mode, k, found)
    assert found["recoveries"] == []
    return found


@pytest.fixture(scope="module")
def with_ample_memory(yarn):
    conf = USUAL | {"spark.executor.memoryOverhead": "3g"}
    return functools.cache(lambda: run_large_k(yarn, "client", 4096, "k-means||", conf)["results"])


@pytest.mark.parametrize("mode", ["cluster", "client"])
def test_4096_centres_need_no_settings(yarn, with_ample_memory, mode):
    found = run_large_k(yarn, mode, 4096, "k-means||", USUAL)
    assert found["results"] == with_ample_memory()
    assert found["executor"] < (4096 + 409) * MIB
    assert mode == "client" or found["driver"] < (1024 + 384) * MIB


@pytest.mark.parametrize("mode", ["cluster", "client"])
def test_16384_centres_need_only_a_heap_of_16_gibibytes(yarn, mode):
    one = {"spark.executor.instances": 1, "spark.executor.cores": 2}
    ample = one | USUAL | {"spark.executor.memoryOverhead": "8g"}
    conf = one | {"spark.executor.memory": "16g", "spark.executor.extraJavaOptions": full_heap(16)}
    found = run_large_k(yarn, mode, 16_384, "random", conf)
    assert found["results"] == run_large_k(yarn, mode, 16_384, "random", ample)["results"]
    assert found["executor"] < (16_384 + 1638) * MIB
    assert mode == "client" or found["driver"] < (1024 + 384) * MIB


def test_100000_even_cells_need_only_a_heap_of_16_gibibytes(yarn):
    conf = {"spark.executor.instances": 1, "spark.executor.cores": 2, "spark.driver.memory": "2g"}
    conf |= {"spark.executor.memory": "16g", "spark.executor.extraJavaOptions": full_heap(16)}
    found = run_large_k(yarn, "client", 100_000, "balanced", conf)
    assert found["results"][0] > 95_000
    assert found["executor"] < (16_384 + 1638) * MIB


def test_joins_stay_within_a_default_container(yarn):
    def join(spark):
        from firesteel.ml.neighbors import near_duplicates, nearest_join

        rows = tens(spark, 400_000, 384).cache()
        found = near_duplicates(rows, "v", "id", 20, "euclidean")
        pairs = nearest_join(rows.where("id < 40000").alias("l"), rows.alias("r"), "v", "v", 10)
        return (
            found.where("coalesce(duplicate_of, id) = id div 10 * 10").count(),
            pairs.where("l.id div 10 = r.id div 10").count(),
        )

    conf = USUAL | {"spark.executor.instances": 1}
    with Driver(yarn, executors=1, cores=2, conf=conf) as driver:
        [executor] = driver.executors
        assert driver.submit(join).result(900) == (400_000, 400_000)
        assert driver.executors == [executor]
        assert executor.peak_resident_bytes < (4096 + 409) * MIB


def cache(spark):
    """Caches another 1.5 GB. Spark's batches of 4 MiB and a bit each take 6 MiB of G1's heap."""
    spark.conf.set("spark.sql.inMemoryColumnarStorage.compressed", "false")
    text = f"concat(id, repeat('{uuid.uuid4().hex}', 31))"
    return spark.range(0, 1_500_000, 1, 30).selectExpr(text).cache().count()


def sort(spark):
    """Sorts 1.5 GB in one task, which is more than the share that Spark promises its tasks."""
    rows = spark.range(0, 1_500_000, 1, 1).selectExpr("hash(id) key", "repeat(id, 160) text")
    return rows.sortWithinPartitions("key")._jdf.queryExecution().toRdd().count()


def test_sparks_tasks_get_their_memory_beside_a_fit_and_after_it(yarn, expected):
    # The fit waits between two rounds on the driver, so other jobs get the executor's slots.
    problem = replace(LARGE, rows=LARGE.rows // 2)
    conf = USUAL | {"spark.executor.instances": 1}
    with Driver(yarn, executors=1, cores=2, conf=conf) as driver:
        [executor] = driver.resize(1)
        gate = driver.gate_at("^Iteration 1,")
        fit = driver.fit(problem, exchange="driver")
        gate.wait_for()
        [borrowed] = borrowed_mebibytes(driver)
        assert 600 < borrowed <= 1139
        assert driver.submit(cache).result(600) == 1_500_000
        assert driver.submit(sort).result(600) == 1_500_000
        driver.probe("liveBytes")
        gate.open()
        assert fit.model == expected(problem) and int(fit.facts["spilled"]) < 100 * MIB
        eventually(lambda: borrowed_mebibytes(driver) == [0], "the heap to be given back")

        assert driver.submit(sort).result(600) == 1_500_000
        # A cache that fills Spark's memory makes way for the centres, but not for rows.
        assert driver.submit(cache).result(600) == 1_500_000
        assert driver.submit(cache).result(600) == 1_500_000
        assert int(driver.fit(problem).facts["spilled"]) > 400 * MIB
        gate = driver.gate_at("^Iteration 1,")
        fit = driver.fit(WIDE, exchange="driver")
        gate.wait_for()
        # What it has borrowed lies between cached batches, and the sort needs long free stretches.
        # The batches go first, since they alone would leave Spark no such stretch.
        driver.call(lambda spark: spark.catalog.clearCache())
        assert driver.submit(sort).result(600) == 1_500_000
        gate.open()
        assert fit.model == expected(WIDE)
        assert driver.executors == [executor]
        print("peak", executor.peak_resident_bytes >> 20)
        assert executor.peak_resident_bytes < (4096 + 409) * MIB


def test_a_fit_that_fails_or_is_cancelled_gives_the_heap_back(yarn):
    conf = USUAL | {"spark.executor.instances": 1}
    with Driver(yarn, executors=1, cores=2, conf=conf) as driver:

        def assert_all_is_back():
            assert int(*driver.probe("peak").values()) > 150 * MIB
            driver.assert_nothing_held()
            eventually(lambda: borrowed_mebibytes(driver) == [0], "the heap to be given back")

        last = "if(id < 999999, xxhash64(id, {}) / 9.2e18, double('nan'))"
        assert "NaN" in driver.fit(Problem(rows=10**6, columns=32, value=last)).error
        assert_all_is_back()

        gate = driver.gate_at(ROUND)
        fit = driver.fit(WIDE, cancellable=True)
        gate.wait_for()
        driver.cancel(fit)
        fit.future.exception(60)
        gate.open()
        assert "cancel" in fit.error
        assert_all_is_back()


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
