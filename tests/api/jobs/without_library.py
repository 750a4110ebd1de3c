"""Checks that a jar without a library for this platform falls back, or fails in strict mode."""

import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

from firesteel.ml.clustering import KMeans
from firesteel.ml.neighbors import near_duplicates

spark = SparkSession.builder.getOrCreate()
rows = VectorAssembler(inputCols=["id"], outputCol="features").transform(spark.range(0, 8, 1, 1))
estimator = KMeans(initMode="random", maxIter=1, solver="row")
assert sum(estimator.fit(rows).summary.clusterSizes) == 8
marked = near_duplicates(rows, "features", "id", 1, "euclidean")
assert marked.where("duplicate_of = id - 1").count() == 7

spark.conf.set("spark.firesteel.strict", "true")
with pytest.raises(Exception, match=r"spark.firesteel.strict forbids falling back.*linux-"):
    estimator.fit(rows)

spark.conf.set("spark.firesteel.enabled", "false")
assert sum(estimator.fit(rows).summary.clusterSizes) == 8
