"""Runs the ScalaTest suites of jvm-shim/ against the jars. JVMs start slowly, so each runs many."""

import re

import pytest

from api.builds import ROOT, SPARK_3, SPARK_4

DIFFERENTIAL = "firesteel.ml.differential.DifferentialSuite"
STEPS = "firesteel.ml.differential.StepsSuite"
# Named suites run first, in order, and these must come before the shared context starts.
OWN_CONTEXT = ("-s", "firesteel.runtime.OwnContextSuite", "-s", "firesteel.sql.KryoSuite")
QUERIES = ("-s", "firesteel.sql.RandomQuerySuite")


def suites(*names):
    return [part for name in names for part in ("-s", f"firesteel.ml.{name}Suite")]


def run(build, *arguments, **options):
    output = build.run(ROOT / "tools/run-suites", *arguments, **options)
    assert re.search(r"Tests: succeeded [1-9]\d*, failed 0, canceled 0", output)
    # Spark's own native libraries draw such warnings too, so look at the native method named.
    assert not re.search(r"WARNING in native method.*\n\s+at firesteel", output)


def test_every_suite_and_100_random_cases_on_spark_3():
    shared = ("-w", "firesteel", "-s", DIFFERENTIAL, "-s", STEPS)
    run(SPARK_3, *OWN_CONTEXT, *QUERIES, *shared, CASES="0-99")


def test_on_three_executors():
    run(SPARK_3, *suites("clustering.Executors"), SUITE_EXECUTORS="3")


def test_what_depends_on_spark_and_scala_on_spark_4():
    names = ("Smoke", "Model", "Params", "Pipeline", "BadInput", "UserData", "Bisecting")
    chosen = suites(
        "NonNullArray", "NullableArray", "feature.ProductQuantizer", "clustering.Balanced"
    )
    chosen += suites(*(f"clustering.{name}" for name in names))
    for name in (
        "runtime.Loading",
        "runtime.load.CachedColumn",
        "runtime.load.ColumnBatch",
        "runtime.driver.Cancellation",
        "takeover.StockMethod",
        "sql.Predict",
        "sql.Features",
        "sql.Operator",
        "sql.join.NearestBy",
        "sql.join.Neighbors",
    ):
        chosen += ["-s", f"firesteel.{name}Suite"]
    run(SPARK_4, *OWN_CONTEXT, *chosen, "-s", DIFFERENTIAL, CASES="200-219")


def soak(build, *arguments, **options):
    answers = str(ROOT / ".cache/stock-answers")
    run(
        build, *arguments, timeout=4 * 3600, STOCK_ANSWERS=answers, SUITE_JAVA_OPTIONS="", **options
    )


@pytest.mark.soak
def test_5000_random_cases():
    soak(SPARK_3, "-s", DIFFERENTIAL, CASES="0-4999")


@pytest.mark.soak
@pytest.mark.parametrize(
    ("build", "cases"), [(SPARK_3, "0-399"), (SPARK_4, "400-499")], ids=["3.5", "4"]
)
def test_the_steps_around_a_fit_on_500_random_cases(build, cases):
    soak(build, "-s", STEPS, STEP_CASES=cases)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("build", "cases"), [(SPARK_3, "0-1999"), (SPARK_4, "2000-3999")], ids=["3.5", "4"]
)
def test_4000_random_queries(build, cases):
    soak(build, *QUERIES, QUERY_CASES=cases)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("build", "cases"), [(SPARK_3, "0-999"), (SPARK_4, "1000-1999")], ids=["3.5", "4"]
)
def test_2000_random_joins(build, cases):
    soak(build, "-w", "firesteel.sql.join", JOIN_CASES=cases, NEAREST_CASES="0-499")


@pytest.mark.soak
@pytest.mark.parametrize("build", [SPARK_3, SPARK_4], ids=["3.5", "4"])
def test_trees_and_mixtures_on_100_random_cases(build):
    soak(build, *suites("clustering.Bisecting", "clustering.Mixture"), DROP_IN_CASES="100")


@pytest.mark.soak
def test_200_random_cases_on_three_executors():
    soak(SPARK_3, "-s", DIFFERENTIAL, CASES="0-199", SUITE_EXECUTORS="3")


@pytest.mark.soak
def test_every_suite_and_200_random_cases_on_spark_4():
    soak(SPARK_4, "-w", "firesteel", "-s", DIFFERENTIAL, CASES="0-199")
