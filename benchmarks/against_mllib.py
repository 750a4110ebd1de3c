"""The whole `fit`, against stock MLlib in the same Spark session."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import numpy as np
from pyspark.ml.clustering import KMeans as StockKMeans
from pyspark.ml.clustering import KMeansModel
from pyspark.sql import DataFrame, SparkSession

from firesteel.ml.clustering import KMeans
from results import Table, require, timed, times
from rows import cached, noise
from whole_jobs import submit
from workloads import NOISE_SHAPES, WORKLOADS

SOLVERS = ("row", "block")
# A solver whose trial takes this many times as long as the other's is not run in full.
HOPELESS = 1.5
SAME_MODEL = ("images", "tall")
COST_TOLERANCE = {"images": 1e-9, "tall": 1e-9, "pixels": 1e-4}


@contextmanager
def session(master: str = "local[2]") -> Iterator[SparkSession]:
    settings: dict[str, Any] = {
        "spark.jars": os.environ["FIRESTEEL_JAR"],
        # Firesteel leaves alone the memory that any JVM of the host may still take for its heap.
        "spark.driver.memory": "2g" if "cluster" in master else "8g",
        "spark.executor.memory": "4g",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.sql.shuffle.partitions": "4",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.firesteel.strict": "true",
        "spark.firesteel.exchange": "ucx",
        # Stock's fit counts its clusters with `transform`, and must be stock throughout.
        "spark.firesteel.predict.enabled": "false",
    }
    # Spark runs a task on each core, so a threaded BLAS would only slow MLlib down.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    try:
        yield spark
    finally:
        spark.stop()


def fit(estimator: StockKMeans, rows: DataFrame) -> tuple[float, KMeansModel]:
    return timed(lambda: estimator.fit(rows))


def race(
    rows: DataFrame, needs_row: bool, **params: Any
) -> tuple[dict[str, float], dict[str, KMeansModel]]:
    """Times MLlib's solvers once each, Firesteel after each, and then Firesteel in a row."""
    # The block solver fails if `random` draws a row twice.
    with cached(rows.sample(0.1, seed=0).distinct()) as sample:
        trial_k = min(params["k"], sample.count())
        trial = {**params, "k": trial_k, "initMode": "random", "maxIter": 3}
        for solver in SOLVERS:
            StockKMeans(**{**params, "k": 5, "maxIter": 2}, solver=solver).fit(sample)
        trials = {solver: fit(StockKMeans(**trial, solver=solver), sample)[0] for solver in SOLVERS}
    ours = KMeans(**params)
    for _ in range(2):
        ours.fit(rows)
    runs, our_runs = {}, []
    for solver in SOLVERS:
        if trials[solver] < HOPELESS * min(trials.values()) or (needs_row and solver == "row"):
            runs[solver] = fit(StockKMeans(**params, solver=solver), rows)
            our_runs.append(fit(ours, rows))
    runs["firesteel"] = mean(seconds for seconds, _ in our_runs), our_runs[0][1]
    runs["repeated"] = median(fit(ours, rows)[0] for _ in range(3)), our_runs[0][1]
    return {name: run[0] for name, run in runs.items()}, {
        name: run[1] for name, run in runs.items()
    }


def cost_gap(models: dict[str, KMeansModel], tolerance: float) -> float:
    stock = models.get("row") or models["block"]
    gap = abs(models["firesteel"].summary.trainingCost / stock.summary.trainingCost - 1)
    require(gap <= tolerance, f"the cost is {gap:.1e} from MLlib's")
    return gap


def require_same_model(ours: KMeansModel, stock: KMeansModel) -> None:
    require(ours.summary.numIter == stock.summary.numIter, "numIter differs")
    require(ours.summary.clusterSizes == stock.summary.clusterSizes, "clusterSizes differ")
    np.testing.assert_allclose(ours.clusterCenters(), stock.clusterCenters(), rtol=1e-9, atol=0)


def time_cells(seconds: dict[str, float]) -> tuple[list[object], float]:
    stock = min(seconds.get(solver, np.inf) for solver in SOLVERS)
    cells: list[object] = [seconds.get(name, "-") for name in (*SOLVERS, "firesteel")]
    return cells, stock / seconds["firesteel"]


def when_repeated(seconds: dict[str, float], ratio: float) -> float:
    return ratio * seconds["firesteel"] / seconds["repeated"]


def first_fits(
    source: str, params: dict[str, Any], solver: str, tolerance: float
) -> tuple[float, float]:
    """The seconds of the first fit in a new JVM, by MLlib's `solver` and by Firesteel."""
    stock, ours = (
        submit("first_fit.py", source, json.dumps(params | {"solver": solver}), with_agent=it)
        for it in (False, True)
    )
    require(
        abs(ours["cost"] / stock["cost"] - 1) <= tolerance, f"the first cost of {source} differs"
    )
    return stock["seconds"], ours["seconds"]


FIRST_COLUMNS = ["MLlib's first (s)", "Firesteel's first (s)", "Speed-up of the first"]
TIME_COLUMNS = ["MLlib `row` (s)", "MLlib `block` (s)", "Firesteel (s)"]


def whole_fit(data: Path) -> Table:
    table = Table(
        "Whole fit",
        f"""This times one call of `fit` in a warm Spark `local[2]`, on cached input, with default
        params and seed 1. Each of MLlib's solvers runs once, with native OpenBLAS, and the speed-up
        is over the faster one. A dash marks a solver that took over {HOPELESS} times as long as the
        other in a trial.

        Firesteel runs once after each solver, and its time is the mean. "Repeated" is the median of
        three more fits in a row, which get their memory sooner from a virtual machine's kernel. The
        last three columns are for the first fit of a new JVM, under the Java agent. On `images` and
        `tall`, every coordinate of every centre must be within 1e-9 of the `row` solver's.""",
        ["Workload", *TIME_COLUMNS, "Speed-up", "Repeated", "Relative gap in cost", *FIRST_COLUMNS],
    )
    repeated, firsts = [], []
    with session() as spark:
        for name, workload in WORKLOADS.items():
            with cached(spark.read.parquet(str(data / name))) as rows:
                params = {"k": workload.k, "distanceMeasure": workload.distance, "seed": 1}
                seconds, models = race(rows, name in COST_TOLERANCE, **params)
            if name in SAME_MODEL:
                require_same_model(models["firesteel"], models["row"])
            gap = cost_gap(models, COST_TOLERANCE.get(name, 1e-6))
            cells, table.figures[name] = time_cells(seconds)
            repeated.append(when_repeated(seconds, table.figures[name]))
            ratios = times(table.figures[name]), times(repeated[-1])
            faster = min(SOLVERS, key=lambda solver: seconds.get(solver, np.inf))
            stock, ours = first_fits(
                str(data / name), params, faster, COST_TOLERANCE.get(name, 1e-6)
            )
            firsts.append(stock / ours)
            table.add(f"`{name}`", *cells, *ratios, f"{gap:.0e}", stock, ours, times(firsts[-1]))
    means = times(geometric_mean(table.figures.values())), times(geometric_mean(repeated))
    table.add("Geometric mean", "", "", "", *means, "", "", "", times(geometric_mean(firsts)))
    return table


def uniform_noise(_: Path) -> Table:
    table = Table(
        "Whole fit on uniform noise",
        """Uniform noise is the hardest input for Firesteel, since it has no clusters that would let
        distances be skipped. The method is that of the table above. With many columns one centre
        may take nearly all rows, which ends the fit early on both sides.""",
        ["Rows", "Columns", "k", "Iterations", *TIME_COLUMNS, "Speed-up", "Repeated"],
    )
    with session() as spark:
        for count, columns, k in NOISE_SHAPES:
            with cached(noise(spark, count, columns)) as rows:
                seconds, models = race(rows, needs_row=False, k=k, seed=1)
            cost_gap(models, 1e-9)
            cells, ratio = time_cells(seconds)
            ratios = times(ratio), times(when_repeated(seconds, ratio))
            sizes = (f"{size:,}" for size in (count, columns, k))
            table.add(*sizes, models["firesteel"].summary.numIter, *cells, *ratios)
    return table
