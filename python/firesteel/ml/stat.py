"""Holds the drop-in for `pyspark.ml.stat.Correlation`."""

from pyspark.ml import stat
from pyspark.sql import DataFrame

from firesteel import _jvm
from firesteel._arguments import spark_frame
from firesteel._call_site import named_after_caller

__all__ = ["Correlation"]


class Correlation(stat.Correlation):
    """Gives MLlib's `Correlation`, and computes Pearson's in native code."""

    @staticmethod
    def corr(dataset: DataFrame, column: str, method: str = "pearson") -> DataFrame:
        """Return one row, with the correlations between the elements of the vectors in `column`.

        >>> matrix = Correlation.corr(rows, "features").first()[0]
        """
        correlation = _jvm.package().ml.stat.Correlation
        with named_after_caller(spark_frame("corr", dataset)):
            return DataFrame(correlation.corr(dataset._jdf, column, method), dataset.sparkSession)
