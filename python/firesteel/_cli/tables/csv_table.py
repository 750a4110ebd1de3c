"""Reads CSV as text, so that no cell is silently dropped or misread."""

from argparse import Namespace
from itertools import islice
from typing import List, Sequence, Tuple

from pyspark.sql import Column, DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as sql

from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import csv_checks, csv_layout, csv_quotes, csv_text, table
from firesteel._cli.tables.csv_layout import Layout
from firesteel._cli.tables.csv_numbers import Notation
from firesteel._cli.tables.marks import numbers_among
from firesteel._cli.tables.table import trimmed

_SAMPLE_LINES = 200
# Spark drops the cells that a schema has no column for, so spare columns reveal a long row.
_SPARE_COLUMNS = 8
_SPARKS_MOST_COLUMNS = 20480


class CsvTable(table.Table):
    format = "csv"

    def __init__(
        self, spark: SparkSession, path: str, files: List[str], arguments: Namespace
    ) -> None:
        self._arguments = arguments
        self._notation = Notation(arguments.decimal or ".", arguments.thousands)
        if self._notation.decimal == self._notation.thousands:
            raise Refusal("--thousands must differ from --decimal")
        self.layout = layout = csv_layout.find(_first_lines(spark, files, arguments), arguments)
        records, keys = _records(spark, path, layout, arguments)
        cells = table.cells(range(len(layout.names) + _SPARE_COLUMNS))
        self.notes = csv_quotes.check(records, cells, layout, arguments)
        if len(files) > 1 and arguments.header != "no":
            _check_headers(records, cells, layout)
        rows = records.where(sql.col("place.row") >= layout.start)
        rows = rows.where(sql.exists(cells, lambda cell: trimmed(cell) != ""))
        self.rows = _without_footers(rows, arguments.skip_footer) if arguments.skip_footer else rows
        self._survey = csv_checks.survey_columns(self.rows, cells)
        csv_checks.check_shape(self._survey, layout, arguments)
        if layout.delimiter == " ":
            csv_checks.check_for_gaps(self.rows, layout)

        self.delimiter, self.decimal = layout.delimiter, self._notation.decimal
        self.hint = csv_checks.ONE_CELL if len(layout.names) == 1 else ""
        self.rows_skipped_below: int = arguments.skip_footer or 0
        self.unnamed = [at for at in self._survey if not layout.names[at]]
        own = [f"_c{at}" if at in self.unnamed else it for at, it in enumerate(layout.names)]
        added = ["" if key in layout.names else key for key in keys]
        self.names = [name or None for name in (*own, *[""] * _SPARE_COLUMNS, *added)]
        self.numeric = [at for at, column in self._survey.items() if column.has_numbers]
        self.scalars = [at for at, name in enumerate(self.names) if name]

    def numbers(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Column:
        def parsed(text: Column) -> Column:
            plain = sql.translate(text, *self._notation.translation).cast("double")
            value = sql.when(text.rlike(self._notation.pattern), plain).otherwise(float("nan"))
            return sql.when(~text.isin("", *marks), value)

        def checked(value: Column) -> Column:
            # Adding zero times the value turns an infinity into NaN, and leaves other values alone.
            is_given = value.isNotNull() & ~value.isin(numbers_among(marks))
            return sql.when(is_given, value + 0.0 * value)

        texts = sql.transform(table.cells(positions), trimmed)
        return sql.transform(sql.transform(texts, parsed), checked)

    def where(self, place: Row) -> str:
        return self.layout.where(place)

    def usual_marks(self, position: int) -> List[str]:
        return list(self._survey[position].marks) if position in self._survey else []

    def check_names(self, positions: Sequence[int]) -> List[str]:
        numeric = [at for at in positions if at in self.numeric]
        return csv_checks.check_names(numeric, self.layout, self._arguments)

    def check_cells(self, positions: Sequence[int]) -> None:
        numeric = [at for at in positions if at in self.numeric]
        csv_checks.check_for_doubt(numeric, self._survey, self.layout, self._arguments)


def _first_lines(spark: SparkSession, files: List[str], arguments: Namespace) -> List[str]:
    """Return the first lines of the first file that has any."""
    for file in files:
        with csv_text.lines_of(spark, file, arguments.encoding) as all_lines:
            filled = (line for line in all_lines if line.strip("\r\n"))
            lines = list(islice(filled, _SAMPLE_LINES + arguments.skip_rows))
        for line in lines:
            if csv_checks.UNDECODED in line or "\0" in lines[0]:
                raise Refusal(csv_checks.undecoded(line.rstrip("\r\n"), arguments))
        if lines:
            return lines
    return []


def _records(
    spark: SparkSession, path: str, layout: Layout, arguments: Namespace
) -> Tuple[DataFrame, List[str]]:
    """Return the records, and the names of the last columns, which folders like year=2024 add."""
    # A file is one partition, since a quoted cell may span lines. So the id's low bits count rows.
    index = sql.monotonically_increasing_id() % (1 << 33)
    positions = range(len(layout.names) + _SPARE_COLUMNS)
    reader = spark.read.options(
        # Left to itself, the parser takes the first line's end for that of all.
        lineSep=layout.line_end,
        encoding=arguments.encoding,
        multiLine=True,
        ignoreLeadingWhiteSpace=True,
        # This also removes the CR of a CRLF.
        ignoreTrailingWhiteSpace=True,
    )
    if layout.delimiter == " ":
        raw = reader.csv(path, "line string", sep="\0", quote="\0")
        found = sql.regexp_extract_all("c0", sql.lit(csv_text.BETWEEN_BLANKS), 0)
        lines = table.with_aliases(raw, index)
        lines = lines.withColumn("c0", sql.transform(found, _unquoted))
        records = lines.select(*(sql.get("c0", at) for at in positions), *lines.columns[1:])
        aliases = map(table.alias, range(len(records.columns) - 1))
        return records.toDF(*aliases, "place"), raw.columns[1:]
    schema = ", ".join(f"{table.alias(at)} string" for at in positions)
    most = max(len(positions), _SPARKS_MOST_COLUMNS)
    raw = reader.csv(path, schema, sep=layout.delimiter, escape='"', maxColumns=most)
    first = sql.regexp_replace("c0", '^\ufeff(?:"(.*)"$)?', "$1")
    records = table.with_aliases(raw, index).withColumn("c0", first)
    return records, raw.columns[len(positions) :]


def _unquoted(cell: Column) -> Column:
    return sql.regexp_replace(sql.regexp_replace(cell, '^"(.*)"$', "$1"), '""', '"')


def _check_headers(records: DataFrame, cells: Column, layout: Layout) -> None:
    headers = records.where(sql.col("place.row") == layout.start - 1)
    for place, header in headers.select("place", sql.transform(cells, trimmed)).collect():
        if header[: len(layout.names)] != layout.names:
            raise Refusal(f"The header of {place.file} is not {layout.names}, as others' is")


def _without_footers(rows: DataFrame, count: int) -> DataFrame:
    """Drop each file's last rows by a filter, since a shuffle would change the seeding."""
    from_the_end = Window.partitionBy("place.path").orderBy(sql.col("place.row").desc())
    ranked = rows.select("place.*", sql.row_number().over(from_the_end).alias("rank"))
    starts = ranked.where(sql.col("rank") <= count).groupBy("path").agg(sql.min("row")).collect()
    start_by_path = sql.create_map(*(sql.lit(part) for start in starts for part in start))
    return rows.where(sql.col("place.row") < start_by_path[sql.col("place.path")])
