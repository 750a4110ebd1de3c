"""Gives the clusters' centres in the table's own units, and writes them as CSV."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any, List, Optional

import numpy as np
from pyspark.ml.functions import array_to_vector
from pyspark.ml.stat import Summarizer
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType

from firesteel._cli.report.findings import Findings

#: A table of the centres with more values than this is of no use to anybody.
MOST_VALUES = 5_000_000
# A spreadsheet makes a formula, a number, a date or a truth value of these, even between quotes.
_NOT_READ_AS_TEXT = re.compile(
    r"(?is)\s*(?:[-+=@\uff0b\uff0d\uff1d\uff20].*|true|false|[\W\d]*\d[\W\d]*(?:e[-+]?\d+)?"
    r"|[\W\d]*(?:jan|feb|mar|march|apr|april|may|june?|july?|aug|sept?|oct|nov|dec)\W?\d+)"
    r"|[\t\r].*"
)


@dataclass(frozen=True)
class Centers:
    #: The numeric columns come first, and then `column=category` for each category.
    names: List[str]
    #: This has a row for each cluster. A category's value is its share of the cluster.
    values: Any


def in_original_units(findings: Findings) -> Optional[Centers]:
    preparation = findings.preparation
    if len(findings.sizes) * len(findings.choice.centers[0]) > MOST_VALUES:
        return None
    is_direction = findings.arguments.distance == "cosine"
    points = _means(findings) if is_direction else findings.choice.centers
    names = [preparation.feature_name(index) for index in range(len(points[0]))]
    return Centers(names, preparation.in_original_units(points))


def as_csv(centers: Centers, sizes: List[int]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    own = ["cluster", "rows"]
    while {*own} & {*centers.names}:
        own = [f"{name}_" for name in own]
    writer.writerow(own + [_as_text(name) for name in centers.names])
    for cluster, (size, center) in enumerate(zip(sizes, centers.values)):
        # Fourteen digits are kept, since the rest is only the rounding of scaling and unscaling.
        writer.writerow([cluster, size, *(float(f"{value:.14g}") for value in center)])
    # Without a byte-order mark, Excel takes UTF-8 for the system's own encoding.
    return text.getvalue() if text.getvalue().isascii() else "\ufeff" + text.getvalue()


def _as_text(name: str) -> str:
    return f"'{name}" if _NOT_READ_AS_TEXT.fullmatch(name) else name


def _means(findings: Findings) -> Any:
    """Average each cluster's rows, since a centre for the cosine is a direction without units."""
    rows, vector = findings.training_rows, sql.col("features")
    if isinstance(rows.schema["features"].dataType, ArrayType):
        vector = array_to_vector(vector)
    weight = sql.col("weight") if "weight" in rows.columns else None
    clusters = findings.model.transform(rows.where(weight > 0) if weight is not None else rows)
    means = np.full((len(findings.sizes), len(findings.choice.centers[0])), np.nan)
    found = clusters.groupBy("prediction").agg(Summarizer.mean(vector, weight))
    for cluster, mean in found.collect():
        means[cluster] = mean.toArray()
    return means
