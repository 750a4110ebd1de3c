"""Clusters a table of embeddings beside a plugin: `lake_table.py delta|iceberg|comet`."""

import sys

import numpy as np
from pyspark.ml import clustering, evaluation
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession

from firesteel.ml.clustering import KMeans
from firesteel.ml.evaluation import ClusteringEvaluator

# Deleted rows stay in the files of these tables, and only their readers know to skip them.
TABLES = {
    "delta": "delta tblproperties ('delta.enableDeletionVectors' = 'true')",
    "iceberg": "iceberg tblproperties ('write.delete.mode' = 'merge-on-read')",
    "comet": "parquet",
}

plugin = sys.argv[1]
spark = SparkSession.builder.getOrCreate()
spark.sql(
    f"create table default.embeddings using {TABLES[plugin]} as select id, int(id % 3) weight, "
    "transform(sequence(1, 40), i -> float(sin(id % 5 * i) + cos(id * i) / 9)) features "
    "from range(0, 10000, 1, 2)"
)
if plugin == "comet":
    rows = spark.table("default.embeddings").where("id % 10 != 7")
    assert "Comet" in rows._jdf.queryExecution().executedPlan().toString()
else:
    spark.sql("delete from default.embeddings where id % 10 = 7")
    rows = spark.table("default.embeddings")
assert rows.schema["features"].dataType.containsNull
# MLlib zips two readings of a partition, which fails on an Iceberg table with deleted rows.
vectors = rows.withColumn("features", array_to_vector("features")).localCheckpoint()

for weights in ({}, {"weightCol": "weight"}):
    params = {"k": 5, "seed": 1, "solver": "row", **weights}
    model = KMeans(**params).fit(rows)
    predictions = model.transform(rows)
    assert "FiresteelPredict" in predictions._jdf.queryExecution().executedPlan().toString()
    labels = sorted(predictions.select("id", "prediction").collect())
    silhouette = ClusteringEvaluator(**weights).evaluate(predictions)

    spark.conf.set("spark.firesteel.enabled", "false")
    stock = clustering.KMeans(**params).fit(vectors)
    expected = stock.transform(vectors)
    np.testing.assert_allclose(model.clusterCenters(), stock.clusterCenters(), atol=1e-9)
    assert labels == sorted(expected.select("id", "prediction").collect())
    assert abs(silhouette - evaluation.ClusteringEvaluator(**weights).evaluate(expected)) < 1e-9
    spark.conf.set("spark.firesteel.enabled", "true")
