"""Runs a Connect client that lacks Firesteel: `connect_client.py URL DIRECTORY`.

The server should run two of its k-means fits of 200 rows natively.
"""

import faulthandler
import json
import sys
from pathlib import Path

import nearest_by
import numpy as np
from pyspark.ml.clustering import BisectingKMeans, GaussianMixture, KMeans, KMeansModel
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import PCA, StandardScaler
from pyspark.ml.linalg import Vectors
from pyspark.ml.stat import Correlation
from pyspark.sql import SparkSession

faulthandler.dump_traceback_later(100, exit=True)
url, directory = sys.argv[1:]
points = np.random.default_rng(1).normal(size=(200, 3))


def rows(spark):
    return spark.createDataFrame([(Vectors.dense(point),) for point in points], ["features"])


def fit(spark, estimator):
    return estimator.fit(rows(spark))


spark = SparkSession.builder.remote(url).getOrCreate()
estimator = KMeans(k=3, seed=1, maxIter=2, initMode="random", solver="row")
native = fit(spark, estimator)
pca, scaler = PCA(k=2, inputCol="features"), StandardScaler(inputCol="features")
components, deviations = fit(spark, pca).pc.toArray(), fit(spark, scaler).std.toArray()
others = [BisectingKMeans(k=3, seed=1, maxIter=2), GaussianMixture(seed=1, maxIter=2)]
sizes = [fit(spark, other).summary.clusterSizes for other in others]
evaluator = ClusteringEvaluator(distanceMeasure="cosine")
silhouette = evaluator.evaluate(native.summary.predictions)
correlations = Correlation.corr(rows(spark), "features").first()[0].toArray()
np.testing.assert_allclose(correlations, np.corrcoef(points.T), rtol=1e-9)
Path(directory, "plan").write_text(native.transform(rows(spark).repartition(2))._explain_string())
spark.conf.set("spark.firesteel.enabled", "false")
stock = fit(spark, estimator)
np.testing.assert_allclose(native.clusterCenters(), stock.clusterCenters(), rtol=1e-9)
np.testing.assert_allclose(silhouette, evaluator.evaluate(stock.summary.predictions), rtol=1e-9)
assert native.summary.clusterSizes == stock.summary.clusterSizes
assert sizes == [fit(spark, other).summary.clusterSizes for other in others]
assert native.summary.predictions.count() == len(points)
np.testing.assert_allclose(components, fit(spark, pca).pc.toArray(), rtol=1e-9)
np.testing.assert_allclose(deviations, points.std(axis=0, ddof=1), rtol=1e-9)

# What the server saves for this client must open without Firesteel.
saved = {"clustering.KMeans": estimator, "feature.PCA": pca, "feature.StandardScaler": scaler}
saved["evaluation.ClusteringEvaluator"] = evaluator
saved.update({f"clustering.{type(other).__name__}": other for other in others})
for name, one in saved.items():
    one.save(f"{directory}/{name}")
    [metadata] = Path(directory, name, "metadata").glob("part-*")
    assert json.loads(metadata.read_text())["class"] == f"org.apache.spark.ml.{name}"
assert KMeans.load(f"{directory}/clustering.KMeans").getK() == 3
assert PCA.load(f"{directory}/feature.PCA").getK() == 2
loaded = ClusteringEvaluator.load(f"{directory}/evaluation.ClusteringEvaluator")
assert loaded.getDistanceMeasure() == "cosine"
native.save(f"{directory}/model")
loaded = KMeansModel.load(f"{directory}/model")
np.testing.assert_array_equal(loaded.clusterCenters(), native.clusterCenters())

# Firesteel was switched off only in this session, so the next one must have it again.
del native, stock, loaded
spark.stop()
spark = SparkSession.builder.remote(url).getOrCreate()
# With no room for models, Spark 4.1 and later move each to disk, and load it again to use it.
spark.conf.set("spark.connect.session.connectML.mlCache.memoryControl.maxInMemorySize", "1")
fit(spark, estimator)

# This table's type allows nulls. Its fits have another count of rows, which the log shows.
arrays = spark.createDataFrame([(p.tolist(),) for p in points[:99]], "features array<double>")
for one in [estimator, *others]:
    model = one.fit(arrays)
    labels = model.transform(arrays).select("prediction").collect()
    model.write().overwrite().save(f"{directory}/of-arrays")
    again = type(model).load(f"{directory}/of-arrays").transform(arrays)
    assert again.select("prediction").collect() == labels
assert -1 < evaluator.evaluate(again) < 1
del model, again
if hasattr(arrays, "nearestByJoin") and spark.conf.get("spark.sql.extensions", ""):
    nearest_by.check(spark)
spark.stop()
