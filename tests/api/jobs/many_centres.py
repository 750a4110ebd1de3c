"""Starts a fit from as many centres and columns as its arguments say, and then from its model."""

import sys

import numpy as np
from pyspark.sql import SparkSession

from firesteel.ml.clustering import KMeans

k, columns = map(int, sys.argv[1:])
spark = SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()
centers = np.random.default_rng(1).normal(size=(k, columns))
rows = spark.range(0, 8, 1, 1).selectExpr(f"array_repeat(double(id), {columns}) features")
model = KMeans(k=k, maxIter=0, initialCenters=centers).fit(rows)
again = KMeans().setInitialCenters(model).getInitialCenters()
assert len(again) == k and all(map(np.array_equal, again, centers))
print("The centres came back unchanged.")
