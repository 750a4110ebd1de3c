"""A fit outlives its executors, and returns the same bits."""

import re
from dataclasses import replace

import pytest
from scenes import (
    BUDGET,
    FIVE_BUDGETS,
    ITERATING,
    ROUND,
    SMALL,
    fit_held_while_iterating,
    fit_whose_executor_is_busy,
    gate_at_iteration,
    kill_and_go_on,
    native_threads,
)

from harness import Cells, Codebooks, Problem, eventually

# Its rows differ each time that they are computed.
UNSTEADY = Problem(rows=4_000, value="{} + double(java_method('java.lang.Math', 'random'))")


def assert_recovered(fit, model, victim, phase):
    assert fit.model == model
    assert fit.facts["recoveries"] == "1"
    assert re.search(
        rf"Recovering .* executor {victim.id} on \S+ was lost .* while {phase}", fit.log
    )


def test_kill_while_loading(driver, expected, new_gate):
    # The victim has finished some partitions, and Spark alone would not compute those again.
    problem = Problem(partitions=6)
    model, victim, gate = expected(problem), driver.executors[0], new_gate()
    fit = driver.fit(problem, gate)
    gate.wait_for(4)
    gate.open(victim)
    gate.wait_for(6)
    victim.kill()
    # Otherwise the load may end before the news arrives.
    eventually(lambda: len(set(driver.executors) - {victim}) == 2, "the victim's replacement")
    gate.open()
    assert_recovered(fit, model, victim, "loading")


def test_kill_while_meeting(driver, expected, new_gate):
    model, victim = expected(SMALL), driver.executors[0]
    fit, other_job = fit_whose_executor_is_busy(driver, SMALL, victim, new_gate)
    fit.wait_for("Now meeting")
    victim.kill()
    other_job.open()
    assert_recovered(fit, model, victim, "meeting")


def test_a_freeze_while_meeting_is_not_taken_for_busy_slots(driver, expected, new_gate):
    model, victim = expected(SMALL), driver.executors[0]
    settings = {"exchange": "ucx", "slotWait": "300ms", "timeout": "3s"}
    fit, other_job = fit_whose_executor_is_busy(driver, SMALL, victim, new_gate, **settings)
    fit.wait_for("Now meeting")
    # The wait for slots then runs out before the wait for an answer.
    with pytest.raises(TimeoutError):
        fit.future.result(timeout=1)
    with victim.frozen():
        other_job.open()
        assert fit.model == model
        victim.kill()
    assert "silent for 3 seconds" in fit.log


@pytest.mark.soak
@pytest.mark.parametrize("problem", [SMALL, Cells()], ids=["k-means", "balanced"])
def test_kill_while_seeding(driver, expected, problem):
    model, victim = expected(problem), driver.executors[0]
    gate = driver.gate_at(f"{ROUND}seeding")
    fit = driver.fit(problem)
    fit.wait_for("Now seeding")
    kill_and_go_on(driver, victim, gate)
    assert_recovered(fit, model, victim, "seeding")


@pytest.mark.soak
@pytest.mark.parametrize("problem", [Cells(), Codebooks()], ids=["balanced", "quantizer"])
def test_kill_late_in_the_training_of_an_index(driver, expected, problem):
    model, victim = expected(problem), driver.executors[0]
    gate = driver.gate_at("begins round 16: ")
    fit = driver.fit(problem, checkpointInterval="1ms")
    gate.wait_for()
    kill_and_go_on(driver, victim, gate)
    assert (fit.model, fit.facts["recoveries"]) == (model, "1")


@pytest.mark.parametrize("phase", ["iterating", pytest.param("scoring", marks=pytest.mark.soak)])
def test_kill_during_a_search_changes_no_silhouette_and_no_report(driver, expected, phase):
    problem = Problem(ks=(3, 9), iterations=3)
    found, victim = expected(problem), driver.executors[1]
    gate = driver.gate_at("^Iteration 1," if phase == "iterating" else "^Now scoring")
    fit = driver.fit(problem, exchange="driver")
    gate.wait_for()
    kill_and_go_on(driver, victim, gate)
    assert fit.model == found
    assert fit.log.count("recoveries=1") == 1


@pytest.mark.soak
def test_kill_during_a_search_over_ucx(driver, expected):
    problem = replace(ITERATING, ks=(ITERATING.k, 3))
    found, victim = expected(problem), driver.executors[1]
    fit, gate = fit_held_while_iterating(driver, problem)
    kill_and_go_on(driver, victim, gate)
    assert fit.model == found
    assert fit.log.count("recoveries=1") == 1


@pytest.mark.parametrize("exchange", ["ucx", pytest.param("tls", marks=pytest.mark.soak), "driver"])
def test_kill_while_iterating_resumes_from_kept_centres(driver, expected, exchange):
    problem = Problem(iterations=5) if exchange == "driver" else ITERATING
    model, victim = expected(problem), driver.executors[1]
    fit, gate = fit_held_while_iterating(driver, problem, exchange)
    # The survivor goes on, so that its link may be the first to tell of the death.
    victim.kill()
    if exchange == "driver":
        driver.wait_for_loss_of(victim)
    gate.open()
    assert_recovered(fit, model, victim, "iterating")
    assert re.search(r"Resuming at iteration [1-9]", fit.log)
    # Whichever checkpoint the fit resumes from, a listener misses no iteration.
    heard = {0}
    for event, number in re.findall(r"(Keeping iteration|Iteration) (\d+)", fit.log):
        if event == "Iteration":
            heard.add(int(number))
        assert int(number) in heard
    assert heard == {*range(model["iterations"] + 1)}


class Reporting(Problem):
    def solve(self, dataset):
        from firesteel.ml.clustering import FitReport, KMeans

        report = FitReport.of(KMeans(k=self.k, maxIter=4, tol=0.0, seed=1).fit(dataset))
        return report.recoveries, report.spilledBytes, report.exchange


def test_the_report_tells_of_a_recovery_and_of_spilled_rows(driver):
    victim = driver.executors[1]
    problem = Reporting(**vars(FIVE_BUDGETS))
    fit, gate = fit_held_while_iterating(driver, problem, "driver", memory=BUDGET)
    kill_and_go_on(driver, victim, gate)
    [recovery], spilled_bytes, exchange = fit.model
    assert re.match(rf"executor {victim.id} on \S+ was lost .* while iterating", recovery)
    assert spilled_bytes >= 2 * 4 * BUDGET
    assert exchange == "driver"


def test_kill_after_a_shuffle(driver):
    def shuffle(rows):
        return rows.repartition(4, "id").sortWithinPartitions("id")

    model, victim = driver.fit(SMALL, prepare=shuffle).model, driver.executors[1]
    fit, gate = fit_held_while_iterating(driver, SMALL, "driver", prepare=shuffle)
    kill_and_go_on(driver, victim, gate)
    assert_recovered(fit, model, victim, "iterating")


def test_a_short_freeze_is_waited_out_and_a_long_one_ends_the_executor(driver, expected):
    model, (survivor, victim) = expected(ITERATING), driver.executors
    fit, gate = fit_held_while_iterating(driver, ITERATING, timeout="3s")
    with victim.frozen(), pytest.raises(TimeoutError):
        gate.open()
        fit.future.result(timeout=0.7)
    assert (fit.model, fit.facts["recoveries"]) == (model, "0")

    fit, gate = fit_held_while_iterating(driver, ITERATING, timeout="3s")
    with victim.frozen():
        gate.open()
        assert_recovered(fit, model, victim, "iterating")
        victim.kill()
    assert "silent for 3 seconds" in fit.log
    assert survivor in driver.executors


def test_when_retries_run_out_the_first_cause_leads(driver):
    first, second = driver.executors
    fit, gate = fit_held_while_iterating(driver, ITERATING, maxRetries=1)
    first.kill()
    fit.wait_for("Resuming")
    kill_and_go_on(driver, second, gate)
    assert re.match(rf"\S+SparkException: executor {first.id} on 127.0.0.1 was lost", fit.error)
    assert f"Then executor {second.id}" in fit.error
    assert "spark.firesteel.maxRetries is 1" in fit.error


def test_a_decommissioned_executor_is_let_go_and_costs_no_retry(driver, expected):
    model, victim = expected(ITERATING), driver.executors[1]
    fit, gate = fit_held_while_iterating(driver, ITERATING, "tls", maxRetries=0)
    # Nothing kills the executor. It exits once it has no task.
    victim.decommission()
    driver.wait_for_loss_of(victim)
    gate.open()
    assert_recovered(fit, model, victim, "iterating")
    assert re.search(r"Resuming at iteration [1-9]", fit.log)


def test_a_preempted_executor_costs_no_retry(driver, expected):
    model, victim = expected(SMALL), driver.executors[1]
    fit, gate = fit_held_while_iterating(driver, SMALL, "driver", maxRetries=0)
    driver.preempt(victim)
    driver.wait_for_loss_of(victim)
    gate.open()
    assert_recovered(fit, model, victim, "iterating")


@pytest.mark.soak
@pytest.mark.parametrize("exchange", ["ucx", "driver"])
def test_a_fit_outlives_more_such_losses_than_it_has_retries(driver, expected, exchange):
    model = expected(ITERATING)
    gates = [gate_at_iteration(driver, number, exchange) for number in range(2, 14, 2)]
    fit = driver.fit(ITERATING, maxRetries=1, exchange=exchange)
    for number, gate in enumerate(gates):
        gate.wait_for()
        if exchange == "ucx":
            holders = {executor for executor, _ in gate.arrivals}
        else:
            holders = {name for name, held in driver.probe("held").items() if held[0] != "0"}
        victim = next(one for one in driver.executors if one.id in holders)
        victim.decommission() if number % 2 else driver.preempt(victim)
        driver.wait_for_loss_of(victim)
        gate.open()
    assert (fit.model, fit.facts["recoveries"]) == (model, "6")


def test_input_that_differs_when_recomputed_starts_the_fit_over(driver, new_gate):
    survivor, victim = driver.executors
    computed = new_gate()
    computed.open()
    fit, gate = fit_held_while_iterating(driver, UNSTEADY, "driver", gate=computed)
    kill_and_go_on(driver, victim, gate)
    assert sum(fit.model["sizes"]) == UNSTEADY.rows
    assert "had other rows when Spark computed it again" in fit.log
    # Even the partitions that were never lost come from the new version.
    kept = {partition for executor, partition in computed.arrivals if executor == survivor.id}
    counts = [[partition for _, partition in computed.arrivals].count(one) for one in kept]
    assert min(counts) >= 2
    eventually(lambda: not native_threads([survivor]), "native threads to end")


def test_input_that_differs_stays_where_it_is_when_slots_are_busy(driver, new_gate):
    busy = driver.executors[0]
    fit, other_job = fit_whose_executor_is_busy(driver, UNSTEADY, busy, new_gate, slotWait="300ms")
    fit.wait_for("cannot move")
    other_job.open()
    assert sum(fit.model["sizes"]) == UNSTEADY.rows
    assert fit.facts["recoveries"] == "0"


def test_input_that_differs_starts_over_if_the_slots_never_come(driver, new_gate):
    busy = driver.executors[0]
    settings = {"slotWait": "300ms", "timeout": "3s"}
    fit, other_job = fit_whose_executor_is_busy(driver, UNSTEADY, busy, new_gate, **settings)
    assert sum(fit.model["sizes"]) == UNSTEADY.rows
    assert f"start over, since no task slot came free on executor {busy.id}" in fit.log
    other_job.open()
