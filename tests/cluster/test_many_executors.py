"""Tests sixteen executors on small data, to find what two or three would hide."""

import time
from dataclasses import replace

import pytest
from scenes import ITERATING, SMALL, TEXT, fit_held_while_iterating

from harness import Cluster, Components, Driver, Evaluation, Problem, eventually

pytestmark = pytest.mark.soak

EXECUTORS = 16
LONG = replace(ITERATING, partitions=EXECUTORS)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    conf = {
        "spark.executor.memory": "480m",
        "spark.firesteel.memory": "128m",
        "spark.scheduler.mode": "FAIR",
        "spark.decommission.enabled": "true",
    }
    with (
        Cluster(tmp_path_factory.mktemp("many"), cores=EXECUTORS) as cluster,
        Driver(cluster, EXECUTORS, cores=1, conf=conf) as driver,
    ):
        eventually(lambda: len(driver.executors) == EXECUTORS, "the executors", within=600)
        yield driver
        driver.assert_nothing_held()
        cluster.assert_no_jvm_complained()


@pytest.mark.parametrize(
    "problem",
    [
        SMALL,
        TEXT,
        # In the first, most ranks have no row. The second has sums so large that the ranks split
        # them.
        Problem(rows=5, k=3),
        Problem(rows=3_000, columns=200, k=400, iterations=2),
        Components(rows=4_000, columns=14),
        Evaluation(rows=6_000, columns=9, k=70),
    ],
    ids=["dense", "text", "few rows", "large sums", "pca", "silhouette"],
)
def test_every_exchange_gives_the_bits_of_two_executors(many, expected, problem):
    many.resize(EXECUTORS)
    problem = replace(problem, partitions=EXECUTORS)
    ways = [
        {"exchange": "ucx"},
        {"exchange": "ucx", "ucx_transports": "tcp"},
        {"exchange": "tls"},
        {"exchange": "driver"},
    ]
    for way in ways:
        fit = many.fit(problem, maxRetries=0, **way)
        assert fit.model == expected(problem), way
        assert (fit.facts["exchange"], fit.facts["ranks"]) == (way["exchange"], str(EXECUTORS))


@pytest.mark.parametrize("ranks", [11, 15])
def test_some_executors_have_no_rows(many, expected, ranks):
    problem = replace(SMALL, partitions=ranks)
    for exchange in ["ucx", "tls"]:
        fit = many.fit(problem, exchange=exchange, maxRetries=0)
        assert (fit.model, fit.facts["ranks"]) == (expected(problem), str(ranks))
        # With so many tasks, some are still ending when the fit returns, and must not be killed.
        assert "TaskKilled" not in fit.log


def test_jobs_of_another_pool_keep_starting_and_the_fit_still_ends(many, expected, new_gate):
    model = expected(LONG)
    fit, ranks = fit_held_while_iterating(many, LONG, maxRetries=0, slotWait="2s")
    # One rank stays at the gate until the first of the other jobs has started.
    for executor in many.executors[1:]:
        ranks.open(executor)
    while not fit.future.done():
        gate = new_gate()
        gate.open()
        other_job = many.occupy(gate, 3, pool="other")
        gate.wait_for(within=5)
        ranks.open()
        other_job.result()
        time.sleep(0.5)
    assert fit.model == model
    assert "Giving up all task slots" in fit.log


@pytest.mark.parametrize("exchange", ["ucx", "tls"])
def test_five_executors_that_die_together_cost_one_retry(many, expected, exchange):
    model, executors = expected(LONG), many.resize(EXECUTORS)
    fit, gate = fit_held_while_iterating(many, LONG, exchange, maxRetries=1)
    for victim in executors[:5]:
        victim.kill()
    gate.open()
    assert (fit.model, fit.facts["recoveries"]) == (model, "1")


def test_a_wave_of_decommissions_costs_none(many, expected):
    model, executors = expected(LONG), many.resize(EXECUTORS)
    fit, gate = fit_held_while_iterating(many, LONG, maxRetries=0)
    for victim in executors[:6]:
        victim.decommission()
        time.sleep(0.4)
    fit.wait_for("Recovering")
    gate.open()
    assert fit.model == model
    assert int(fit.facts["recoveries"]) > 0
