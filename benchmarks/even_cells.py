"""Trains the cells of a vector index with `BalancedKMeans`, beside SuperKMeans's defaults."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from pyspark.sql import DataFrame, SparkSession
from sklearn.preprocessing import normalize
from superkmeans import SuperKMeans

import lake
from firesteel.ml.clustering import BalancedKMeans, FitReport
from results import Table, require, timed
from sessions import session
from workloads import Matrix, load

UNSEEN_ROWS = 15_000


def topics() -> Matrix:
    """Draw unit vectors, each 0.6 times one of 300 normal topics plus normal noise."""
    random, count = np.random.default_rng(0), 30_000 + UNSEEN_ROWS
    topic = random.standard_normal((300, 256))[random.integers(300, size=count)]
    return normalize(0.6 * topic + random.standard_normal(topic.shape)).astype(np.float32)


def cases(data: Path) -> Iterator[tuple[str, Matrix, list[int]]]:
    yield "Noisy topics", topics(), [1000]
    yield "`embeddings`", load(data, "embeddings"), [1000, 4096]
    yield "`sentences`", lake.sentences(data), [1000, 4096]
    yield "Large `lake`", lake.large(data), [4096, 32_768]


@contextmanager
def cached_arrays(spark: SparkSession, rows: Matrix) -> Iterator[DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        lake.write_rows(rows, Path(folder))
        frame = spark.read.parquet(folder).cache()
        frame.count()
        yield frame
        frame.unpersist(blocking=True)


def quality(unseen: Matrix, centers: Matrix) -> tuple[float, float]:
    """Return the mean cost, and k times the chance that two different rows share a cell."""
    # Copies are labelled once, since faiss's rounding could share them out among equal centres.
    distinct, copies = np.unique(unseen, axis=0, return_counts=True)
    costs, labels = faiss.knn(distinct, np.array(centers, np.float32), 1)
    sizes, count = np.bincount(labels.ravel(), copies), len(unseen)
    chance = np.sum(sizes * (sizes - 1)) / (count * (count - 1))
    return costs.ravel() @ copies / count, len(centers) * chance


def measure(data: Path) -> Table:
    columns = ("Rows", "k", "Trained by", "Fit (s)", "Without loading (s)", "Cost", "Imbalance")
    table, spark = Table(*columns), session()
    for name, rows, ks in cases(data):
        unseen, rows = np.split(np.random.default_rng(0).permutation(rows), [UNSEEN_ROWS])
        with cached_arrays(spark, rows) as frame:
            # This warms the JVM up.
            BalancedKMeans(k=300, maxRowsPerCenter=10).fit(frame)
            for k in ks:
                seconds, theirs = timed(partial(SuperKMeans(k, rows.shape[1]).train, rows))
                whole, model = timed(partial(BalancedKMeans(k=k).fit, frame))
                report, ours = FitReport.of(model), model.clusterCenters()
                require(len(ours) == k, f"{name} got {len(ours)} centres of {k}")
                loading = report.phaseSeconds[report.phases.index("loading")]
                for trainer, times, centers in [
                    ("SuperKMeans", (seconds, seconds), theirs),
                    ("Firesteel", (whole, whole - loading), ours),
                ]:
                    cost, imbalance = quality(unseen, centers)
                    table.add(name, f"{k:,}", trainer, *times, f"{cost:.4f}", f"{imbalance:.2f}")
    return table
