"""Tests a cluster that encrypts, limits results, needs Kryo classes, speculates and resizes."""

import socket
import time
from pathlib import Path

import pytest
from pyspark.sql import DataFrame
from scenes import (
    BUDGET,
    ENDLESS_SHORT_ROUNDS,
    FIVE_BUDGETS,
    ITERATING,
    ROUND,
    SMALL,
    fit_held_while_iterating,
    fit_that_spills,
    fit_whose_executor_is_busy,
    ports_during_a_fit,
)

from harness import LOOPBACK, Cluster, Driver, Host, Problem, eventually

ENCRYPTED = {
    "spark.authenticate": "true",
    "spark.authenticate.secret": "only-for-this-test",
    "spark.network.crypto.enabled": "true",
}


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory):
    # Spark speculates only on another host.
    hosts = [LOOPBACK, Host("127.0.0.2")]
    directory = tmp_path_factory.mktemp("strict")
    with Cluster(directory, cores=2, hosts=hosts, conf=ENCRYPTED) as cluster:
        yield cluster
        cluster.assert_no_jvm_complained()


@pytest.fixture(scope="module")
def driver(two_hosts):
    conf = {
        "spark.io.encryption.enabled": "true",
        "spark.driver.maxResultSize": "1m",
        "spark.rpc.message.maxSize": 1,
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryo.registrationRequired": "true",
        "spark.speculation": "true",
        "spark.speculation.quantile": 0.5,
        "spark.speculation.multiplier": 1.5,
        "spark.speculation.efficiency.enabled": "false",
        "spark.speculation.task.duration.threshold": "200ms",
        "spark.scheduler.mode": "FAIR",
        "spark.locality.wait": "300ms",
        "spark.firesteel.memory": BUDGET,
    }
    with Driver(two_hosts, executors=2, cores=1, conf=conf) as driver:
        driver.resize(2)
        # A cold executor would lose its first partitions to speculative copies.
        for _ in range(2):
            assert driver.fit(SMALL).model
        yield driver
        driver.assert_nothing_held()


def test_an_encrypted_network_gets_ucx_only_by_name(driver, expected):
    for exchange, used in [("auto", "tls"), ("ucx", "ucx")]:
        fit = driver.fit(SMALL, exchange=exchange, ucx_transports="posix")
        assert (fit.model, fit.facts["exchange"]) == (expected(SMALL), used)


def test_ucx_does_not_listen_on_another_address_than_sparks(driver):
    error = driver.fit(SMALL, exchange="ucx").error
    assert "only on the first address of lo, which is not Spark's address 127.0.0.2" in error


def test_an_authenticated_cluster_listens_only_until_the_ranks_have_met(
    two_hosts, expected, new_gate
):
    conf = {"spark.network.crypto.enabled": "false"}
    problem = Problem(partitions=2)
    model = expected(problem)
    with Driver(two_hosts, executors=2, cores=1, conf=conf) as driver:
        first, last = executors = driver.resize(2)
        sparks = first.listening_sockets

        # One rank listens while the other waits for its slot.
        fit, other_job = fit_whose_executor_is_busy(driver, problem, last, new_gate)
        (place,) = eventually(lambda: first.listening_sockets - sparks, "a rank to listen")
        assert place[0] == first.host.address
        with socket.create_connection(place, 60) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
            other_job.open()
            assert fit.model == model
        assert (fit.facts["exchange"], fit.facts["recoveries"]) == ("tls", "0")

        fit, ports = ports_during_a_fit(driver, problem)
        assert (fit.model, ports) == (model, [])
        assert not any("/ucx/" in Path(f"/proc/{one.pid}/maps").read_text() for one in executors)


def test_spilled_rows_are_encrypted_and_memory_stays_within_the_budget(driver, expected):
    model = expected(FIVE_BUDGETS)
    fit, is_readable = fit_that_spills(driver, FIVE_BUDGETS)
    assert not is_readable
    assert fit.model == model
    assert all(BUDGET / 2 < int(peak) <= BUDGET for peak in driver.probe("peak").values())


@pytest.mark.parametrize("exchange", ["tls", "driver"])
def test_plans_and_answers_beyond_sparks_limits_on_messages(driver, expected, exchange):
    problem = Problem(rows=2_000, columns=200, k=1_000, iterations=1, seeding_steps=1)
    model = expected(problem)
    assert len(model["centres"]) > 1 << 20
    assert driver.fit(problem, exchange=exchange, memory="1g").model == model


def test_a_speculative_load_counts_its_rows_once(driver, expected, new_gate):
    gate = new_gate()
    gate.open(driver.executors[0])
    assert driver.fit(SMALL, gate).model == expected(SMALL)
    partitions = [partition for _, partition in gate.arrivals]
    assert len(partitions) > len(set(partitions))


def test_a_speculative_copy_of_a_rank_does_not_end_it(driver, expected):
    problem = Problem(partitions=1)
    model, gate = expected(problem), driver.gate_at(ROUND)
    fit = driver.fit(problem)

    def attempts_of_the_rank(spark):
        spark._jsc.sc().listenerBus().waitUntilEmpty()
        tracker = spark.sparkContext.statusTracker()
        (stage,) = tracker.getJobInfo(max(tracker.getJobIdsForGroup())).stageIds
        return spark._jsc.sc().statusStore().taskList(stage, 0, 10).size()

    gate.wait_for()
    eventually(lambda: driver.call(attempts_of_the_rank) == 2, "a speculative copy")
    time.sleep(0.5)
    gate.open()
    assert (fit.model, fit.facts["recoveries"]) == (model, "0")
    assert driver.call(attempts_of_the_rank) == 2


def test_ranks_that_have_the_only_slots_stop_at_a_checkpoint_for_another_pool(
    driver, new_gate, promised
):
    gate = new_gate()
    gate.open()
    fit = driver.fit(ENDLESS_SHORT_ROUNDS, cancellable=True, checkpointInterval="1h", memory="1g")
    fit.wait_for("Now seeding")
    other_job = driver.occupy(gate, 1, pool="other")
    gate.wait_for(within=promised(5))
    other_job.result()
    eventually(lambda: fit.log.count("Now seeding") == 2, "the fit to go on")
    driver.cancel(fit)
    assert "cancelled" in fit.error
    assert "Keeping iteration" in fit.log and "Recovering" not in fit.log


def test_they_give_up_a_round_that_takes_too_long_and_keep_their_bits(
    driver, expected, new_gate, promised
):
    model, gate = expected(ITERATING), new_gate()
    gate.open()
    fit, ranks = fit_held_while_iterating(driver, ITERATING, maxRetries=0)
    # One rank goes on into a round that the other does not join.
    ranks.open(driver.executors[0])
    other_job = driver.occupy(gate, 1, pool="other")
    gate.wait_for(within=promised(5))
    ranks.open()
    other_job.result()
    assert (fit.model, fit.facts["exchange"], fit.facts["recoveries"]) == (model, "tls", "0")


@pytest.mark.soak
def test_dynamic_allocation_keeps_executors_with_rows_and_takes_them_afterwards(
    two_hosts, expected, new_gate
):
    conf = {
        "spark.dynamicAllocation.enabled": "true",
        "spark.dynamicAllocation.executorIdleTimeout": "1s",
        "spark.dynamicAllocation.schedulerBacklogTimeout": "1s",
    }
    problem, gate = Problem(partitions=2), new_gate()
    model = expected(problem)
    with Driver(two_hosts, executors=2, cores=1, conf=conf) as driver:
        assert not driver.executors
        fit = driver.fit(problem, gate, exchange="tls")
        gate.wait_for(2)
        with_rows = driver.executors
        gate.open(with_rows[0])
        time.sleep(4)
        assert driver.executors == with_rows
        gate.open()
        assert fit.model == model
        assert (fit.facts["ranks"], fit.facts["recoveries"]) == ("2", "0")
        eventually(lambda: not driver.executors, "idle executors to be taken away")

        def with_profile(rows):
            probes = rows.sparkSession._jvm.firesteel.runtime.Probes
            return DataFrame(probes.withResourceProfile(rows._jdf), rows.sparkSession)

        # Executors that were started for the input's profile take no task of the default one.
        computed = new_gate()
        computed.open()
        assert driver.fit(problem, computed, with_profile).model == model
        assert sorted(partition for _, partition in computed.arrivals) == [0, 1]
