"""Opens Parquet files as one table. Left alone, Spark takes the first one's columns for all."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, Dict, List, Tuple
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructField, StructType

from firesteel._cli import storage
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables.table import folded

#: Each key matches how a footer shows a type that Spark cannot read. Spark 3.5 has no name for the
#: newer ones.
_UNREADABLE = {
    "UUID:|TIME:|type:TIME_|type:INTERVAL": "UUIDs, times of day or intervals. Save it as text",
    "NANOS:": 'times in nanoseconds. Save it with coerce_timestamps="us"',
    "FLOAT16:|<LogicalType >": "16-bit floats or a newer type. Save it as float32 or as text",
}
_SPLIT_INTEGERS = r"type:(?:INT|FIXED)\w+, encodings:[^]]*_SPLIT[^]]*\], path_in_schema:\[([^],]*)"


def read(spark: SparkSession, pattern: str, files: List[str], given: Dict[str, str]) -> DataFrame:
    """Read the columns of all files, with nulls where one lacks any. `given` has the `--conf`s."""
    schemas: Dict[str, Tuple[str, StructType]] = {}
    # Other programs misread distant times in INT96, Spark's default type. So it is written only if
    # all of the input's times came in it.
    settings = {"outputTimestampType": "TIMESTAMP_MICROS"}
    with ThreadPoolExecutor(16) as pool:
        for file, (layout, is_split) in zip(files, pool.map(lambda it: _survey(spark, it), files)):
            if layout and layout not in schemas:
                schemas[layout] = file, _schema(spark, file)
            # Only the slower of Spark 3.5's two readers knows this encoding.
            if is_split and spark.version.startswith("3."):
                settings["enableVectorizedReader"] = "false"
    if "type:INT96" in "".join(schemas) and "isAdjustedToUTC:true" not in "".join(schemas):
        settings["outputTimestampType"] = "INT96"
    for name, value in settings.items():
        spark.conf.set(key := f"spark.sql.parquet.{name}", given.get(key, value))
    return spark.read.schema(_merged(dict(schemas.values()))).parquet(pattern)


def _survey(spark: SparkSession, file: str) -> Tuple[str, bool]:
    """Return a file's schema as text, and whether it uses the encoding BYTE_STREAM_SPLIT."""
    if (footer := _footer(spark, file)) is None:
        return "", False
    first_rows = footer.getRow_groups()[:1].toString()
    if spark.version.startswith("3.") and (found := re.search(_SPLIT_INTEGERS, first_rows)):
        raise Refusal(f"Save column {found[1]!r} of {file} without BYTE_STREAM_SPLIT for Spark 3.")
    return footer.getSchema().toString(), "BYTE_STREAM_SPLIT" in first_rows


def _footer(spark: SparkSession, file: str) -> Any:
    """Read the footer raw, since Parquet's own reader fails on a type that it does not know."""
    jvm: Any = spark._jvm
    path = jvm.org.apache.hadoop.fs.Path(jvm.java.net.URI(file))
    files = path.getFileSystem(spark._jsc.hadoopConfiguration())
    if not (size := files.getFileStatus(path).getLen()):
        return None
    with closing(files.open(path)) as stream:
        try:
            stream.seek(size - 8)
            stream.seek(size - 8 - jvm.java.lang.Integer.reverseBytes(stream.readInt()))
            return jvm.org.apache.parquet.format.Util.readFileMetaData(stream)
        except Py4JJavaError as error:
            raise Refusal(f"{file} is not a whole Parquet file: {error.java_exception}") from error


def _schema(spark: SparkSession, file: str) -> StructType:
    try:
        return spark.read.parquet(storage.without_wildcards(unquote(file))).schema
    except Exception as error:
        # The footer lists each column and then its nested parts, so counting parts finds the
        # column.
        parts = 0
        for element in _footer(spark, file).getSchema()[1:]:
            if not parts:
                name, parts = element.getName(), 1
            parts += element.getNum_children() - 1
            for kind in (text for key, text in _UNREADABLE.items() if re.search(key, str(element))):
                raise Refusal(f"Spark cannot read column {name!r} of {file}: {kind}.") from error
        raise


def _merged(schemas: Dict[str, StructType]) -> StructType:
    """Merge the files' columns, and refuse one whose type or spelling differs between files."""
    fields: Dict[str, StructField] = {}
    first: Dict[str, Tuple[str, str]] = {}
    for file, schema in schemas.items():
        shown = {it.name: f"{it.name!r} ({it.dataType.simpleString()})" for it in schema}
        for field in schema:
            fields.setdefault(field.name, field)
            key = folded(field.name).strip()
            other_file, other = first.setdefault(key, (file, shown[field.name]))
            if other != shown[field.name] and other not in shown.values():
                raise Refusal(
                    f"{other_file} has the column {other}, but {file} has {shown[field.name]}. "
                    "Save them with the same name and type."
                )
    return StructType(list(fields.values()))
