"""Holds the helpers that the tests of the `firesteel` command share."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.clustering import KMeansModel
from pyspark.sql import SparkSession

from firesteel._cli import main

soak = pytest.mark.soak


@pytest.fixture
def in_own_folder(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    # A real command has its own session, but here the next one would inherit these settings.
    session.conf.unset("spark.sql.parquet.enableVectorizedReader")
    session.conf.unset("spark.sql.sources.partitionColumnTypeInference.enabled")


@pytest.fixture
def session():
    return SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()


def write(rows, name="in.csv", encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)


def read(path, **dialect):
    """Returns the rows of a CSV file, or of a folder that has one."""
    [part] = Path(path).glob("*.csv") if Path(path).is_dir() else [Path(path)]
    with part.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, **dialect))


def absolute(path):
    return str(Path(path).absolute())


def fit(*options, **places):
    """Fits the columns as they are, unless `--auto` is among the options."""
    return fit_by_default("--no-auto", *options, **places)


def fit_by_default(*options, source="in.csv", k="2"):
    return main(["fit", source, "--k", k, "--master", "local[2]", *options])


def predict(*options, source="new.csv", output="out.csv", fitted="in-kmeans"):
    return main(["predict", fitted, source, "--output", output, "--master", "local[2]", *options])


def centres(folder="in-kmeans"):
    return sorted(map(list, KMeansModel.load(absolute(f"{folder}/model")).clusterCenters()))


def save_parquet(path, columns, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def case(*values, name, quick=False):
    return pytest.param(*values, id=name, marks=[] if quick else soak)
