"""On a Spark without Firesteel's jar, uses the model that drop_in.py saved."""

import sys

import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.clustering import KMeansModel
from pyspark.ml.tuning import CrossValidatorModel, TrainValidationSplitModel
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
labelled = spark.read.parquet(f"{sys.argv[1]}/labelled").withColumnRenamed("prediction", "saved")
rows = PipelineModel.load(f"{sys.argv[1]}/model").transform(labelled).collect()
assert len(rows) == 60
assert [row.prediction for row in rows] == [row.saved for row in rows]

# A tuning's model holds our estimator, so only the best model within it loads without Firesteel.
for path, tuned, best in [
    (f"{sys.argv[1]}/tuned", CrossValidatorModel, PipelineModel),
    ("tests/api/saved-by-0.1.0/tuned", TrainValidationSplitModel, KMeansModel),
]:
    with pytest.raises(Exception, match=r"ClassNotFoundException: firesteel.ml.clustering.KMeans"):
        tuned.load(path)
    model = best.load(f"{path}/bestModel")
    assert len((model.stages[0] if best is PipelineModel else model).clusterCenters()) == 3

sys.path.append("python")
from firesteel.ml.clustering import KMeans  # noqa: E402

for use in (KMeans, KMeans.read):
    with pytest.raises(RuntimeError, match=r"jar is not on Spark's class path.*--jars"):
        use()
