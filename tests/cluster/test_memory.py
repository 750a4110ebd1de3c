"""The native memory budget, spilling, and the limits."""

import subprocess

import pytest
from scenes import BUDGET, FIVE_BUDGETS, fit_that_spills

from harness import Problem, eventually, needs_root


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


@pytest.mark.parametrize("exchange", ["ucx", "driver"])
def test_centres_too_large_for_the_budget_get_a_clear_error(driver, exchange):
    problem = Problem(rows=12_000, columns=40, k=10_000, seeding_steps=1)
    fit = driver.fit(problem, memory="4m", exchange=exchange)
    assert "budget of 4 MiB" in fit.error
    assert "spark.firesteel.memory" in fit.error
    assert "Recovering" not in fit.log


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
    assert "row 0)" in error
