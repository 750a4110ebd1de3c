"""Holds the problems and situations that several cluster tests use."""

import itertools
import re
import struct
import time

import numpy as np

from harness import Problem, eventually

SMALL = Problem()
TEXT = Problem(rows=4_000, columns=12, as_text=True)
# A test causes a fault in this fit while it waits at a gate, long before its end.
ITERATING = Problem(columns=8, k=20, iterations=30)
# These have a million rounds, and never run to their end.
ENDLESS = Problem(rows=300_000, columns=16, k=20_000, seeding_steps=1_000_000)
ENDLESS_SHORT_ROUNDS = Problem(rows=100_000, k=2, seeding_steps=1_000_000)

BUDGET = 32 << 20
MARK = 0.123456789
# These rows take five times the memory budget of each of two executors.
FIVE_BUDGETS = Problem(
    rows=2 * 5 * BUDGET // (32 * 8),
    columns=32,
    iterations=2,
    value=f"if({{0}} = 0, {MARK}d, xxhash64(id, {{0}}) / 9.2e18)",
)

# Each rank logs this line before each round, followed by the phase and the iteration. Before the
# first round, a rank that waits at a gate could keep its partner from connecting.
ROUND = r"begins round [1-9]\d*: "


def full_heap(gibibytes, collector="G1"):
    """Options for a JVM whose heap is all resident, as it is once it has been full."""
    return f"-Xms{gibibytes}g -XX:+AlwaysPreTouch -XX:+Use{collector}GC"


def borrowed_mebibytes(driver):
    """How much of Spark's storage memory Firesteel has on each executor. It needs free slots."""
    return [int(size) >> 20 for size in driver.probe("borrowed").values()]


def assert_as_stock(driver, problem, model, prepare=lambda dataset: dataset):
    stock = driver.call(lambda spark: problem.solve(prepare(problem.dataset(spark)), stock=True))
    assert (model["iterations"], model["sizes"]) == (stock["iterations"], stock["sizes"])
    np.testing.assert_allclose(model["cost"], stock["cost"], rtol=1e-9)
    centres = [np.frombuffer(found["centres"]) for found in (model, stock)]
    np.testing.assert_allclose(*centres, rtol=1e-9, atol=1e-12)


def fit_whose_executor_is_busy(driver, problem, executor, new_gate, **settings):
    """Another job takes all of `executor`'s slots just after the rows have loaded.

    Returns the fit, and the gate that the other job waits at.
    """
    loading, other_job = new_gate(), new_gate()
    fit = driver.fit(problem, loading, **settings)
    loading.wait_for(problem.partitions)
    driver.occupy(other_job, driver.cores)
    loading.open(executor)
    other_job.wait_for(driver.cores)
    loading.open()
    return fit, other_job


def gate_at_iteration(driver, number, exchange):
    if exchange == "driver":
        return driver.gate_at(f"^Iteration {number},")
    return driver.gate_at(f"{ROUND}iterating, iteration {number}$")


def fit_held_while_iterating(driver, problem, exchange="auto", **settings):
    """Returns the fit, and the gate that it waits at, once the driver has kept an iteration."""
    gate = gate_at_iteration(driver, 2, exchange)
    fit = driver.fit(problem, exchange=exchange, checkpointInterval="1ms", **settings)
    for number in itertools.count(3):
        gate.wait_for()
        # Ranks space their checkpoints by how long the last one took.
        time.sleep(0.01 * 1.5**number)
        if exchange == "driver" or re.search("Keeping iteration [1-9]", fit.log):
            return fit, gate
        earlier, gate = gate, gate_at_iteration(driver, number, exchange)
        earlier.open()


def ports_during_a_fit(driver, problem, **settings):
    """Returns the fit, and where its two ranks listen once they have met."""
    executors = driver.executors
    eventually(lambda: not running_tasks(driver), "the last fit's ranks to leave")
    sparks = {place for one in executors for place in one.listening_sockets}
    gate = driver.gate_at(ROUND)
    fit = driver.fit(problem, **settings)
    gate.wait_for(2)
    ports = sorted({place for one in executors for place in one.listening_sockets} - sparks)
    gate.open()
    return fit, ports


def kill_and_go_on(driver, victim, gate):
    victim.kill()
    driver.wait_for_loss_of(victim)
    gate.open()


def running_tasks(driver):
    return driver.call(lambda spark: spark._jsc.sc().taskScheduler().rootPool().runningTasks())


def native_threads(executors):
    return [name for one in executors for name in one.threads if name.startswith("firesteel-")]


def fit_that_spills(driver, problem):
    """Returns the fit, and whether `MARK` can be read in its spill files."""
    gate = driver.gate_at(ROUND)
    fit = driver.fit(problem, memory=BUDGET)
    gate.wait_for()
    starts = []
    for path in (path for executor in driver.executors for path in executor.spill_files):
        with path.open("rb") as file:
            starts.append(file.read(1 << 20))
    gate.open()
    assert max(map(len, starts)) == 1 << 20
    return fit, any(struct.pack("=d", MARK) in start for start in starts)


def tens(spark, rows, columns):
    """Each row lies near the others of its ten, and far from all the rest."""
    value = "float(pmod(hash(id div 10, at), 1000) + if(at = 1, id % 10, 0))"
    vector = f"transform(sequence(1, {columns}), at -> {value}) v"
    return spark.range(0, rows, 1, 4).selectExpr("id", vector)
