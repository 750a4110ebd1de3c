"""Tests fits among Spark's other work: odd lineages, busy slots, retries and cancellation."""

import dataclasses
import re
import socket
import time

import pytest
from scenes import (
    ENDLESS,
    ROUND,
    SMALL,
    TEXT,
    assert_as_stock,
    fit_whose_executor_is_busy,
    native_threads,
    running_tasks,
)

from harness import Driver, Mixture, Problem, eventually
from harness.problems import PROBES, bits


def stages_of_each_job(driver):
    def count(spark):
        spark._jsc.sc().listenerBus().waitUntilEmpty()
        tracker = spark.sparkContext.statusTracker()
        return {job: len(tracker.getJobInfo(job).stageIds) for job in tracker.getJobIdsForGroup()}

    return driver.call(count)


def states_of_jobs(driver):
    def read(spark):
        spark._jsc.sc().listenerBus().waitUntilEmpty()
        tracker = spark.sparkContext.statusTracker()
        return {job: tracker.getJobInfo(job).status for job in tracker.getJobIdsForGroup()}

    return driver.call(read)


def test_union_coalesce_and_more_partitions_than_slots_take_two_jobs_and_no_shuffle(driver):
    def prepare(rows):
        return rows.coalesce(5).union(rows.where("id % 3 = 0"))

    problem = Problem(rows=3_000, partitions=9, iterations=2)
    before = stages_of_each_job(driver)
    fit = driver.fit(problem, prepare=prepare)
    assert fit.facts["exchange"] == "ucx"
    assert [n for job, n in stages_of_each_job(driver).items() if job not in before] == [1, 1]
    assert_as_stock(driver, problem, fit.model, prepare)


@pytest.mark.parametrize("exchange", ["ucx", "driver"])
def test_empty_partitions_and_an_executor_without_rows(driver, exchange):
    problem = Problem(rows=400, partitions=4, k=3)
    model = driver.fit(
        problem, prepare=lambda rows: rows.where("id < 100"), exchange=exchange
    ).model
    assert model == driver.fit(dataclasses.replace(problem, rows=100, partitions=1)).model
    assert sum(model["sizes"]) == 100


def test_a_task_that_fails_halfway_counts_its_rows_once(driver, expected):
    # By then, the task has handed a full batch to the library.
    problem = Problem(rows=600_000, partitions=2, columns=2, iterations=1)
    fails = f"id != 290000 or java_method('{PROBES}', 'failFirstAttempt') is not null"
    model = expected(problem)
    fit = driver.fit(problem, prepare=lambda rows: rows.where(fails))
    assert fit.model == model
    assert "the first attempt fails" in fit.log


def test_each_partition_is_computed_once(driver, new_gate):
    for exchange in ["ucx", "driver"]:
        gate = new_gate()
        gate.open()
        assert driver.fit(SMALL, gate, exchange=exchange).facts["ranks"] == "2"
        assert sorted(partition for _, partition in gate.arrivals) == [0, 1, 2, 3]


@pytest.mark.soak
def test_a_fit_does_not_avoid_executors_that_the_last_one_is_leaving(cluster):
    conf = {"spark.plugins": "firesteel.runtime.SlowToLeave"}
    with Driver(cluster, executors=2, cores=1, conf=conf) as driver:
        driver.resize(2)
        ranks = [driver.fit(Problem(partitions=2)).facts["ranks"] for _ in range(3)]
        assert ranks == ["2"] * 3


def test_a_fit_goes_on_while_another_job_holds_all_slots_of_an_executor(driver, expected, new_gate):
    model = expected(SMALL)
    busy = driver.executors[0]
    fit, other_job = fit_whose_executor_is_busy(driver, SMALL, busy, new_gate, slotWait="300ms")
    assert fit.model == model
    assert fit.facts["exchange"].startswith("driver")
    assert fit.facts["recoveries"] == "0"
    assert f"no task slot was free on executor {busy.id}" in fit.log
    other_job.open()


def test_ucx_by_name_fails_when_the_slots_never_come(driver, new_gate):
    busy = driver.executors[0]
    settings = {"exchange": "ucx", "slotWait": "300ms", "timeout": "2s"}
    fit, other_job = fit_whose_executor_is_busy(driver, SMALL, busy, new_gate, **settings)
    assert f"no task slot was free on executor {busy.id}" in fit.error
    other_job.open()


def test_what_cannot_start_gives_way_to_the_next_exchange_unless_named(driver, expected):
    model = expected(SMALL)
    nowhere = {"ucx_transports": "tcp", "ucx_devices": "absent0"}
    before = states_of_jobs(driver)
    fit = driver.fit(SMALL, **nowhere)
    assert (fit.model, fit.facts["exchange"]) == (model, "tls")
    assert fit.log.count("WARN firesteel") == 1
    assert "FAILED" not in {it for job, it in states_of_jobs(driver).items() if job not in before}
    assert "absent0" in driver.fit(SMALL, **nowhere, exchange="ucx").error

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        fit = driver.fit(SMALL, **nowhere, tls_ports=port)
        assert (fit.model, fit.facts["exchange"]) == (model, "driver")
        error = driver.fit(SMALL, tls_ports=port, exchange="tls").error
        assert re.search(f"cannot listen on ports {port}-{port} .*exchange is tls", error)


def test_a_job_of_another_pool_gets_spare_slots_in_mid_round_and_gives_them_back(
    driver, new_gate, promised
):
    executors, gate = driver.executors, new_gate()
    fit = driver.fit(ENDLESS, cancellable=True)
    eventually(lambda: len(native_threads(executors)) == 4, "native work")
    other_job = driver.occupy(gate, 2, pool="other")
    gate.wait_for(2, within=promised(5))
    gate.open()
    other_job.result()
    eventually(lambda: running_tasks(driver) == 4, "the fit to have every slot again")
    driver.cancel(fit)
    assert "cancelled" in fit.error
    assert fit.log.count("Now meeting") == 1


def test_a_job_starts_though_its_pool_holds_all_spare_slots_for_long(driver, new_gate, promised):
    executors, long, short = driver.executors, new_gate(), new_gate()
    fit = driver.fit(ENDLESS, cancellable=True)
    eventually(lambda: len(native_threads(executors)) == 4, "native work")
    # If pools run equally many tasks, Spark prefers the first by name.
    jobs = [driver.occupy(long, 2, pool="ahead")]
    long.wait_for(2)
    jobs.append(driver.occupy(short, 1, pool="ahead"))
    short.wait_for(within=promised(5))
    driver.cancel(fit)
    for gate, job in zip([long, short], jobs, strict=True):
        gate.open()
        job.result()
    assert "cancelled" in fit.error


def test_a_fit_that_shares_its_slots_runs_fewer_threads_to_the_same_bits(
    driver, expected, new_gate
):
    model, gate = expected(SMALL), new_gate()
    before, ranks = states_of_jobs(driver), driver.gate_at(ROUND)
    fit = driver.fit(SMALL)
    ranks.wait_for(2)
    other_job = driver.occupy(gate, 4, pool="other")
    gate.wait_for(2)
    ranks.open()
    assert (fit.model, fit.facts["recoveries"]) == (model, "0")
    assert (fit.facts["exchange"], fit.facts["threads"]) == ("ucx", "2")
    gate.open()
    other_job.result()
    eventually(lambda: "RUNNING" not in states_of_jobs(driver).values(), "every job to end")
    assert {state for job, state in states_of_jobs(driver).items() if job not in before} == {
        "SUCCEEDED"
    }


def test_concurrent_fits(driver, expected):
    cases = [
        (problem, way) for problem in [SMALL, TEXT] for way in ["ucx", "auto", "tls", "driver"]
    ]
    models = [expected(problem) for problem, _ in cases]
    fits = [driver.fit(problem, exchange=way, slotWait="200ms") for problem, way in cases]
    assert [fit.model for fit in fits] == models


@pytest.mark.parametrize(("exchange", "method"), [("ucx", "Group"), ("driver", "sWithTag")])
def test_cancelling_stops_native_work_within_two_seconds(driver, promised, exchange, method):
    executors = driver.executors
    fit = driver.fit(ENDLESS, cancellable=True, exchange=exchange)
    fit.wait_for("Now seeding")
    eventually(lambda: len(native_threads(executors)) == 4, "native work")
    group = fit.group
    driver.call(lambda spark: getattr(spark.sparkContext, f"cancelJob{method}")(group))
    eventually(lambda: not native_threads(executors), "native work to stop", within=promised(2))
    assert "cancelled" in fit.error
    assert "Recovering" not in fit.log


def test_cancelling_while_only_the_driver_works(driver):
    gate = driver.gate_at("The driver advances the plan")
    fit = driver.fit(SMALL, exchange="driver")
    gate.wait_for()
    # Without a group or a tag, only such a long step has a job that Spark can cancel.
    fit.wait_for("Working on the driver")
    driver.call(lambda spark: spark.sparkContext.cancelAllJobs())
    assert "cancelled" in fit.error
    gate.open()


def test_cancelling_stops_the_drivers_native_work_within_two_seconds(driver, promised):
    # Choosing among the candidates is the driver's one long step. If that ends before the
    # cancellation comes, the fit is still held at its first iteration.
    problem = Problem(rows=100_000, columns=16, k=30_000, seeding_steps=1)
    gate = driver.gate_at("^Now iterating")
    fit = driver.fit(problem, cancellable=True, exchange="driver")

    def is_in_a_long_step():
        log = fit.log
        time.sleep(0.3)
        return fit.log == log and log.endswith("Working on the driver\n")

    eventually(lambda: gate.arrivals or is_in_a_long_step(), "the driver to work")
    driver.cancel(fit)
    eventually(
        lambda: "firesteel-0" not in driver.jvm.threads, "native work to stop", within=promised(2)
    )
    gate.open()
    assert "cancelled" in fit.error


def test_a_cancellation_is_seen_whenever_it_comes(driver):
    # Most of this fit's time passes between jobs, or in their first and last moments.
    problem = Problem(rows=2_000, k=200, iterations=10_000, seeding_steps=10_000)
    for delay in range(12):
        fit = driver.fit(problem, cancellable=True, exchange="driver")
        fit.wait_for("Now loading" if delay < 4 else "Now seeding")
        time.sleep(delay * 0.007)
        driver.cancel(fit)
        assert "cancelled" in str(fit.future.exception(timeout=20))


def test_a_listeners_job_finishes_though_the_ranks_lose_an_executor(driver, expected, new_gate):
    class Counting(Problem):
        def solve(self, dataset):
            from firesteel.ml.clustering import KMeans

            def count(step):
                if (step.phase, step.iteration) == ("iterating", 0):
                    dataset.sparkSession.range(0, 4, 1, 4).where(gate.condition).collect()

            estimator = KMeans(k=self.k, maxIter=self.iterations, tol=0.0, seed=1)
            return bits(estimator.setProgressListener(count).fit(dataset))

    model, victim, gate = expected(SMALL), driver.executors[1], new_gate()
    ranks = driver.gate_at(f"{ROUND}iterating")
    fit = driver.fit(Counting(**vars(SMALL)))
    fit.wait_for("Now iterating")
    victim.kill()
    ranks.open()
    gate.wait_for(4)
    gate.open()
    assert fit.model == model


def test_cancelling_the_job_that_draws_a_mixtures_start_does_not_leave_the_fit_to_mllib(
    driver, new_gate
):
    loading, other_job = new_gate(), new_gate()
    fit = driver.fit(Mixture(rows=400, k=2), loading, strict="false")
    loading.wait_for(4)
    before = states_of_jobs(driver)
    done = driver.occupy(other_job, 4)
    (other,) = eventually(lambda: states_of_jobs(driver).keys() - before, "the other job to queue")
    loading.open()
    drawing = eventually(lambda: max(states_of_jobs(driver)) - other, "the draw to queue") + other
    driver.call(lambda spark: spark._jsc.sc().cancelJob(drawing))
    other_job.open()
    done.result()
    assert "cancelled" in fit.error


def test_cancelling_a_load(driver, new_gate):
    gate = new_gate()
    fit = driver.fit(SMALL, gate, cancellable=True)
    gate.open(driver.executors[0])
    gate.wait_for(SMALL.partitions)
    driver.cancel(fit)
    assert "cancelled" in fit.error


def test_a_bad_row_ends_the_fit_while_other_partitions_still_load(driver, new_gate):
    gate = new_gate()
    problem = Problem(value="if(id % 5000 = 7, double('nan'), id + {})")
    fit = driver.fit(problem, gate)
    gate.wait_for(problem.partitions)
    gate.open(driver.executors[0])
    assert "Vector values MUST NOT be NaN or Infinity" in fit.error
    assert "row 7)" in fit.error
    assert len(gate.arrivals) == problem.partitions


def test_native_log_lines_reach_the_executors_log(driver):
    line = "is connected over"
    assert driver.fit(SMALL).facts["ranks"] == "2"
    assert not any(line in executor.log for executor in driver.executors)
    assert driver.fit(SMALL, logLevel="info").facts["ranks"] == "2"
    eventually(lambda: all(line in executor.log for executor in driver.executors), "the line")
