"""Runs one clustering job in MLlib's own API, and times each step.

    jobs.py DATA_DIR NAME stock|agent

whole_jobs.py runs it under `spark-submit`, and reads the JSON in the last line of its output.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pyspark.ml.clustering import KMeans
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import PCA, StandardScaler, VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession

Distance = Literal["squaredEuclidean", "cosine"]


class Job:
    def __init__(self, spark: SparkSession, data: str, is_stock: bool) -> None:
        self.spark = spark
        self.data = data
        self.is_stock = is_stock
        self.seconds: dict[str, float] = {}
        self.answers: dict[str, float] = {}

    def segments(self) -> None:
        """Assemble and scale the 20 plain columns of `tall`."""
        table = self._parquet("table")
        assembler = VectorAssembler(inputCols=table.columns, outputCol="raw")
        rows = self._cached(assembler.transform(table).select("raw"))
        scaler = StandardScaler(inputCol="raw", outputCol="features", withMean=True)
        self._cluster(KMeans(k=50, seed=1), self._prepared(scaler, rows))

    def pictures(self) -> None:
        """Reduce `images` to 50 principal components."""
        rows = self._cached(self._parquet("images"))
        pca = PCA(k=50, inputCol="features", outputCol="reduced")
        self._cluster(KMeans(k=100, seed=1, featuresCol="reduced"), self._prepared(pca, rows))

    def lake(self) -> None:
        """Cluster `lake` as it lies. MLlib refuses its arrays, and gets them as cached vectors."""
        rows = self._parquet("lake")
        if self.is_stock:
            rows = self._cached(rows.select(array_to_vector(rows["features"]).alias("features")))
        self._cluster(KMeans(k=1000, seed=1, solver="block"), rows)

    def topics(self) -> None:
        """Cluster the sparse rows of `text` by the cosine."""
        estimator = KMeans(k=100, seed=1, distanceMeasure="cosine", solver="block")
        self._cluster(estimator, self._cached(self._parquet("text")), "cosine")

    def _prepared(self, estimator: PCA | StandardScaler, rows: DataFrame) -> DataFrame:
        with self._step("Scale or PCA"):
            model = estimator.fit(rows)
        return model.transform(rows)

    def _cluster(
        self, estimator: KMeans, rows: DataFrame, distance: Distance = "squaredEuclidean"
    ) -> None:
        with self._step("Fit"):
            model = estimator.fit(rows)
        with tempfile.TemporaryDirectory() as out:
            with self._step("Transform"):
                model.transform(rows).select("prediction").write.mode("overwrite").parquet(out)
            with self._step("Evaluate"):
                evaluator = ClusteringEvaluator(featuresCol=estimator.getFeaturesCol())
                silhouette = evaluator.setDistanceMeasure(distance).evaluate(model.transform(rows))
            mean = self.spark.read.parquet(out).selectExpr("avg(prediction)").collect()[0][0]
        self.answers = {"cost": model.summary.trainingCost, "silhouette": silhouette, "mean": mean}

    def _parquet(self, name: str) -> DataFrame:
        return self.spark.read.parquet(f"{self.data}/{name}")

    def _cached(self, rows: DataFrame) -> DataFrame:
        with self._step("Read"):
            rows.cache().count()
        return rows

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start


if __name__ == "__main__":
    job = Job(SparkSession.builder.getOrCreate(), sys.argv[1], is_stock=sys.argv[3] == "stock")
    getattr(job, sys.argv[2])()
    print(json.dumps({"seconds": job.seconds, "answers": job.answers}))
