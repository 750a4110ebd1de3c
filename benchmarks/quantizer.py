"""Times `ProductQuantizer` beside faiss's, and compares their errors and their indexes' recall."""

import runpy
from collections.abc import Callable
from functools import reduce
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import faiss
import numpy as np
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import monotonically_increasing_id

from firesteel.ml.feature import ProductQuantizer
from results import ROOT, Table, require, timed, times
from sessions import session
from workloads import Matrix

SUBSPACES = {"lake": 48, "embeddings": 32}
COPIES = 4
CELLS, PROBES, SCANNED, QUERIES = 1024, 16, 1500, 5000


def matrix(file: Path) -> Matrix:
    return np.stack(pq.read_table(file, columns=["features"])["features"].to_numpy())


def seconds(work: Callable[[], object], warming: int) -> float:
    return median([timed(work)[0] for _ in range(warming + 3)][warming:])


def error(quantizer: Any, rows: Matrix) -> float:
    decoded = quantizer.decode(quantizer.compute_codes(rows))
    return float(np.square(decoded - rows, dtype=np.float64).sum(axis=1).mean())


def recall(index: Any, rows: Matrix, queries: Matrix, true: Matrix) -> float:
    """Return the share of the ten results that are as near as the `true` tenth, so ties count."""
    found = index.search(queries, 10)[1]
    ours, limits = (np.square(rows[ids] - queries[:, None]).sum(axis=2) for ids in (found, true))
    return float(np.mean((found >= 0) & (ours <= limits.max(axis=1, keepdims=True))))


def race(table: Table, name: str, frame: DataFrame, rows: Matrix, unseen: Matrix) -> None:
    estimator, fits = ProductQuantizer(numSubspaces=SUBSPACES[name]), []
    theirs, ours = (faiss.ProductQuantizer(rows.shape[1], SUBSPACES[name], 8) for _ in range(2))
    training = (
        seconds(lambda: theirs.train(rows), 0),
        seconds(lambda: fits.append(estimator.fit(frame)), 2),
    )
    coded = fits[0].transform(frame).select("code")
    # Encoding is timed on more rows, since starting a query takes as long as 20,000 of them.
    write = (
        fits[0]
        .transform(reduce(DataFrame.union, [frame] * COPIES))
        .select("code")
        .write.format("noop")
        .mode("append")
        .save
    )
    copies = np.tile(rows, (COPIES, 1))
    encoding = seconds(lambda: theirs.compute_codes(copies), 0), seconds(write, 3)

    faiss.copy_array_to_vector(fits[0].codebooks.astype(np.float32).ravel(), ours.centroids)
    codes = np.array([row.code for row in coded.head(5000)], np.uint8)
    # faiss settles near-ties in f32.
    require(np.mean(codes == ours.compute_codes(rows[:5000])) > 0.999, f"the codes of {name}")
    for measure, (slow, fast) in (("Training (s)", training), ("Encoding (s)", encoding)):
        table.add(f"`{name}`", measure, slow, fast, times(slow / fast))
    table.add(f"`{name}`", "Error", *(f"{error(it, unseen):.5f}" for it in (theirs, ours)), "")


def recalls(table: Table, name: str, frame: DataFrame, rows: Matrix, unseen: Matrix) -> None:
    example = runpy.run_path(str(ROOT / "spark-examples/python/vector_index.py"))
    numbered, indexes = frame.coalesce(1).withColumn("id", monotonically_increasing_id()), {}
    for is_even in (False, True):
        model = example["train"](frame, CELLS, SUBSPACES[name], is_even)
        indexes[is_even] = example["empty_index"](model)
        example["add"](indexes[is_even], model, numbered)
    # With `np`, faiss does not spend time on reordering its codebooks, which changes no result.
    theirs: Any = faiss.index_factory(rows.shape[1], f"IVF{CELLS},PQ{SUBSPACES[name]}np")
    theirs.train(rows)
    theirs.add(rows)
    queries = unseen[:: len(unseen) // QUERIES]
    true = faiss.knn(queries, rows, 10)[1]
    # Even cells are smaller where the queries are, so equal probes do not mean equal work.
    efforts = {f"{PROBES} cells": (PROBES, 0), f"{SCANNED:,} rows": (CELLS // 8, SCANNED)}
    for (is_even, ours), (effort, limits) in product(indexes.items(), efforts.items()):
        theirs.nprobe, theirs.max_codes = ours.nprobe, ours.max_codes = limits
        found = (f"{recall(index, rows, queries, true):.4f}" for index in (theirs, ours))
        table.add(f"`{name}`", f"Recall@10 in {effort}" + ", `even`" * is_even, *found, "")


def load(spark: SparkSession, folder: Path) -> tuple[DataFrame, Matrix, Matrix]:
    """Return all files but one, cached and as a matrix in the same order, and that one's rows."""
    unseen, *files = sorted(folder.glob("*.parquet"))
    frame = spark.read.parquet(*map(str, files)).select("features").cache()
    arrays: Any = frame.toPandas()
    return frame, np.stack(arrays["features"]), matrix(unseen)


def measure(data: Path) -> Table:
    table, spark = Table("Workload", "Measure", "faiss", "Firesteel", "Speed-up"), session()
    spark.conf.set("spark.firesteel.predict.enabled", "true")
    spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
    for name in SUBSPACES:
        frame, rows, unseen = load(spark, data / name)
        race(table, name, frame, rows, unseen)
        recalls(table, name, frame, rows, unseen)
        frame.unpersist()
    return table
