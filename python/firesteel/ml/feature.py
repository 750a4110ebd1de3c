"""Holds drop-ins for `pyspark.ml.feature.PCA` and `StandardScaler`, whose models are PySpark's."""

from pyspark.ml import feature
from pyspark.ml.feature import PCAModel, StandardScalerModel

from firesteel.ml._drop_in import DropIn

__all__ = ["PCA", "PCAModel", "StandardScaler", "StandardScalerModel"]


class PCA(DropIn, feature.PCA):
    """Fits MLlib's `PCA`, and computes its covariance in native code.

    >>> model = PCA(k=50, inputCol="features", outputCol="reduced").fit(rows)
    """


class StandardScaler(DropIn, feature.StandardScaler):
    """Fits MLlib's `StandardScaler` without making a vector of each row.

    >>> model = StandardScaler(inputCol="features", outputCol="scaled").fit(rows)
    """
