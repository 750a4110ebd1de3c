"""Drop the rows whose embedding nearly equals that of a row with a lesser id.

spark-submit --jars JAR --py-files JAR deduplicate.py PARQUET OUTPUT

PARQUET has a unique `id` and an array `features`.
"""

import sys

from pyspark.sql import SparkSession

from firesteel.ml.neighbors import near_duplicates

LEAST_COSINE = 0.99

if __name__ == "__main__":
    _, path, output = sys.argv
    spark = SparkSession.builder.appName("Deduplicate").getOrCreate()
    rows = near_duplicates(spark.read.parquet(path), "features", "id", 1 - LEAST_COSINE)
    rows.where("duplicate_of is null").drop("duplicate_of").write.parquet(output)
