"""On a Spark without Firesteel's jar, uses the model that drop_in.py saved."""

import sys

import pytest
from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
labelled = spark.read.parquet(f"{sys.argv[1]}/labelled").withColumnRenamed("prediction", "saved")
rows = PipelineModel.load(f"{sys.argv[1]}/model").transform(labelled).collect()
assert len(rows) == 60
assert [row.prediction for row in rows] == [row.saved for row in rows]

sys.path.append("python")
from firesteel.ml.clustering import KMeans  # noqa: E402

for use in (KMeans, KMeans.read):
    with pytest.raises(RuntimeError, match=r"jar is not on Spark's class path.*--jars"):
        use()
