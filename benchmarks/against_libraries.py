"""Times twenty iterations from given centres, beside the libraries for one machine."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import faiss
import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearnex.cluster import KMeans as OneDalKMeans
from superkmeans import SuperKMeans

import native
from results import ROOT, Table, require, timed, times
from workloads import WORKLOADS, Matrix, load

EXACT = ("scikit-learn", "oneDAL", "faiss")
# The libraries settle near-ties in f32, and scikit-learn refills empty clusters, so costs differ.
COST_TOLERANCE = 2e-3


def with_estimator(estimator: Any, rows: Matrix, centers: Matrix) -> Matrix:
    model = estimator(
        len(centers), init=centers.copy(), n_init=1, max_iter=native.ITERATIONS, tol=0
    )
    return model.fit(rows).cluster_centers_


def with_faiss(rows: Matrix, centers: Matrix) -> Matrix:
    k, columns = centers.shape
    model = faiss.Kmeans(columns, k, niter=native.ITERATIONS, max_points_per_centroid=len(rows))
    model.train(rows, init_centroids=centers)
    return model.centroids


def with_superkmeans(rows: Matrix, centers: Matrix) -> Matrix:
    everything = {"sampling_fraction": 1.0, "max_points_per_cluster": 10**6}
    steps = {"iters": native.ITERATIONS, "early_termination": False, "hierarchical": False}
    return SuperKMeans(*centers.shape, **everything, **steps).train(rows)


def peers(rows: Matrix, centers: Matrix) -> Iterator[tuple[str, Callable[[], Matrix]]]:
    """Yield each library's fit. The rows become f32, its fastest form, before the clock starts."""
    rows, centers = rows.astype(np.float32), centers.astype(np.float32)
    yield "scikit-learn", partial(with_estimator, KMeans, rows, centers)
    yield "oneDAL", partial(with_estimator, OneDalKMeans, rows, centers)
    if not sparse.issparse(rows):
        yield "faiss", partial(with_faiss, rows, centers)
        yield "SuperKMeans", partial(with_superkmeans, rows, centers)


def cost(rows: Matrix, centers: Matrix) -> float:
    """Measure the cost in f64, on at most 20,000 evenly spaced rows."""
    sample = rows[:: rows.shape[0] // 20_000 + 1].astype(np.float64)
    return float(np.sum(pairwise_distances_argmin_min(sample, centers.astype(np.float64))[1] ** 2))


def measure(data: Path) -> Table:
    table = Table("Workload", *EXACT, "SuperKMeans", "Firesteel", "Speed-up")
    program = ROOT / "target/release/examples/time_fit"
    for name, workload in WORKLOADS.items():
        rows = load(data, name)
        centers = native.initial_centers(rows, workload.k)
        with native.prepared(program, rows, workload.k, centers=centers) as time_fit:
            reports, result = time_fit(3, {})
        our_seconds = median(report["seconds"] - report["loading"] for report in reports)
        our_cost, seconds = cost(rows, result.reshape(centers.shape)), {}
        for peer, run in peers(rows, centers):
            seconds[peer], found = timed(run)
            gap = abs(cost(rows, found) / our_cost - 1)
            require(peer not in EXACT or gap < COST_TOLERANCE, f"{peer} is {gap:.1e} off on {name}")
        ratio = min(seconds.get(peer, np.inf) for peer in EXACT) / our_seconds
        theirs = (seconds.get(peer, "-") for peer in (*EXACT, "SuperKMeans"))
        table.add(f"`{name}`", *theirs, our_seconds, times(ratio))
    return table
