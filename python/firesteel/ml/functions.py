"""Column functions that prepare features."""

from typing import Union

from pyspark.sql import Column
from pyspark.sql.functions import col

from firesteel import _jvm

__all__ = ["non_null_array"]


def non_null_array(array: Union[Column, str]) -> Column:
    """Give an array of numbers the type that MLlib demands of features: no element may be null.

    Arrays read from Parquet or JSON lack that promise. Floats stay floats and other numbers
    become doubles. An element that is null fails the query; an array that is null stays null.

    >>> rows = spark.read.parquet(path).withColumn("features", non_null_array("features"))
    """
    column = col(array) if isinstance(array, str) else array
    return Column(_jvm.package().ml.functions.non_null_array(column._jc))
