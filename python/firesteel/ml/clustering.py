"""A drop-in for `pyspark.ml.clustering.KMeans`."""

from typing import Any

from pyspark.ml import clustering
from pyspark.ml.util import JavaMLReader

from firesteel import _jvm

__all__ = ["KMeans"]


class KMeans(clustering.KMeans):
    """MLlib's `KMeans`, trained in native code.

    The signature, params and defaults are inherited, so they are those of the PySpark in use.
    `fit` returns the stock `KMeansModel` that MLlib's `row` solver would.

    >>> model = KMeans(k=100, seed=1).fit(rows)
    >>> model.summary.trainingCost
    """

    @staticmethod
    def _new_java_obj(java_class: str, *args: Any) -> Any:
        # The inherited constructor asks for MLlib's class, and gets ours.
        return _jvm.package().ml.clustering.KMeans(*args)

    @classmethod
    def read(cls) -> "JavaMLReader[clustering.KMeans]":
        """Return a reader of estimators that were saved by this class or by MLlib's."""
        _jvm.package()
        return super().read()
