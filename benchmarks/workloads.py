"""Writes one of the benchmarks' data sets: `workloads.py OUT_DIR NAME`.

It becomes OUT_DIR/NAME/ (Parquet with the column `features`, which Spark reads directly) and
OUT_DIR/NAME.npy or NAME.npz (the same rows, for libraries that read NumPy).

`images` needs Debian's dataset-fashion-mnist; `text` and `embeddings` need wordnet-base.
"""

import gzip
import itertools
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.types import ArrayType, DataType, FloatType, StructType
from scipy import sparse
from sklearn.datasets import load_sample_images
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

# A matrix is a NumPy array or a SciPy CSR matrix.
Matrix = Any

PARQUET_FILES = 4


def images() -> Matrix:
    """Return the 70,000 pictures of Fashion-MNIST (Zalando Research), of 784 pixels each."""
    folder = Path("/usr/share/datasets/fashion-mnist")
    files = [folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    parts = [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=16) for f in files]
    return np.concatenate(parts).reshape(-1, 28 * 28) / 255


def pixels() -> Matrix:
    """Return the 546,560 colours of scikit-learn's two sample photographs."""
    return np.concatenate(load_sample_images().images).reshape(-1, 3) / 255


def glosses() -> list[str]:
    """Return the glosses of WordNet 3.0 (Princeton University)."""
    files = (Path(f"/usr/share/wordnet/data.{part}") for part in ("noun", "verb", "adj", "adv"))
    lines = (line for file in files for line in file.read_text().splitlines())
    # The indented lines are the licence.
    return [line.partition("|")[2] for line in lines if not line.startswith(" ")]


def text() -> Matrix:
    """Return the sparse TF-IDF rows of the glosses."""
    rows = TfidfVectorizer().fit_transform(glosses()).sorted_indices()
    return rows[np.diff(rows.indptr) > 0]


def embeddings() -> Matrix:
    """Reduce `text` to 256 floats of unit length, by latent semantic analysis."""
    rows = TruncatedSVD(256, random_state=0).fit_transform(text())
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    usable = lengths[:, 0] > 1e-9
    return (rows[usable] / lengths[usable]).astype(np.float32)


def tall() -> Matrix:
    """Draw rows from overlapping Gaussians of unequal size and spread."""
    rows, columns, sources = 5_000_000, 20, 30
    random = np.random.default_rng(0)
    means = random.normal(0, 2, (sources, columns))
    spreads = random.uniform(0.7, 2.5, (sources, 1))
    source = random.choice(sources, rows, p=random.dirichlet(np.full(sources, 2.0)))
    return means[source] + random.standard_normal((rows, columns)) * spreads[source]


@dataclass(frozen=True)
class Workload:
    make: Callable[[], Matrix]
    k: int
    distance: str = "euclidean"


WORKLOADS = {
    "images": Workload(images, k=100),
    "pixels": Workload(pixels, k=256),
    "text": Workload(text, k=100, distance="cosine"),
    "embeddings": Workload(embeddings, k=1000),
    "tall": Workload(tall, k=50),
}


def load(data: Path, name: str) -> Matrix:
    path = data / f"{name}.npy"
    return np.load(path) if path.exists() else sparse.load_npz(path.with_suffix(".npz"))


def _list_of(element: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", element, nullable=False))


def _lists(offsets: Matrix, values: Matrix) -> pa.Array:
    list_type = _list_of(pa.from_numpy_dtype(values.dtype))
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values, type=list_type)


def _features(rows: Matrix) -> tuple[pa.Array, DataType]:
    """Return the column and its Spark type, which is array<float> for floats and else Vector."""
    count, columns = rows.shape
    if sparse.issparse(rows):
        size = pa.array(np.full(count, columns, np.int32))
        indices, values = _lists(rows.indptr, rows.indices), _lists(rows.indptr, rows.data)
    else:
        size, indices = pa.nulls(count, pa.int32()), pa.nulls(count, _list_of(pa.int32()))
        values = _lists(np.arange(count + 1) * columns, rows.ravel())
        if rows.dtype == np.float32:
            return values, ArrayType(FloatType(), containsNull=False)
    is_dense = pa.array(np.full(count, not sparse.issparse(rows), np.int8))
    parts = {"type": is_dense, "size": size, "indices": indices, "values": values}
    fields = [pa.field(name, part.type, nullable=name != "type") for name, part in parts.items()]
    return pa.StructArray.from_arrays(list(parts.values()), fields=fields), VectorUDT()


def write(name: str, out: Path) -> None:
    rows = WORKLOADS[name].make()
    (out / name).mkdir(parents=True, exist_ok=True)
    cuts = np.linspace(0, rows.shape[0], PARQUET_FILES + 1).astype(int)
    for part, (start, end) in enumerate(itertools.pairwise(cuts)):
        column, spark_type = _features(rows[start:end])
        schema = json.dumps(StructType().add("features", spark_type).jsonValue())
        metadata = {"org.apache.spark.sql.parquet.row.metadata": schema}
        table = pa.table({"features": column}, metadata=metadata)
        pq.write_table(table, out / name / f"part-{part}.parquet")
        if name == "tall":
            # The job `segments` needs the same rows as plain columns, which it assembles.
            plain = pa.table({f"c{at}": values for at, values in enumerate(rows[start:end].T)})
            (out / "table").mkdir(exist_ok=True)
            pq.write_table(plain, out / "table" / f"part-{part}.parquet")
    # This file comes last, since make takes it as the sign that the workload is complete.
    if sparse.issparse(rows):
        sparse.save_npz(out / f"{name}.npz", rows)
    else:
        np.save(out / f"{name}.npy", rows)
    print(f"{name}: {rows.shape[0]:,} x {rows.shape[1]:,} {rows.dtype}")


if __name__ == "__main__":
    write(sys.argv[2], Path(sys.argv[1]))
