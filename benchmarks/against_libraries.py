"""Twenty iterations from given centres, against the single-machine libraries."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearnex.cluster import KMeans as OneDalKMeans
from superkmeans import SuperKMeans

import native
from results import Table, require, timed, times
from workloads import WORKLOADS, Matrix

EXACT = ("scikit-learn", "oneDAL", "faiss")
# f32 peers settle near-ties otherwise, and scikit-learn refills empty clusters.
COST_TOLERANCE = 2e-3


def with_estimator(estimator: Any, rows: Matrix, centres: Matrix) -> Matrix:
    model = estimator(
        len(centres), init=centres.copy(), n_init=1, max_iter=native.ITERATIONS, tol=0
    )
    return model.fit(rows).cluster_centers_


def with_faiss(rows: Matrix, centres: Matrix) -> Matrix:
    k, columns = centres.shape
    model = faiss.Kmeans(columns, k, niter=native.ITERATIONS, max_points_per_centroid=len(rows))
    model.train(rows, init_centroids=centres)
    return model.centroids


def with_superkmeans(rows: Matrix, centres: Matrix) -> Matrix:
    everything = {"sampling_fraction": 1.0, "max_points_per_cluster": 10**6}
    steps = {"iters": native.ITERATIONS, "early_termination": False, "hierarchical": False}
    return SuperKMeans(*centres.shape, **everything, **steps).train(rows)


def peers(rows: Matrix, centres: Matrix) -> Iterator[tuple[str, Callable[[], Matrix]]]:
    """Each gets the rows as f32, its fastest form, converted before the clock starts."""
    rows, centres = rows.astype(np.float32), centres.astype(np.float32)
    yield "scikit-learn", partial(with_estimator, KMeans, rows, centres)
    yield "oneDAL", partial(with_estimator, OneDalKMeans, rows, centres)
    if not sparse.issparse(rows):
        yield "faiss", partial(with_faiss, rows, centres)
        yield "SuperKMeans", partial(with_superkmeans, rows, centres)


def cost(rows: Matrix, centres: Matrix) -> float:
    """On at most 20,000 evenly spaced rows, in f64."""
    sample = rows[:: rows.shape[0] // 20_000 + 1].astype(np.float64)
    return float(np.sum(pairwise_distances_argmin_min(sample, centres.astype(np.float64))[1] ** 2))


def iterations(data: Path) -> Table:
    table = Table(
        "Against libraries for one machine",
        f"""This compares Firesteel's native code, without Spark, with libraries for one machine.
        Each runs twenty iterations on two threads, with Euclidean distance. The times are in
        seconds and leave out loading. The other libraries run once, on f32 rows. Firesteel, whose
        result is exact in f64, gives the median of three fits.

        The speed-up is over the fastest of scikit-learn, oneDAL and faiss. They start from the same
        centres as Firesteel, and their costs must be within {COST_TOLERANCE:g} relative of its
        cost. SuperKMeans is listed apart, because it is approximate and draws its own centres.

        "Distances computed" is the share of all row-to-centre distances that Firesteel could not
        skip. "Memory" is its peak native memory, divided by the size of the rows as f64.""",
        [
            "Workload",
            *EXACT,
            "SuperKMeans",
            "Firesteel",
            "with AVX2",
            "Speed-up",
            "over SuperKMeans",
            "Distances computed",
            "Memory",
        ],
    )
    for name, workload in WORKLOADS.items():
        dense = data / f"{name}.npy"
        rows = np.load(dense) if dense.exists() else sparse.load_npz(data / f"{name}.npz")
        centres = native.initial_centres(rows, workload.k)
        ours = native.iterate(rows, centres)
        narrow = native.iterate(rows, centres, "avx2", runs=1) if ours.isa == "avx512" else ours
        require(np.array_equal(ours.centres, narrow.centres), "AVX2 gives other bits")
        our_cost, seconds = cost(rows, ours.centres), {}
        for peer, run in peers(rows, centres):
            seconds[peer], found = timed(run)
            gap = abs(cost(rows, found) / our_cost - 1)
            require(peer not in EXACT or gap < COST_TOLERANCE, f"{peer} is {gap:.1e} off on {name}")
        table.figures[name] = min(seconds.get(peer, np.inf) for peer in EXACT) / ours.seconds
        table.add(
            f"`{name}`",
            *(seconds.get(peer, "-") for peer in (*EXACT, "SuperKMeans")),
            ours.seconds,
            "-" if narrow is ours else narrow.seconds,
            times(table.figures[name]),
            times(seconds["SuperKMeans"] / ours.seconds) if dense.exists() else "-",
            f"{ours.screened:.0%}",
            f"{ours.peak_bytes / (8 * rows.size):.2f}x" if dense.exists() else "-",
        )
    return table
