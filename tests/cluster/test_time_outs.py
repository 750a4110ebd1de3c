"""Whatever a step is waiting for, a frozen executor costs it `spark.firesteel.timeout`.

Spark itself would wait for two minutes, which is as long as these tests are patient.
"""

import pytest
from pyspark.ml.functions import array_to_vector
from scenes import SMALL, fit_whose_executor_is_busy, running_tasks

from harness import Components, Evaluation, Mixture, Problem, eventually

HASTY = {"timeout": "3s"}
WITHIN = 60


class Scaling(Problem):
    def solve(self, dataset):
        from firesteel.ml.feature import StandardScaler

        rows = dataset.select(array_to_vector("features").alias("features"))
        return StandardScaler(inputCol="features").fit(rows).std.toArray().tobytes()


class Profiling(Problem):
    def solve(self, dataset):
        from firesteel.ml.clustering import ClusterProfile, KMeans

        spark = dataset.sparkSession
        if not hasattr(spark.sparkContext, "profiled"):
            spark.sparkContext.profiled = KMeans(seed=1).fit(dataset)
        return str(ClusterProfile.of(spark.sparkContext.profiled, dataset))


class AfterShuffle(Problem):
    def solve(self, dataset):
        return super().solve(dataset.repartition(4, "id").sortWithinPartitions("id"))


def assert_outlives(fit, model, victim):
    assert fit.future.result(WITHIN) == model
    victim.kill()
    assert "silent for 3 seconds" in fit.log


@pytest.mark.parametrize(
    "problem",
    [
        Scaling(rows=400),
        pytest.param(SMALL, marks=pytest.mark.soak),
        pytest.param(AfterShuffle(rows=400), marks=pytest.mark.soak),
        pytest.param(Profiling(rows=400), marks=pytest.mark.soak),
    ],
    ids=["scaler", "load", "the input's own stages", "profile"],
)
def test_an_executor_that_was_frozen_before_the_step(driver, expected, problem):
    model, victim = expected(problem), driver.executors[0]
    with victim.frozen():
        assert_outlives(driver.fit(problem, **HASTY), model, victim)


@pytest.mark.soak
def test_a_freeze_of_an_executor_that_only_holds_a_shuffles_output(driver, expected, new_gate):
    problem = Scaling(rows=400)
    model, (healthy, victim), reading = expected(problem), driver.executors, new_gate()
    fit = driver.fit(problem, reading, **HASTY)
    reading.wait_for(problem.partitions)
    reading.open(victim)
    eventually(lambda: running_tasks(driver) == driver.cores, "the victim to finish its tasks")
    with victim.frozen():
        fit.wait_for(f"Lost executor {victim.id}", within=WITHIN)
        reading.open()
        assert_outlives(fit, model, victim)
    assert healthy in driver.executors


def test_a_freeze_before_a_mixture_draws_its_first_rows(driver, expected, new_gate):
    problem = Mixture(rows=400, k=2, iterations=2)
    model, victim, loading = expected(problem), driver.executors[0], new_gate()
    fit = driver.fit(problem, loading, **HASTY)
    loading.wait_for(problem.partitions)
    loading.open(victim)
    eventually(lambda: running_tasks(driver) == driver.cores, "the victim to finish its load")
    with victim.frozen():
        loading.open()
        assert_outlives(fit, model, victim)
    assert fit.facts["recoveries"] == "1"


@pytest.mark.parametrize(
    "problem",
    [Components(rows=400, k=2), pytest.param(Evaluation(rows=400), marks=pytest.mark.soak)],
    ids=["pca", "silhouette"],
)
def test_a_freeze_of_the_executor_from_which_another_fetches_its_task(
    driver, expected, new_gate, problem
):
    model, (healthy, victim) = expected(problem), driver.executors

    def has_a_rank():
        return "/dev/shm" in " ".join(victim.descriptors.values())

    eventually(lambda: not has_a_rank(), "the last fit's rank to leave")
    settings = {"exchange": "ucx", "slotWait": "4s", **HASTY}
    fit, other_job = fit_whose_executor_is_busy(driver, problem, healthy, new_gate, **settings)
    eventually(has_a_rank, "the victim's rank to start")
    with victim.frozen():
        other_job.open()
        # Spark's worker kills the victim after ten seconds, which would free the other's slots too.
        fit.wait_for("Recovering")
        fit.wait_for(rf"executor {healthy.id}\): TaskKilled", within=9)
        assert_outlives(fit, model, victim)
    assert fit.facts["recoveries"] == "1"
