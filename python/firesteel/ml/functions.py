"""Column functions that prepare features and measure them against a model."""

from typing import Any, Union

from pyspark.ml.clustering import KMeansModel
from pyspark.sql import Column
from pyspark.sql.functions import col

from firesteel import _jvm
from firesteel._arguments import java_int, wrong_type

__all__ = ["nearest_centers", "non_null_array", "unpack_floats"]


def non_null_array(array: Union[Column, str]) -> Column:
    """Give an array of numbers the type that MLlib demands of features: no element may be null.

    Only a model that Firesteel did not fit on such an array needs this, and not under the agent.
    Arrays read from Parquet or JSON lack that promise. Floats stay floats and other numbers
    become doubles. An element that is null fails the query; an array that is null stays null.

    >>> rows = spark.read.parquet(path).withColumn("features", non_null_array("features"))
    """
    functions = _jvm.package().ml.functions
    return Column(functions.non_null_array(_java_column("non_null_array", array)))


def unpack_floats(column: Union[Column, str], type: str) -> Column:
    """Read the little-endian numbers that are packed in a binary column, as an `array<float>`.

    `type` is "float16", "bfloat16" or "float32". A null row gives null. A row whose bytes end
    within a number fails the query.

    >>> rows.withColumn("features", unpack_floats("embedding", "float16"))
    """
    functions = _jvm.package().ml.functions
    if not isinstance(type, str):
        raise wrong_type("unpack_floats", "the name of a type, such as 'float16'", type)
    return Column(functions.unpack_floats(_java_column("unpack_floats", column), type))


def nearest_centers(model: KMeansModel, column: Union[Column, str], n: int = 1) -> Column:
    """Give each row's `n` nearest centres, as an `array<struct<cluster:int, distance:double>>`.

    The nearest comes first, and of two that tie, the lower. The distance is the model's: Euclidean,
    not squared, or 1 - cosine. A model with fewer than `n` centres gives them all.

    `column` has vectors or arrays of numbers. A null row gives null. A row of the wrong length, or
    with a NaN, fails the query.

    >>> rows.withColumn("distance", nearest_centers(model, "features", 1)[0]["distance"])
    """
    functions = _jvm.package().ml.functions
    if not isinstance(model, KMeansModel):
        raise wrong_type("nearest_centers", "a KMeansModel, such as a pipeline's last stage", model)
    count = java_int("nearest_centers", "n", n)
    features = _java_column("nearest_centers", column)
    return Column(functions.nearest_centers(model._java_obj, features, count))


def _java_column(function: str, column: Union[Column, str]) -> Any:
    if not isinstance(column, (Column, str)):
        raise wrong_type(function, "a Column or a column's name", column)
    return (col(column) if isinstance(column, str) else column)._jc
