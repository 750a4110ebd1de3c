"""Hundreds of fits, failed and cancelled ones among them, leave nothing behind."""

import collections
import threading
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError
from scenes import native_threads

from harness import Problem
from harness.cluster import file_names
from harness.problems import session_with

GOOD = Problem(rows=400, partitions=2)
BAD = Problem(rows=400, partitions=2, value="if(id = 399, double('nan'), id + {})")
SLOW = Problem(rows=40_000, partitions=2)


def run_fits(count):
    def run(spark):
        train = spark._jvm.firesteel.runtime.Probes.train
        good = GOOD.dataset(spark)._jdf
        by_driver = GOOD.dataset(session_with(spark, (("exchange", "driver"),)))._jdf
        spilling = SLOW.dataset(session_with(spark, (("memory", "1m"),)))._jdf
        cases = [(good, 3, 1)] * 15 + [(by_driver, 3, 0)] + [(BAD.dataset(spark)._jdf, 3, 1)] * 2
        cases += [(spilling, 20_000, 1), (SLOW.dataset(spark)._jdf, 4_000, 10_000)]
        outcomes = collections.Counter()
        spark.sparkContext.setJobGroup("leaks", "leaks")
        for number in range(count):
            dataset, k, iterations = cases[number % len(cases)]
            ended = threading.Event()

            def cancel(ended=ended, delay=0.01 + number % 7 * 0.02):
                while not ended.wait(delay):
                    spark.sparkContext.cancelJobGroup("leaks")

            canceller = threading.Thread(target=cancel if iterations > 1 else None)
            canceller.start()
            try:
                train(dataset, k, iterations)
                outcomes["done"] += 1
            except Py4JJavaError as error:
                was_cancelled = "cancelled" in error.java_exception.getMessage()
                outcomes["cancelled" if was_cancelled else "failed"] += 1
            ended.set()
            canceller.join()
        return outcomes

    return run


def levels(driver):
    driver.assert_nothing_held()
    live = driver.probe("liveBytes")
    executors = driver.executors
    assert not native_threads(executors)
    maps = [Path(f"/proc/{executor.pid}/maps").read_text() for executor in executors]
    return {
        "descriptors": sum(len(executor.descriptors) for executor in executors),
        "threads": sum(len(executor.threads) for executor in executors),
        "driver descriptors": len(driver.jvm.descriptors),
        "driver threads": len(driver.jvm.threads),
        "files": len(file_names(driver.cluster.directory / "local")),
        "shared segments": sum(text.count("/dev/shm") + text.count("SYSV") for text in maps),
        "heap MiB": sum(map(int, live.values())) >> 20,
        "resident MiB": sum(executor.resident_bytes for executor in executors) >> 20,
        "driver heap MiB": driver.call(
            lambda spark: spark._jvm.firesteel.runtime.Probes.liveBytes()
        )
        >> 20,
    }


@pytest.mark.parametrize("fits", [160, pytest.param(500, marks=pytest.mark.soak)])
def test_levels_after_many_fits(driver, fits):
    warming = 60
    driver.call(run_fits(warming))
    before = levels(driver)
    outcomes = driver.submit(run_fits(fits - warming)).result(timeout=600)
    cycles = (fits - warming) // 20
    assert outcomes == {"done": 16 * cycles, "failed": 3 * cycles, "cancelled": cycles}
    after = levels(driver)
    # Spark's pools and caches move a little. Over 500, a leak per cancelled fit would move more.
    slack = {"descriptors": 8, "threads": 12, "files": 0, "shared segments": 0}
    slack |= {"heap MiB": 16, "resident MiB": 100, "driver heap MiB": 32}
    slack |= {"driver descriptors": 12, "driver threads": 16}
    grown = {name: after[name] - before[name] for name in slack}
    assert all(grown[name] <= slack[name] for name in slack), (before, after)
