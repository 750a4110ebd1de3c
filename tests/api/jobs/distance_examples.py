"""Runs the examples that measure distances on rows with a known answer. drop_in.py runs these."""

import re
import runpy
import sys
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances

EXAMPLES = Path(__file__).parents[3] / "spark-examples/python"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns the cells of the table that the example shows."""
    spark = SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()

    def run_example(name, points, *arguments, as_vectors=False):
        rows = spark.createDataFrame(enumerate(points.tolist()), "id long, features array<double>")
        if as_vectors:
            rows = rows.withColumn("features", array_to_vector("features"))
        rows.coalesce(1).write.parquet(f"{tmp_path}/rows")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", [name, f"{tmp_path}/rows", *map(str, arguments)])
            runpy.run_path(f"{EXAMPLES}/{name}.py", run_name="__main__")
        lines = re.findall(r"^\|(.*)\|$", capsys.readouterr().out, re.MULTILINE)
        return [[cell.strip() for cell in line.split("|")] for line in lines[1:]]

    return run_example


def test_outliers_are_flagged_even_where_they_get_a_centre(run):
    points, _ = make_blobs(300, n_features=6, centers=3, center_box=(-30, 30), random_state=1)
    points[7] += 10_000
    points[200, 0] += 12
    assert [row[0] for row in run("outliers", points, 4, as_vectors=True)] == ["7", "200"]


def test_near_duplicates_are_dropped_and_nothing_else(run, tmp_path):
    random = np.random.default_rng(1)
    originals = random.normal(size=(200, 16))
    copies = 3 * originals[:100] + random.normal(0, 0.15, (100, 16))
    run("deduplicate", np.concatenate([originals, copies]), tmp_path / "kept")
    assert sorted(pd.read_parquet(tmp_path / "kept")["id"]) == list(range(200))


@pytest.mark.parametrize("options", [[], ["even"]])
def test_an_index_finds_the_true_neighbours_in_a_few_of_its_cells(run, tmp_path, options):
    points, _ = make_blobs(2000, n_features=4, centers=5, random_state=1)
    # More than 256 cells need two bytes for a cell's number.
    found = run("vector_index", points, 300, 4, tmp_path / "index", *options)
    expected = pairwise_distances(points, points).argsort(axis=1)[:, :3]
    assert [row[1] for row in found] == [str(ids) for ids in expected[:5].tolist()]
    index = faiss.read_index(f"{tmp_path}/index")
    assert (type(index), index.nlist, index.ntotal) == (faiss.IndexIVFPQ, 300, 2000)
    index.nprobe = 8
    assert np.mean(index.search(points, 3)[1] == expected) > 0.95
