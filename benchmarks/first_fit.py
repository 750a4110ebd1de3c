"""The first `fit` of a new JVM: `first_fit.py SOURCE PARAMS`, under `spark-submit`.

SOURCE is a folder of Parquet files. PARAMS and the last line of the output are JSON.
"""

import json
import sys

from pyspark.ml.clustering import KMeans
from pyspark.sql import SparkSession

from results import timed
from rows import cached

if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    with cached(spark.read.parquet(sys.argv[1])) as rows:
        seconds, model = timed(lambda: KMeans(**json.loads(sys.argv[2])).fit(rows))
        print(json.dumps({"seconds": seconds, "cost": model.summary.trainingCost}))
