"""Finds what is wrong or in doubt in a CSV file's cells, and names the option that cures it."""

import re
from argparse import Namespace
from typing import Dict, List

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as sql

from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import marks, table
from firesteel._cli.tables.csv_layout import Layout
from firesteel._cli.tables.csv_numbers import LIKE_A_NUMBER, is_like_a_number

#: A decoder puts this for bytes that are no text in its encoding.
UNDECODED = "\ufffd"
ONE_CELL = (
    "Each row was read as one cell. If it holds several, pass --delimiter, such as --delimiter ' '."
)
_TOTAL = r"(?i)\b(sub)?(totals?|sum|summe|ergebnis)\b|^gesamt"
# This matches numbers whose point could mark thousands: 12 and 1.234, but not 1.23 or 0.123.
_MAY_BE_GROUPED = r"^-?([0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"


def survey_columns(rows: DataFrame, cells: Column) -> Dict[int, Row]:
    """Sum up each column that has a value, by its position."""
    texts = sql.transform(cells, table.trimmed)
    each = rows.select("place", sql.posexplode(texts).alias("at", "cell"))
    cell = sql.col("cell")
    # A cell without a digit may be a mark for a missing value, and says nothing of the notation.
    has_digit = cell.rlike("[0-9]")
    columns = each.where(cell != "").groupBy("at")
    survey = columns.agg(
        sql.min(sql.struct("place", "cell")).alias("first"),
        sql.max(sql.struct("place", "cell")).alias("last"),
        sql.bool_or(cell.rlike(LIKE_A_NUMBER)).alias("has_numbers"),
        sql.bool_and(cell.rlike(_MAY_BE_GROUPED) | ~has_digit).alias("may_be_grouped"),
        sql.min(sql.when(cell.contains(".") & has_digit, cell)).alias("with_point"),
        sql.min(sql.when(cell.contains(UNDECODED), cell)).alias("undecoded"),
        sql.collect_set(sql.when(cell.rlike(marks.USUAL), cell)).alias("marks"),
    )
    return {column["at"]: column for column in sorted(survey.collect())}


def check_shape(survey: Dict[int, Row], layout: Layout, arguments: Namespace) -> None:
    if not survey:
        raise Refusal(f"{arguments.input} has no rows below its header")
    for at, column in survey.items():
        if column.undecoded:
            raise Refusal(undecoded(column.undecoded, arguments))
        if at >= len(layout.names):
            raise Refusal(
                f"There are more cells in {layout.where(column.first.place)} than the "
                f"{len(layout.names)} of the first row, such as {column.first.cell!r}. If "
                f"{layout.delimiter!r} is not what separates them, pass --delimiter, which is ' ' "
                "for runs of spaces or tabs; if the table starts further down, pass --skip-rows."
            )


def check_for_gaps(rows: DataFrame, layout: Layout) -> None:
    """Refuse a short row, since between spaces an unseen empty cell shifts those after it."""
    last = sql.col(table.alias(len(layout.names) - 1))
    for (place,) in rows.where(last.isNull()).select("place").head(1):
        raise Refusal(
            f"There are fewer cells in {layout.where(place)} than the {len(layout.names)} of the "
            'first row. Between spaces, write an empty cell as "". If that row is below the table, '
            "pass --skip-footer."
        )


def check_names(features: List[int], layout: Layout, arguments: Namespace) -> List[str]:
    """Refuse a header that may be data, unless an option settles it. Return lesser doubts."""
    names = [layout.names[at] for at in features]
    numbers = [name for name in names if is_like_a_number(name) and not arguments.header]
    doubts = [
        f"The first row has numbers such as {number!r}. Pass --header no if it is data, or "
        "--header yes if those are the columns' names."
        for number in numbers[:1]
    ]
    if doubts and all(name in numbers or not name or marks.is_usual(name) for name in names):
        raise Refusal(doubts[0])
    for at in features:
        if not layout.names[at]:
            raise Refusal(
                f"Column {at + 1} has numbers but no name, as a row index has. Leave it out with "
                f"--exclude _c{at}, name it in --columns, or pass --skip-rows if the header is "
                "further down."
            )
    return doubts


def check_for_doubt(
    features: List[int], survey: Dict[int, Row], layout: Layout, arguments: Namespace
) -> None:
    """Refuse cells that can be read in two ways, until an option has chosen one."""
    may_be_continental = layout.delimiter in ";\t" and not arguments.decimal
    for at in features:
        column = survey[at]
        if may_be_continental and column.may_be_grouped and column.with_point:
            raise Refusal(
                f"In column {layout.names[at]!r}, the point of {column.with_point!r} may mark "
                'decimals or thousands. Pass --decimal "." or --decimal "," --thousands ".".'
            )
    end = max(column.last.place for column in survey.values())
    for place, cell in (column.last for column in survey.values()):
        if place == end and re.search(_TOTAL, cell) and arguments.skip_footer is None:
            raise Refusal(
                f"The last row says {cell!r}. Pass --skip-footer 1 if it holds totals, or "
                "--skip-footer 0 if it is data."
            )


def undecoded(text: str, arguments: Namespace) -> str:
    return (
        f"{arguments.input} is not {arguments.encoding} text: it reads as {text[:40]!r}. Pass "
        "--encoding; spreadsheets often save windows-1252 or utf-16."
    )
