"""Runs Firesteel's k-means without Spark, through rust/examples/time_fit."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse

from workloads import Matrix

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "target/release/examples"
ITERATIONS = 20


@dataclass
class Run:
    # Of the iterations and the last pass, without loading.
    seconds: float
    isa: str
    screened: float
    peak_bytes: int
    centres: Matrix


def initial_centres(rows: Matrix, k: int) -> Matrix:
    """k distinct rows."""
    drawn = rows[np.random.default_rng(1).choice(rows.shape[0], 4 * k, replace=False)]
    drawn = drawn.toarray() if sparse.issparse(drawn) else drawn
    return drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]


def write_rows(rows: Matrix, folder: Path) -> None:
    values = rows.data if sparse.issparse(rows) else rows
    values.tofile(folder / f"values.f{8 * values.itemsize}")
    if sparse.issparse(rows):
        rows.indices.astype(np.int32).tofile(folder / "indices.i32")
        np.diff(rows.indptr).astype(np.int32).tofile(folder / "entries.i32")


def time_fit(
    program: Path,
    *arguments: object,
    without: str = "",
    budget: int | None = None,
    variables: dict[str, str] | None = None,
) -> list[dict[str, Any]]:
    """The report of each fit. `without` names optimisations to switch off, as ablation.py does."""
    command = [str(word) for word in (program, *arguments)]
    environment = {**os.environ, **(variables or {}), "FIRESTEEL_WITHOUT": without}
    if budget:
        environment["FIRESTEEL_BUDGET"] = str(budget)
    lines = subprocess.check_output(command, text=True, env=environment).splitlines()
    return [json.loads(line) for line in lines]


def iterate(rows: Matrix, centres: Matrix, isa: str | None = None, runs: int = 3) -> Run:
    k, columns = centres.shape
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_rows(rows, folder)
        centres.astype(np.float64).tofile(folder / "init.f64")
        arguments = [folder, columns, k, "euclidean", ITERATIONS, runs, *([isa] if isa else [])]
        reports = time_fit(EXAMPLES / "time_fit", *arguments)
        return Run(
            seconds=median(report["seconds"] - report["loading"] for report in reports),
            isa=reports[0]["isa"],
            screened=reports[0]["screened"],
            peak_bytes=reports[0]["peak_bytes"],
            centres=np.fromfile(folder / "result.f64").reshape(k, columns),
        )
