"""Words the error for an argument of the wrong type, in one way for the whole API."""

import operator

from pyspark.sql import DataFrame


def wrong_type(function: str, takes: str, value: object) -> TypeError:
    kind = type(value)
    # The package's name is shown, since pandas and Spark both have a class called DataFrame.
    package = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return TypeError(f"{function} takes {takes}, but got {package}{kind.__qualname__}.")


def spark_frame(function: str, dataset: DataFrame) -> DataFrame:
    """Return `dataset`, unless it is something else, such as a pandas frame."""
    if not isinstance(dataset, DataFrame):
        raise wrong_type(function, "a Spark DataFrame, as spark.createDataFrame makes", dataset)
    return dataset


def java_int(function: str, name: str, value: int) -> int:
    """Return the Java int that is nearest to the integer `value`."""
    try:
        return max(min(operator.index(value), 2**31 - 1), -(2**31))
    except TypeError as error:
        raise wrong_type(function, f"an integer as {name}", value) from error
