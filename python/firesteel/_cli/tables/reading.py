"""Finds the input's files and their format."""

import re
from argparse import Namespace
from pathlib import PurePosixPath

from pyspark.sql import SparkSession

from firesteel._cli import storage
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import parquet_files
from firesteel._cli.tables.csv_table import CsvTable
from firesteel._cli.tables.parquet_table import ParquetTable
from firesteel._cli.tables.table import Table

_PARQUET = r"\.(?i:parquet|pq)$"
_CSV = r"\.(?i:(csv|tsv|txt)(\.gz|\.bz2)?)$"
# These paths reveal a table format's log. They are named in full, since a wildcard beside the input
# would fail on any neighbour with a colon in its name.
_LOGS = {"_delta_log": "Delta Lake", "metadata/*.metadata.json*": "Iceberg", ".hoodie": "Hudi"}
_LOGS.update({f".hoodie_partition_metadata{suffix}": "Hudi" for suffix in ("", ".parquet")})
# This splits a path into a folder that may be a table's, and its data, partition or file.
_PART = rf"(.*[^/])/(data|[^/]*[=*][^/]*|[^/]*{_PARQUET})"


def read(spark: SparkSession, arguments: Namespace) -> Table:
    pattern = storage.pattern_for(arguments.input)
    target = storage.pattern_for(arguments.input, keep_link=False)
    _check_for_a_log(storage.Storage(spark, target), target, arguments.input)
    files = sorted(spark.read.text(pattern).inputFiles())
    # A stray file is named before any is opened, since its contents could cause another error.
    below = spark.read.text(pattern, recursiveFileLookup=True).inputFiles()
    for file in sorted({*below} - {*files}):
        raise Refusal(f"Spark would skip {file}, whose folder is no partition. Move it up or out.")
    if not files:
        raise Refusal(
            f"{arguments.input} is empty, or Spark skips it for a name that starts with _ or ."
        )
    kind = arguments.format
    if kind is None and re.search(_PARQUET, files[0]):
        kind = "parquet"
    if kind is None and not re.search(_CSV, files[0]):
        raise Refusal(
            f"{PurePosixPath(files[0]).name} is named as neither CSV nor Parquet. Save it as one "
            "of them, or say which it is with --format."
        )
    if kind == "parquet":
        return ParquetTable(parquet_files.read(spark, pattern, files, dict(arguments.conf)))
    # Partition values stay text, or a folder zip=01234 would lose its zero.
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")
    return CsvTable(spark, pattern, files, arguments)


def _check_for_a_log(files: storage.Storage, pattern: str, name: str) -> None:
    """Refuse a Delta Lake, Iceberg or Hudi table. Only its log knows which rows are still live."""
    folders = [f"{pattern}/*=*"]
    while part := re.fullmatch(_PART, folders[-1]):
        folders.append(part[1])
    for folder in folders:
        for kind in (kind for log, kind in _LOGS.items() if files.has_match(f"{folder}/{log}")):
            raise Refusal(
                f"{name} is in the format of {kind}, whose files also hold deleted rows. Read it "
                f"with {kind}'s own library, and save the live rows as Parquet."
            )


def stem(source: str) -> str:
    """Return the input's name without its format's suffix."""
    name = PurePosixPath(storage.located(source, keep_link=True)).name
    return re.sub(f"{_PARQUET}|{_CSV}", "", name)
