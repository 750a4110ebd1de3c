"""Converts centres to lists, and moves them to and from the JVM in pieces that py4j can carry."""

import itertools
from typing import Any, Iterable, List, Union

import numpy as np
from pyspark.ml.clustering import KMeansModel
from pyspark.ml.param import TypeConverters

from firesteel import _jvm
from firesteel._arguments import wrong_type

Centers = Union[KMeansModel, Iterable[Any]]

_PIECE_VALUES = 1 << 18


def to_lists(value: Centers) -> List[List[float]]:
    if isinstance(value, KMeansModel):
        return _read(_transfers().ofCenters(value._java_obj))
    try:
        return [_to_list(center) for center in value]
    except TypeError as error:
        takes = "a KMeansModel, or one list, array or vector of numbers for each center"
        raise wrong_type("initialCenters", takes, value) from error


def to_java(centers: List[List[float]]) -> Any:
    """Copy the centres into a `double[][]` of the JVM."""
    lengths = np.array([len(center) for center in centers], "<i4")
    transfer = _transfers().ofLengths(lengths.tobytes())
    values = itertools.chain.from_iterable(centers)
    while piece := np.fromiter(itertools.islice(values, _PIECE_VALUES), "<f8").tobytes():
        transfer.write(piece)
    return transfer.rows()


def from_java(centers: Any) -> List[List[float]]:
    """Copy the centres out of a `double[][]` of the JVM."""
    return _read(_transfers()(centers))


def _to_list(center: Any) -> List[float]:
    # PySpark's converter is slow, and would refuse float32, which faiss and scikit-learn give.
    values = center.tolist() if isinstance(center, np.ndarray) else center
    if isinstance(values, list) and set(map(type, values)) <= {float}:
        return values.copy()
    return TypeConverters.toListFloat(values)


def _read(transfer: Any) -> List[List[float]]:
    lengths = np.frombuffer(transfer.lengths(), "<i4").tolist()
    count = sum(lengths)
    sizes = (min(_PIECE_VALUES, count - start) for start in range(0, count, _PIECE_VALUES))
    pieces = (np.frombuffer(transfer.read(size), "<f8").tolist() for size in sizes)
    values = itertools.chain.from_iterable(pieces)
    return [list(itertools.islice(values, length)) for length in lengths]


def _transfers() -> Any:
    return _jvm.package().ml.clustering.RowTransfer
