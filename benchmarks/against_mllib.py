"""Times the `fit` of k-means beside MLlib's, in one Spark session."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyspark.ml import clustering as stock
from pyspark.sql import DataFrame

from firesteel.ml import clustering as ours
from results import Table, require, timed, times
from sessions import cached, session
from workloads import WORKLOADS

# Only the faster of MLlib's two solvers is timed. whole_jobs.py times the fit of `embeddings`.
SOLVERS = {"images": "block", "pixels": "row", "text": "block", "tall": "block"}
# These workloads have exact ties, which may lead to another and equally valid model.
COST_TOLERANCES = {"pixels": 1e-4, "text": 1e-6}
# Of the shapes of noise that ablation.py tries, Firesteel gains least on these rows and columns.
NOISE_SHAPES = [(250_000, 256), (70_000, 2000)]


class Race(NamedTuple):
    #: The table's cells are MLlib's seconds, Firesteel's seconds and their ratio.
    cells: tuple[float, float, str]
    stock_model: Any
    model: Any


def race(algorithm: str, rows: DataFrame, **params: Any) -> Race:
    """Warm both sides' estimators of this name up, and time one fit of each."""
    theirs, own = (getattr(side, algorithm)(seed=1, **params) for side in (stock, ours))
    with cached(rows) as vectors:
        theirs.fit(vectors.sample(0.1, seed=0), {theirs.k: 5, theirs.maxIter: 3})
        for _ in range(2):
            own.fit(vectors)
        stock_seconds, stock_model = timed(lambda: theirs.fit(vectors))
        seconds, model = timed(lambda: own.fit(vectors))
    return Race((stock_seconds, seconds, times(stock_seconds / seconds)), stock_model, model)


def measure(data: Path) -> Table:
    table = Table("Rows", "k", "MLlib's solver", "MLlib (s)", "Firesteel (s)", "Speed-up")
    spark = session()

    def add(title: str, rows: DataFrame, tolerance: float | None, **params: Any) -> None:
        cells, expected, found = race("KMeans", rows, **params)
        costs = found.summary.trainingCost, expected.summary.trainingCost
        require(math.isclose(*costs, rel_tol=tolerance or 1e-9), f"{title} has the costs {costs}")
        if tolerance is None:
            same = np.allclose(found.clusterCenters(), expected.clusterCenters(), 1e-9, 1e-12)
            require(same, f"{title} has other centres")
        table.add(title, params["k"], f"`{params['solver']}`", *cells)

    for name, solver in SOLVERS.items():
        rows, workload = spark.read.parquet(str(data / name)), WORKLOADS[name]
        params = {"k": workload.k, "distanceMeasure": workload.distance, "solver": solver}
        add(f"`{name}`", rows, COST_TOLERANCES.get(name), **params)
    for count, columns in NOISE_SHAPES:
        values = f"transform(sequence(1, {columns}), it -> rand(0)) AS features"
        rows = spark.range(0, count, numPartitions=2).selectExpr(values)
        add(f"Uniform noise, {count:,} x {columns:,}", rows, None, k=8, solver="row")
    return table
