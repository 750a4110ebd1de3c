"""Times bisecting k-means and a mixture beside MLlib's, and `nearest_centers` beside NumPy."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from against_mllib import race
from firesteel.ml.clustering import KMeans
from firesteel.ml.functions import nearest_centers, non_null_array
from results import Table, require, timed, times
from sessions import session
from workloads import WORKLOADS, Matrix

MIXTURE_ROWS = 100_000
N = 3
# NumPy scores this many rows at a time, so that the scores stay in the cache.
CHUNK = 512


def nearest_by_numpy(rows: Matrix, centers: Matrix) -> tuple[Matrix, Matrix]:
    """Return each row's N nearest centres and their distances, in the precision of `rows`."""
    halves, each = (centers * centers).sum(axis=1) / 2, np.arange(CHUNK)
    clusters, squares = np.empty((len(rows), N), np.int32), np.empty((len(rows), N))
    for first in range(0, len(rows), CHUNK):
        chunk = slice(first, first + CHUNK)
        scores = rows[chunk] @ centers.T
        np.subtract(halves, scores, out=scores)
        # For a small N, taking N minima is quicker than a partition.
        for rank in range(N):
            at = each[: len(scores)], scores.argmin(axis=1)
            clusters[chunk, rank], squares[chunk, rank], scores[at] = at[1], 2 * scores[at], np.inf
    return clusters, np.sqrt(np.maximum(squares + (rows * rows).sum(axis=1, keepdims=True), 0))


def race_numpy(rows: DataFrame, k: int) -> tuple[float, float, str]:
    """Return NumPy's seconds, those of `nearest_centers`, and their ratio."""
    model = KMeans(k=k, seed=1).fit(rows)
    centers = np.array(model.clusterCenters())
    shared = rows.sparkSession.sparkContext.broadcast(centers.astype(np.float32))

    def nearest(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            found = nearest_by_numpy(np.stack(batch["features"].to_numpy()), shared.value)
            yield pd.DataFrame({"cluster": list(found[0]), "distance": list(found[1])})

    ranked = rows.select("features", nearest_centers(model, "features", N).alias("nearest"))
    sides = [
        rows.mapInPandas(nearest, "cluster array<int>, distance array<double>"),
        ranked.select("nearest.cluster", "nearest.distance"),
    ]
    writes = [side.write.format("noop").mode("append").save for side in sides]
    # The first three turns warm the JVM and Python's workers up.
    turns = [[timed(write)[0] for write in writes] for _ in range(6)][3:]
    numpy_seconds, seconds = map(median, zip(*turns, strict=True))

    rows.sparkSession.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
    found: Any = ranked.select("features", "nearest.cluster", "nearest.distance").toPandas()
    points, clusters, distances = (np.stack(found[name]) for name in found)
    exact = nearest_by_numpy(points.astype(np.float64), centers)[1] ** 2
    chosen = np.stack([((points - centers[it]) ** 2).sum(axis=1) for it in clusters.T], axis=1)
    require(np.abs(chosen - exact).max() <= 1e-12, "a centre is not among the row's nearest")
    require(np.abs(distances**2 - exact).max() <= 1e-12, "a distance is wrong")
    return numpy_seconds, seconds, times(numpy_seconds / seconds)


def overlapping(count: int, columns: int, k: int) -> Matrix:
    """Draw from k Gaussians, which are so narrow that densities stay above MLlib's epsilon."""
    random = np.random.default_rng(columns)
    means = random.normal(0, 0.1, (k, columns))
    return means[random.integers(k, size=count)] + random.normal(0, 0.1, (count, columns))


def measure(data: Path) -> Table:
    table = Table("Step", "Rows", "k", "Beside", "Theirs (s)", "Firesteel (s)", "Speed-up")
    spark = session()

    cells, *models = race("BisectingKMeans", spark.read.parquet(str(data / "images")), k=32)
    costs = [model.summary.trainingCost for model in models]
    require(math.isclose(*costs, rel_tol=1e-6), f"the bisecting costs are {costs}")
    sizes = [model.summary.clusterSizes for model in models]
    require(sizes[0] == sizes[1], f"the bisecting sizes are {sizes}")
    table.add("`BisectingKMeans.fit`", "`images`", 32, "MLlib", *cells)

    points = [(row,) for row in overlapping(MIXTURE_ROWS, 20, 20).tolist()]
    # A checkpoint keeps the rows out of every task's closure.
    rows = spark.createDataFrame(points, "features array<double>").localCheckpoint()
    cells, *models = race("GaussianMixture", rows, k=20, maxIter=20, tol=0.0)
    likelihoods = [model.summary.logLikelihood for model in models]
    require(math.isclose(*likelihoods, rel_tol=1e-6), f"the log-likelihoods are {likelihoods}")
    require(all(model.summary.numIter == 20 for model in models), "a mixture ended early")
    table.add("`GaussianMixture.fit`", f"{MIXTURE_ROWS:,} x 20", 20, "MLlib", *cells)

    spark.conf.set("spark.firesteel.predict.enabled", "true")
    arrays = spark.read.parquet(str(data / "embeddings"))
    rows, k = arrays.select(non_null_array("features").alias("features")), WORKLOADS["embeddings"].k
    table.add("`nearest_centers`", "`embeddings`", k, "NumPy", *race_numpy(rows.cache(), k))
    return table
