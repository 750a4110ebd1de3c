"""Holds the drop-in for `pyspark.ml.evaluation.ClusteringEvaluator`."""

from pyspark.ml import evaluation
from pyspark.sql import DataFrame

from firesteel._arguments import spark_frame
from firesteel._call_site import named_after_caller
from firesteel.ml._drop_in import DropIn

__all__ = ["ClusteringEvaluator"]


class ClusteringEvaluator(DropIn, evaluation.ClusteringEvaluator):
    """Measures the silhouette of MLlib's `ClusteringEvaluator` in native code.

    It inherits the params and defaults of the PySpark in use, reads its input once, and gives
    MLlib's silhouette up to rounding.

    >>> ClusteringEvaluator(distanceMeasure="cosine").evaluate(model.transform(rows))
    """

    def _evaluate(self, dataset: DataFrame) -> float:
        with named_after_caller(spark_frame("evaluate", dataset)):
            return super()._evaluate(dataset)
