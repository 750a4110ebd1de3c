"""Joins rows by the distance between their vectors, or arrays of floats or doubles.

`distanceMeasure` is "euclidean", which is not squared, or "cosine", which is 1 - cosine. A row
whose vector is null matches nothing. A NaN, a null element, vectors of different lengths, or a zero
vector under the cosine fail the query.

With a `recall` below 1 a join may search only some k-means cells: as many as a sample needs to find
that share of its exact answer.
"""

import numbers
from typing import Any, Sequence

from pyspark.sql import DataFrame

from firesteel import _jvm
from firesteel._arguments import java_int, spark_frame, wrong_type

__all__ = ["distance_join", "near_duplicates", "nearest_join"]


def nearest_join(
    left: DataFrame,
    right: DataFrame,
    leftCol: str,
    rightCol: str,
    n: int,
    distanceMeasure: str = "euclidean",
    recall: float = 1.0,
) -> DataFrame:
    """Pair each left row with its `n` nearest right rows.

    The result has the columns of both sides, and `distance`. Of two equally near rows, the one wins
    that comes first when `right` is sorted by its columns from left to right.

    >>> nearest_join(queries, documents, "features", "features", 10, "cosine")
    """
    count = java_int("nearest_join", "n", n)
    return _join("nearest_join", [left, right], [leftCol, rightCol], count, distanceMeasure, recall)


def distance_join(
    left: DataFrame,
    right: DataFrame,
    leftCol: str,
    rightCol: str,
    maxDistance: float,
    distanceMeasure: str = "euclidean",
    recall: float = 1.0,
) -> DataFrame:
    """Pair all rows that are at most `maxDistance` apart, with both sides' columns and `distance`.

    >>> distance_join(train, test, "features", "features", 0.05, "cosine")
    """
    name = "distance_join"
    limit = _number(name, "maxDistance", maxDistance)
    return _join(name, [left, right], [leftCol, rightCol], limit, distanceMeasure, recall)


def near_duplicates(
    rows: DataFrame,
    featuresCol: str,
    idCol: str,
    maxDistance: float,
    distanceMeasure: str = "cosine",
    recall: float = 1.0,
) -> DataFrame:
    """Add `duplicate_of`: the least id within `maxDistance` of a row, or null if that is its own.

    So no two rows with a null are that close. The ids must differ from row to row, and may have any
    type that can be sorted.

    >>> near_duplicates(rows, "features", "id", 0.05).where("duplicate_of is null")
    """
    name = "near_duplicates"
    limit = _number(name, "maxDistance", maxDistance)
    return _join(name, [rows], [featuresCol, idCol], limit, distanceMeasure, recall)


def _number(function: str, name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise wrong_type(function, f"a number as {name}", value)
    return float(value)


def _join(
    function: str,
    sides: Sequence[DataFrame],
    columns: Sequence[str],
    limit: float,
    measure: str,
    recall: float,
) -> DataFrame:
    call = getattr(_jvm.package().ml.neighbors, function)
    frames = [spark_frame(function, side)._jdf for side in sides]
    for name in (*columns, measure):
        if not isinstance(name, str):
            raise wrong_type(function, "the names of columns and of a distance", name)
    joined = call(*frames, *columns, limit, measure, _number(function, "recall", recall))
    return DataFrame(joined, sides[0].sparkSession)
