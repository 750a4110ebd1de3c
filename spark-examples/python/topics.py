"""Group the lines of a text file by topic: TF-IDF, then cosine k-means, in one pipeline.

spark-submit --jars JAR --py-files JAR topics.py TEXT_FILE K
"""

import argparse

from pyspark.ml import Pipeline
from pyspark.ml.feature import IDF, CountVectorizer, RegexTokenizer, StopWordsRemover
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from firesteel.ml.clustering import KMeans  # Instead of pyspark.ml.clustering.


def main(path: str, k: int) -> None:
    spark = SparkSession.builder.appName("Topics").getOrCreate()
    tokens = RegexTokenizer(inputCol="value", outputCol="tokens", pattern=r"\P{L}+")
    words = StopWordsRemover(inputCol="tokens", outputCol="words")
    lines = words.transform(tokens.transform(spark.read.text(path)))
    # Cosine distance needs a direction, which a line without words lacks.
    lines = lines.where(sql.size("words") > 0).cache()

    pipeline = Pipeline(
        stages=[
            CountVectorizer(inputCol="words", outputCol="counts"),
            IDF(inputCol="counts", outputCol="features"),
            KMeans(k=k, distanceMeasure="cosine", predictionCol="topic", seed=1),
        ]
    )
    topics = pipeline.fit(lines).transform(lines).groupBy("topic")
    summary = topics.agg(sql.count("*").alias("lines"), sql.min("value").alias("example"))
    summary.orderBy("topic").show(k, truncate=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Group the lines of a text file by topic.")
    parser.add_argument("path")
    parser.add_argument("k", type=int)
    main(**vars(parser.parse_args()))
