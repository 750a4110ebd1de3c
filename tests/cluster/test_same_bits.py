"""The model does not depend on executors, threads, instruction set or exchange."""

import re
from dataclasses import replace

import pytest
from scenes import SMALL, TEXT, assert_as_stock

from harness import Cells, Components, Evaluation, Mixture, Problem, Tree

WIDE = Problem(rows=6_000, columns=70, k=40, partitions=7, iterations=3)
PROBLEMS = [SMALL, WIDE, TEXT]


@pytest.mark.parametrize("problem", [SMALL, TEXT], ids=["dense", "text"])
def test_the_model_is_stocks(driver, expected, problem):
    assert_as_stock(driver, problem, expected(problem))


def test_executors_and_exchanges(driver, expected):
    models = {problem: expected(problem) for problem in PROBLEMS}
    for count in [4, 3, 2, 1]:
        driver.resize(count)
        for problem, model in models.items():
            for exchange in ["ucx", "tls", "driver"]:
                fit = driver.fit(problem, exchange=exchange)
                assert fit.model == model, (count, exchange, problem)
                alone = count == 1 and exchange != "driver"
                assert fit.facts["exchange"] == ("none" if alone else exchange)
                assert fit.facts["ranks"] == str(count)


@pytest.mark.parametrize(
    "problem",
    [
        Problem(ks=(3, 9), iterations=3),
        pytest.param(replace(TEXT, ks=(3, 9), iterations=3), marks=pytest.mark.soak),
    ],
    ids=["dense", "text"],
)
def test_a_search_with_its_silhouettes_reports_and_progress(driver, expected, problem):
    found = expected(problem)
    assert len(found["heard"]) >= 4 * problem.iterations
    assert driver.fit(problem, exchange="driver", instructionSet="portable").model == found
    driver.resize(1)
    assert driver.fit(problem).model == found


@pytest.mark.parametrize(
    "problem",
    [
        Tree(rows=3_000, k=12, iterations=2, partitions=3),
        pytest.param(Tree(rows=3_000, columns=12, k=12, as_text=True), marks=pytest.mark.soak),
        Mixture(rows=3_000, k=3, iterations=3, partitions=3),
    ],
    ids=["tree", "tree-of-text", "mixture"],
)
def test_the_other_clusterings(driver, problem):
    over_ucx = driver.fit(problem, exchange="ucx")
    assert (over_ucx.facts["exchange"], over_ucx.facts["ranks"]) == ("ucx", "2")
    assert_as_stock(driver, problem, over_ucx.model)
    for exchange, more in [("tls", {}), ("driver", {"instructionSet": "portable"})]:
        fit = driver.fit(problem, exchange=exchange, **more)
        assert (fit.model, fit.facts["exchange"]) == (over_ucx.model, exchange)


def test_balanced_k_means(driver, expected):
    model = expected(Cells())
    for exchange, more in [("tls", {"instructionSet": "portable"}), ("driver", {})]:
        fit = driver.fit(Cells(), exchange=exchange, **more)
        assert (fit.model, fit.facts["exchange"], fit.facts["ranks"]) == (model, exchange, "2")


def test_pca_and_the_scaler(driver, expected):
    dense = Components(rows=4_000, columns=14, partitions=5, scales=True)
    models = {problem: expected(problem) for problem in [dense, replace(dense, as_text=True)]}
    for problem, model in models.items():
        for exchange, more in [("ucx", {"instructionSet": "portable"}), ("driver", {})]:
            fit = driver.fit(problem, exchange=exchange, **more)
            assert fit.model == model, (exchange, problem)
            assert (fit.facts["exchange"], fit.facts["ranks"]) == (exchange, "2")
    driver.resize(1)
    assert {problem: driver.fit(problem).model for problem in models} == models


@pytest.mark.parametrize(
    "problem",
    [
        Evaluation(rows=6_000, columns=9, k=70),
        pytest.param(Evaluation(rows=6_000, as_text=True), marks=pytest.mark.soak),
    ],
    ids=["dense", "text"],
)
def test_an_evaluation(driver, problem):
    driver.resize(2)
    over_ucx = driver.fit(problem, exchange="ucx")
    assert (over_ucx.facts["exchange"], over_ucx.facts["ranks"]) == ("ucx", "2")
    by_driver = driver.fit(problem, exchange="driver", instructionSet="portable")
    assert (by_driver.model, by_driver.facts["exchange"]) == (over_ucx.model, "driver")
    driver.resize(1)
    assert driver.fit(problem).model == over_ucx.model


def test_threads(driver, expected, new_gate):
    model = expected(WIDE)
    assert driver.fit(WIDE).facts["threads"] == "4"
    other_job = new_gate()
    done = driver.occupy(other_job, 2)
    other_job.wait_for(2)
    fit = driver.fit(WIDE)
    assert fit.model == model
    assert fit.facts["threads"] == "2"
    other_job.open()
    done.result()


def test_instruction_sets(driver, expected):
    names = {"avx512", "avx2", "neon", "portable"}
    foreign = "avx2" if driver.fit(SMALL).facts["isa"] == "neon" else "neon"
    refusal = driver.fit(SMALL, instructionSet=foreign).error
    here = set(re.search(r"this CPU has only ([\w, ]+) \(executor", refusal)[1].split(", "))
    assert "portable" in here and here < names
    for problem in PROBLEMS:
        model = expected(problem)
        for name in here:
            fit = driver.fit(problem, instructionSet=name)
            assert (fit.model, fit.facts["isa"]) == (model, name)
