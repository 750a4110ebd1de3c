"""Writes SQL for a `SQLTransformer`, in which the user's names and marks stay mere text.

Before it parses a statement, Spark replaces `__THIS__` and `${variables}`, even between quotes.
"""

import re
from typing import Iterable, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType

from firesteel._cli.preparation.features import Features
from firesteel._cli.tables.csv_numbers import Notation
from firesteel._cli.tables.marks import numbers_among
from firesteel._cli.tables.table import BLANKS


def column(name: str) -> Column:
    """Return the column of exactly this name, even if the name has dots in it."""
    return sql.col(_backquoted(name))


def identifier(name: str) -> str:
    is_replaced = "__THIS__" in name or "${" in name
    return f"IDENTIFIER({string(_backquoted(name))})" if is_replaced else _backquoted(name)


def value_of(name: str, rows: DataFrame) -> str:
    """Return SQL for the cell, which takes an array with a null, NaN or infinity in it as null."""
    cell = identifier(name)
    if not isinstance(rows.schema[name].dataType, ArrayType):
        return cell
    return f"if(exists({cell}, it -> it IS NULL OR isnan(0D * it)), NULL, {cell})"


def string(text: str) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    escaped = escaped.replace("${", "\\u0024{").replace("THIS", "\\u0054HIS")
    return f"'{escaped}'"


def double(value: float) -> str:
    return f"{float(value)!r}D"


def number_in(name: str, features: Features) -> str:
    """Return SQL that reads a number from a column of any type, or gives null."""
    value = f"nanvl({_parsed(identifier(name), features.notation)}, NULL)"
    if marks_as_numbers := numbers_among(features.marks):
        return f"if({value} IN ({', '.join(map(double, marks_as_numbers))}), NULL, {value})"
    return value


def check_of_text(name: str, features: Features) -> str:
    """Return SQL that fails at text that `number_in` would misread, and otherwise gives null."""
    cell, notation = identifier(name), features.notation
    text, absent = _trimmed(cell), ", ".join(map(string, ["", "NaN", *features.marks]))
    is_read = f"{text} RLIKE {string(notation.pattern)} AND {_parsed(cell, notation)} IS NOT NULL"
    is_bad = f"typeof({cell}) = 'string' AND {text} NOT IN ({absent}) AND NOT ({is_read})"
    problem = string(f"Column {name!r} has text that is no plain number: ")
    return f"if({is_bad}, raise_error({problem} || {text}), NULL)"


def category_in(cell: str, marks: Sequence[str]) -> str:
    """Return SQL that reads a category from a cell of any type, or gives null.

    One file may have 1 and true where another has 1.0 and TRUE, depending on what saved it.
    """
    text = _trimmed(cell)
    whole = string(r"(?<=^-?[0-9]{1,18})\.0+$")
    spelled = f"regexp_replace({text}, {whole}, '')"
    absent = ", ".join(map(string, ["", *marks]))
    return (
        f"CASE WHEN {text} IN ({absent}) OR {spelled} IN ({absent}) THEN NULL "
        f"WHEN typeof({cell}) IN ('float', 'double') AND {text} = 'NaN' THEN NULL "
        f"WHEN lower({text}) IN ('true', 'false') THEN lower({text}) ELSE {spelled} END"
    )


def all_given(cells: Iterable[str]) -> str:
    """Return SQL that is true if no cell is null. Thousands of ANDs would overflow the stack."""
    return f"NOT array_contains(array({', '.join(f'isnull({cell})' for cell in cells)}), true)"


def _parsed(cell: str, notation: Notation) -> str:
    if notation == Notation(".", None):
        return f"try_cast({cell} AS DOUBLE)"
    plain = f"translate({_trimmed(cell)}, {', '.join(map(string, notation.translation))})"
    return f"if(typeof({cell}) = 'string', try_cast({plain} AS DOUBLE), try_cast({cell} AS DOUBLE))"


def _trimmed(cell: str) -> str:
    return f"btrim(string({cell}), {string(BLANKS)})"


def _backquoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
