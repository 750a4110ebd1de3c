"""Build an inverted-file index of vectors, and search a few of its cells for each query.

spark-submit --jars JAR --py-files JAR vector_index.py PARQUET K INDEX

PARQUET has an `id` and an array `features`. Its first rows serve as queries.
"""

import sys

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as sql

from firesteel.ml.clustering import KMeans, KMeansModel
from firesteel.ml.functions import nearest_centers


def build(rows: DataFrame, k: int, index: str) -> KMeansModel:
    """Write each row to the folder of its cell, which is its nearest centre."""
    model = KMeans(k=k, seed=1, predictionCol="cell").fit(rows)
    model.transform(rows).repartition("cell").write.partitionBy("cell").parquet(index)
    return model


def search(model: KMeansModel, cells: DataFrame, queries: DataFrame, probes: int) -> DataFrame:
    """Find each query's three nearest rows in its `probes` nearest cells."""
    probed = queries.select(
        sql.col("id").alias("query"),
        sql.col("features").alias("wanted"),
        sql.explode(nearest_centers(model, "features", probes)["cluster"]).alias("cell"),
    )
    squares = sql.zip_with("features", "wanted", lambda a, b: (a - b) * (a - b))
    distance = sql.sqrt(sql.aggregate(squares, sql.lit(0.0), lambda total, x: total + x))
    pairs = cells.join(sql.broadcast(probed), "cell").select(
        "query", "id", distance.alias("distance")
    )
    rank = sql.row_number().over(Window.partitionBy("query").orderBy("distance", "id"))
    return pairs.withColumn("rank", rank).where("rank <= 3")


if __name__ == "__main__":
    _, path, k, index = sys.argv
    spark = SparkSession.builder.appName("Vector index").getOrCreate()
    rows = spark.read.parquet(path)
    model = build(rows, int(k), index)
    search(model, spark.read.parquet(index), rows.limit(5), probes=8).sort("query", "rank").show()
