"""Train and fill a faiss IndexIVFPQ with Spark, and let it answer some queries.

spark-submit --jars JAR --py-files JAR vector_index.py PARQUET K BYTES INDEX [even]

PARQUET has a whole number `id` and an array `features`, and its first rows serve as queries. The
index has K cells and BYTES bytes for each row, and becomes the local file INDEX. Rows with a null
are left out. With `even`, the cells are of similar size and found much sooner, at some cost in
recall. The driver needs faiss-cpu.
"""

import itertools
import sys
from typing import Any

import faiss
import numpy as np
from pyspark.sql import DataFrame, SparkSession

from firesteel.ml.clustering import BalancedKMeans, KMeans
from firesteel.ml.feature import ProductQuantizer, ProductQuantizerModel


def train(rows: DataFrame, k: int, code_bytes: int, is_even: bool) -> ProductQuantizerModel:
    """Find the cells, and then the codebooks for the rows' residuals from their cells."""
    cells = (BalancedKMeans if is_even else KMeans)(k=k, seed=1).fit(rows)
    return ProductQuantizer(numSubspaces=code_bytes, coarseModel=cells, cellCol="cell").fit(rows)


def empty_index(model: ProductQuantizerModel) -> Any:
    """Put the centres and codebooks into an index, in place of faiss's own training."""
    centers = np.array(model.getCoarseModel().clusterCenters(), np.float32)
    cells = faiss.IndexFlatL2(model.numFeatures)
    cells.add(centers)
    index = faiss.IndexIVFPQ(cells, model.numFeatures, len(centers), model.getNumSubspaces(), 8)
    faiss.copy_array_to_vector(model.codebooks.astype(np.float32).ravel(), index.pq.centroids)
    index.is_trained = True
    index.precompute_table()
    return index


def add(index: Any, model: ProductQuantizerModel, rows: DataFrame) -> None:
    """Encode the rows on the executors, so that only their codes come to the driver."""
    coded = model.transform(rows).select("id", "cell", "code").toLocalIterator(True)
    while batch := list(itertools.islice(coded, 100_000)):
        # faiss takes the number of a row's cell in front of its code.
        width = index.coarse_code_size()
        codes = b"".join(row.cell.to_bytes(width, "little") + row.code for row in batch)
        ids = np.array([row.id for row in batch], np.int64)
        index.add_sa_codes(np.frombuffer(codes, np.uint8).reshape(len(ids), -1), ids)


if __name__ == "__main__":
    _, path, k, code_bytes, index_file, *options = sys.argv
    spark = SparkSession.builder.appName("Vector index").getOrCreate()
    rows = spark.read.parquet(path).dropna(subset=["id", "features"])
    model = train(rows, int(k), int(code_bytes), is_even=options == ["even"])
    index = empty_index(model)
    add(index, model, rows)
    faiss.write_index(index, index_file)

    queries = rows.head(5)
    index.nprobe = 8
    _, found = index.search(np.array([row.features for row in queries], np.float32), 3)
    answers = [(query.id, ids) for query, ids in zip(queries, found.tolist())]
    spark.createDataFrame(answers, "query long, nearest array<long>").show(truncate=False)
