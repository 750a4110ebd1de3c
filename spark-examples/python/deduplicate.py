"""Drop rows whose embedding nearly equals an earlier one's, without comparing all pairs.

spark-submit --jars JAR --py-files JAR deduplicate.py PARQUET K OUTPUT

PARQUET has a number `id` and an array `features`. Choose K for a few thousand rows to a cluster.
"""

import sys
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from firesteel.ml.clustering import KMeans
from firesteel.ml.functions import nearest_centers

LEAST_COSINE = 0.99


def duplicates_among(cluster: Any) -> Any:
    cluster = cluster.sort_values("id")
    vectors = np.stack(list(cluster["features"]))
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    repeats_an_earlier_row = np.tril(vectors @ vectors.T >= LEAST_COSINE, -1).any(axis=1)
    return cluster.loc[repeats_an_earlier_row, ["id"]]


def deduplicated(rows: DataFrame, k: int) -> DataFrame:
    model = KMeans(k=k, distanceMeasure="cosine", seed=1).fit(rows)
    # Each row joins two clusters, so that two rows on either side of a border still meet.
    clusters = sql.explode(nearest_centers(model, "features", 2)["cluster"]).alias("cluster")
    groups = rows.select("id", "features", clusters).groupBy("cluster")
    return rows.join(groups.applyInPandas(duplicates_among, "id long"), "id", "left_anti")


if __name__ == "__main__":
    _, path, k, output = sys.argv
    spark = SparkSession.builder.appName("Deduplicate").getOrCreate()
    deduplicated(spark.read.parquet(path), int(k)).write.parquet(output)
