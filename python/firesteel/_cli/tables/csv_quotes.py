"""Keeps a stray quote from silently swallowing rows."""

import csv
from argparse import Namespace
from typing import List

from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as sql

from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import csv_text
from firesteel._cli.tables.csv_layout import Layout


def check(records: DataFrame, cells: Column, layout: Layout, arguments: Namespace) -> List[str]:
    """Refuse broken quoting, and return a note if sound quoting joins lines.

    Spark's parser lets a quote run to the end of the file, in any mode. Swallowed rows end up in a
    cell that spans lines, so only the files that have such a cell are parsed again, strictly.
    """
    spanning = records.where(sql.exists(cells, lambda cell: cell.rlike("[\\r\\n]")))
    by_file = spanning.groupBy("place.path")
    files = by_file.agg(sql.min("place").alias("first"), sql.count("*").alias("rows")).collect()
    for file in sorted(files):
        _parse_strictly(records.sparkSession, file.first, layout, arguments)
    if not files:
        return []
    first = min(files).first
    return [
        f"Rows with a quoted cell that spans lines: {sum(file.rows for file in files):,}. The "
        f"first is {layout.where(first)}. If those lines are rows of their own, "
        "remove the stray quotes."
    ]


def _parse_strictly(spark: SparkSession, place: Row, layout: Layout, arguments: Namespace) -> None:
    sound = 0
    with csv_text.lines_of(spark, place.path, arguments.encoding) as lines:
        try:
            for _ in csv_text.records(lines, layout.delimiter, strict=True):
                sound += 1
        except csv.Error as error:
            where = layout.where(Row(row=sound, file=place.file))
            raise Refusal(
                f"A quote in {where} is not closed at the end of its cell ({error}). Close it or "
                "remove it; a quote within a quoted cell is written twice."
            ) from error
