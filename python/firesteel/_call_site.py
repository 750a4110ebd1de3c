"""Tells the JVM which line of the user's Python is calling, for the names of jobs in Spark's UI."""

import os
import traceback
from contextlib import contextmanager
from typing import Iterator

from pyspark.sql import DataFrame

# CallSite.scala reads this property.
_PROPERTY = "firesteel.pythonCaller"
_LIBRARIES = {"firesteel", "pyspark", "contextlib", "threading", "multiprocessing", "concurrent"}


@contextmanager
def named_after_caller(dataset: DataFrame) -> Iterator[None]:
    places = (
        f"{os.path.basename(frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_stack(None)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
    )
    context = dataset.sparkSession.sparkContext
    context.setLocalProperty(_PROPERTY, next(places, None))  # type: ignore[arg-type]
    try:
        yield
    finally:
        context.setLocalProperty(_PROPERTY, None)  # type: ignore[arg-type]
