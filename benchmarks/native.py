"""Runs Firesteel without Spark, through rust/examples/time_fit, which documents its input."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from workloads import Matrix

ITERATIONS = 20


class Runs(NamedTuple):
    #: Each run prints one line of JSON, with its times and its peak memory.
    reports: list[dict[str, Any]]
    #: The last run leaves these doubles, which for k-means are the centres.
    result: Matrix


def initial_centers(rows: Matrix, k: int) -> Matrix:
    """Draw k rows that differ from each other."""
    drawn = rows[np.random.default_rng(1).choice(rows.shape[0], 4 * k, replace=False)]
    drawn = drawn.toarray() if sparse.issparse(drawn) else drawn
    return drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]


@contextmanager
def prepared(
    program: Path,
    rows: Matrix,
    k: int,
    distance: str = "euclidean",
    iterations: int = ITERATIONS,
    centers: Matrix | None = None,
) -> Iterator[Callable[[int, dict[str, str]], Runs]]:
    """Write the input once, and lend a function that runs it so often, with these variables."""

    def run(count: int, variables: dict[str, str]) -> Runs:
        command = map(str, [program, folder, rows.shape[1], k, distance, iterations, count])
        output = subprocess.check_output([*command], env=os.environ | variables)
        return Runs([*map(json.loads, output.splitlines())], np.fromfile(f"{folder}/result.f64"))

    with tempfile.TemporaryDirectory() as folder:
        values = rows.data if sparse.issparse(rows) else rows
        values.tofile(f"{folder}/values.f{8 * values.itemsize}")
        if sparse.issparse(rows):
            rows.indices.astype(np.int32).tofile(f"{folder}/indices.i32")
            np.diff(rows.indptr).astype(np.int32).tofile(f"{folder}/entries.i32")
        if centers is not None:
            centers.astype(np.float64).tofile(f"{folder}/init.f64")
        yield run
