"""Fits once through each API with Firesteel on and off. The job knows only that setting."""

import numpy as np
from pyspark.ml.clustering import KMeans
from pyspark.ml.linalg import Vectors
from pyspark.mllib import clustering
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
points = np.random.default_rng(1).normal(size=(200, 3))
rows = spark.createDataFrame([(Vectors.dense(point),) for point in points], ["features"])
rdd = spark.sparkContext.parallelize(points, 2)


def centers():
    start = clustering.KMeansModel(list(points[:4]))
    old = clustering.KMeans.train(rdd, 4, maxIterations=3, initialModel=start)
    new = KMeans(k=3, seed=1, maxIter=3, solver="row").fit(rows)
    return [*old.clusterCenters, *new.clusterCenters()]


native = centers()
spark.conf.set("spark.firesteel.enabled", "false")
np.testing.assert_allclose(native, centers(), rtol=1e-9)
