"""Fits under seeded random faults must not crash, hang, or change a bit.

SOAK_SEED and SOAK_FITS choose another run.
"""

import collections
import contextlib
import os
import random
import time
from concurrent.futures import wait

import pytest

from harness import (
    Cluster,
    Components,
    Driver,
    Evaluation,
    Mixture,
    Network,
    Problem,
    Tree,
    needs_root,
)

SEED = int(os.environ.get("SOAK_SEED", "1"))
FITS = int(os.environ.get("SOAK_FITS", "200"))
TIMEOUT = 3
PROBLEMS = [
    Problem(rows=80_000, columns=12, k=60, iterations=20),
    Problem(rows=20_000, columns=80, k=120, iterations=12, partitions=7),
    Problem(rows=20_000, columns=12, k=40, iterations=10, partitions=5, as_text=True),
    Problem(rows=400_000, columns=16, k=10, iterations=4, partitions=6),
    Tree(rows=200_000, columns=12, k=20, iterations=20, partitions=5),
    Mixture(rows=100_000, columns=8, k=10, iterations=20, partitions=5),
    Components(rows=400_000, columns=12, partitions=6),
    Components(rows=60_000, columns=40, partitions=5, as_text=True),
    Evaluation(rows=200_000, columns=40, k=3_000, partitions=5),
]
# Each phase has other names in the logs of the clusterings, PCA and the evaluator. The driver
# exchange has no meeting, so a fault then strikes in the next phase.
PHASES = {
    "loading": "loading",
    "meeting": "meeting|seeding|measuring|scoring",
    "seeding": "seeding|measuring|scoring",
    "iterating": "iterating|multiplying|scoring",
}


class Faults:
    """Each method strikes once, and returns when the cluster is left alone again."""

    def __init__(self, driver, network, chance, new_gate):
        self.driver, self.network, self.chance, self.new_gate = driver, network, chance, new_gate
        self.spared = set()

    def executors(self):
        """Returns three executors, and checks that none has died without a fault."""
        executors = self.driver.resize(3)
        assert self.spared <= set(executors), "an executor died unasked"
        self.spared = set(executors)
        return executors

    def begin(self, fit, victim):
        self.fit, self.victim = fit, victim

    def kill(self):
        self.spared.discard(self.victim)
        self.victim.kill()

    def freeze_briefly(self):
        self._briefly(self.victim.frozen())

    def freeze_for_good(self):
        self._until_noticed(self.victim.frozen())

    def cut_host_briefly(self):
        self._briefly(self.network.cut(self.victim.host))

    def cut_host_for_good(self):
        self._until_noticed(self.network.cut(self.victim.host))

    def cut_ucx_briefly(self):
        self._briefly(self.network.cut_ucx(self.victim.host))

    def cut_ucx_for_long(self):
        with self.network.cut_ucx(self.victim.host):
            wait([self.fit.future], timeout=TIMEOUT + 1)

    def cancel(self):
        self.driver.cancel(self.fit)

    def kill_a_task(self):
        pick = self.chance.randrange(100)

        def kill(spark):
            context = spark._jsc.sc()
            running = context.taskScheduler().taskIdToExecutorId().keys().mkString(" ").split()
            if running:
                context.killTaskAttempt(int(running[pick % len(running)]), pick % 2 == 0, "soak")

        self.driver.call(kill)

    def evict_cached_blocks(self):
        def evict(spark):
            for rdd in spark._jsc.getPersistentRDDs().values():
                rdd.unpersist(False)

        self.driver.call(evict)

    def take_slots(self):
        gate = self.new_gate()
        other_job = self.driver.occupy(gate, self.chance.randint(1, 4))
        wait([self.fit.future], timeout=self.chance.uniform(0.5, 2.5))
        gate.open()
        other_job.result()

    def _briefly(self, fault):
        with fault:
            time.sleep(self.chance.uniform(0.05, 1))

    def _until_noticed(self, fault):
        with fault:
            wait([self.fit.future], timeout=3 * TIMEOUT)
            self.kill()


# Starting an executor costs as much as five fits, so the faults that end one are rarer.
WEIGHTS = {
    Faults.kill: 10,
    Faults.freeze_for_good: 2,
    Faults.cut_host_for_good: 2,
    Faults.freeze_briefly: 12,
    Faults.cut_host_briefly: 10,
    Faults.cut_ucx_briefly: 10,
    Faults.cut_ucx_for_long: 6,
    Faults.cancel: 14,
    Faults.kill_a_task: 16,
    Faults.evict_cached_blocks: 6,
    Faults.take_slots: 12,
}


@pytest.mark.soak
@needs_root
def test_soak(tmp_path, new_gate):
    chance = random.Random(SEED)
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(Network(hosts=3))
        cluster = stack.enter_context(Cluster(tmp_path, 2, network.hosts, network.hub))
        driver = stack.enter_context(Driver(cluster, 3, conf={"spark.locality.wait": "500ms"}))
        faults = Faults(driver, network, chance, new_gate)
        driver.resize(3)
        models = {problem: driver.fit(problem).model for problem in PROBLEMS}
        tally = collections.Counter()
        for number in range(10 * FITS):
            # On a fast machine, more fits end before their fault comes.
            if tally["struck while running"] == FITS:
                break
            executors = faults.executors()
            problem = chance.choice(PROBLEMS)
            (fault,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            phase = chance.choice(["loading", "meeting", "seeding", "iterating", "iterating"])
            exchange = chance.choice(["auto", "auto", "tls", "ucx", "driver"])
            memory = chance.choice(["auto", "auto", "20m"])
            print(
                number, fault.__name__, phase, exchange, memory, PROBLEMS.index(problem), flush=True
            )
            fit = driver.fit(
                problem,
                cancellable=fault is Faults.cancel or chance.random() < 0.3,
                exchange=exchange,
                memory=memory,
                timeout=f"{TIMEOUT}s",
                ucx_connectTimeout="2s",
                slotWait="500ms",
                checkpointInterval="20ms",
                maxRetries=8,
            )
            faults.begin(fit, chance.choice(executors))
            fit.wait_for(f"Now ({PHASES[phase]})")
            time.sleep(chance.uniform(0, 0.02))
            tally["struck while running"] += not fit.future.done()
            fault(faults)
            tally[fault.__name__] += 1
            if fault is Faults.cancel and fit.future.exception(120):
                assert "cancelled" in fit.error
                tally["cancelled"] += 1
            else:
                assert fit.model == models[problem]
                tally["recoveries"] += int(fit.facts["recoveries"])
        print(dict(tally))
        assert tally["struck while running"] == FITS
        faults.executors()
        driver.assert_nothing_held()
        cluster.assert_no_jvm_complained()


@pytest.mark.soak
def test_every_fit_ends_when_its_context_stops(cluster):
    chance = random.Random(SEED)
    endless = Problem(rows=2_000, k=200, seeding_steps=10_000_000)
    for number in range(FITS // 10):
        with Driver(cluster) as driver:
            driver.resize(2)
            exchanges = ["driver"] * 3 if number % 4 else ["driver", "auto", "auto"]
            fits = [
                driver.fit(endless, cancellable=chance.random() < 0.3, exchange=way, slotWait="1s")
                for way in exchanges
            ]
            fits[0].wait_for("Now seeding")
            time.sleep(chance.uniform(1, 2))
            driver.call(lambda spark: spark._jsc.sc().stop())
            for fit in fits:
                assert "SparkContext was shut down" in str(fit.future.exception(timeout=20))
