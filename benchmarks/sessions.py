"""Starts Spark for a benchmark, and caches its rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType

SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.memory": "8g",
    "spark.sql.shuffle.partitions": "4",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.firesteel.strict": "true",
}
# Spark runs a task on each core, so a threaded BLAS would only slow MLlib down.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}


def session(more: dict[str, str] | None = None) -> SparkSession:
    os.environ.update(ENVIRONMENT)
    settings: dict[str, Any] = SETTINGS | {
        "spark.jars": os.environ["FIRESTEEL_JAR"],
        # MLlib's fit counts its clusters with `transform`, which Firesteel must not speed up.
        "spark.firesteel.predict.enabled": "false",
    }
    return SparkSession.builder.config(map=settings | (more or {})).getOrCreate()


@contextmanager
def cached(rows: DataFrame) -> Iterator[DataFrame]:
    """Lend the rows as cached vectors, so that no timing includes reading them."""
    if isinstance(rows.schema["features"].dataType, ArrayType):
        rows = rows.select(array_to_vector(rows["features"]).alias("features"))
    rows.cache().count()
    try:
        yield rows
    finally:
        rows.unpersist(blocking=True)
