"""Hundreds of fits, failed and cancelled ones among them, leave nothing behind.

Spark's pools and caches grow now and then, so totals would need a slack that hides a leak. But a
leak grows in every window of fits, since each window has every kind of fit. So threads and
descriptors are counted by kind, and none may grow in all windows.
"""

import collections
import functools
import itertools
import re
import threading
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError
from scenes import gate_at_iteration, native_threads

from harness import Problem
from harness.cluster import file_names
from harness.problems import PROBES, session_with

GOOD = Problem(rows=400, partitions=2)
BAD = Problem(rows=400, partitions=2, value="if(id = 399, double('nan'), id + {})")
SLOW = Problem(rows=40_000, partitions=2)

# This many fits hold one of each kind.
CYCLE = 20
WINDOWS = 5
IDENTIFIER = re.compile("[-0-9a-f]*[0-9][-0-9a-f]*")
# Spark keeps a record of each job, and the JVM goes on compiling.
BYTES_PER_FIT = {"driver heap": 1 << 18, "executor heap": 1 << 15, "executor resident": 1 << 19}


def probes(spark):
    return functools.reduce(getattr, PROBES.split("."), spark._jvm)


def run_fits(count):
    def run(spark):
        train = probes(spark).train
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


def kinds(what, names):
    """Counts things by their names, ignoring any numbers and identifiers within those."""
    return collections.Counter(f"{what} {IDENTIFIER.sub('', name)}" for name in names)


def levels(driver):
    driver.assert_nothing_held()
    executors = driver.executors
    assert not native_threads(executors)
    found = collections.Counter()
    found["executor heap"] = sum(map(int, driver.probe("liveBytes").values()))
    found["driver heap"] = driver.call(lambda spark: probes(spark).liveBytes())
    found["executor resident"] = sum(executor.resident_bytes for executor in executors)
    found["files"] = len(file_names(driver.cluster.directory / "local"))
    for role, jvm in [("driver", driver.jvm), *(("executor", one) for one in executors)]:
        found += kinds(f"{role} thread", jvm.threads)
        found += kinds(f"{role} descriptor", jvm.descriptors.values())
        maps = Path(f"/proc/{jvm.pid}/maps").read_text()
        found["shared segments"] += maps.count("/dev/shm") + maps.count("SYSV")
    return found


def leak_on_purpose(spark):
    """Leaks one thread and one descriptor, to show that the test would notice."""
    java = spark._jvm.java
    kept = vars(spark).setdefault("leaked", [])
    kept.append((java.util.Timer("control", True), java.io.FileInputStream("/dev/zero")))


def end_the_control(spark):
    for timer, stream in vars(spark).pop("leaked"):
        timer.cancel()
        stream.close()


@pytest.mark.parametrize("cycles", [1, pytest.param(4, marks=pytest.mark.soak)])
def test_nothing_grows_in_every_window_of_fits(driver, cycles):
    # Only the fits that are to be cancelled reach this iteration.
    gate_at_iteration(driver, 2, "auto")
    driver.call(run_fits(3 * CYCLE))
    history = [levels(driver)]
    for _ in range(WINDOWS):
        outcomes = driver.call(run_fits(cycles * CYCLE))
        assert outcomes == {"done": 16 * cycles, "failed": 3 * cycles, "cancelled": cycles}
        driver.call(leak_on_purpose)
        history.append(levels(driver))
    driver.call(end_the_control)

    steps = {
        name: [after[name] - before[name] for before, after in itertools.pairwise(history)]
        for name in history[-1]
    }
    print({name: growth for name, growth in steps.items() if any(growth)})
    leaks = {
        name
        for name, growth in steps.items()
        if min(growth) > BYTES_PER_FIT.get(name, 0) * cycles * CYCLE
    }
    assert leaks == {"driver thread control", "driver descriptor /dev/zero"}
    assert sum(steps["files"]) <= 0 and sum(steps["shared segments"]) <= 0
