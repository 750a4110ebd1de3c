"""Finds the table in the first lines of a CSV file."""

import re
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from typing import List, Tuple

from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import csv_text
from firesteel._cli.tables.csv_numbers import is_like_a_number

# Of two that fit, the comma is the likelier to stand within a cell.
_DELIMITERS = ";\t|,"
# How far below a title its table may start.
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Layout:
    delimiter: str
    #: LF, which serves for CRLF too, or CR.
    line_end: str
    #: One for each cell of the header, or of the first row if there is none. Some may be empty.
    names: List[str]
    #: How many records come before the data. As for Spark, an empty line is no record.
    start: int
    #: How many of those hold anything, which is what `--skip-rows` counts.
    rows_above: int

    def where(self, record: int, file: str) -> str:
        """Name the record that has this index."""
        if record < self.start:
            return f"row {record + 1} of {file} (above the data)"
        return f"data row {record - self.start + 1} of {file}"


def find(lines: List[str], arguments: Namespace) -> Layout:
    """`lines` have their ends."""
    line_end = "\r" if lines and lines[0].endswith("\r") else "\n"
    # Excel's way to declare the delimiter.
    declared = re.fullmatch(r'\ufeff?"?sep=(.)"?\s*', lines[0]) if lines else None
    if declared:
        lines = ['""\n', *lines[1:]]
    delimiter = arguments.delimiter or (declared[1] if declared else _delimiter(lines))
    rows = _filled_records(lines, delimiter)[arguments.skip_rows :]
    if not rows:
        raise Refusal(f"{arguments.input} has no rows")
    index, first = rows[0]
    if arguments.header == "no":
        names = [f"_c{at}" for at in range(len(first))]
        return Layout(delimiter, line_end, names, index, arguments.skip_rows)

    for below, (_, row) in enumerate(rows[:_MOST_TITLE_ROWS]):
        if any(map(is_like_a_number, row)) and _filled(row) > _filled(first):
            break
        is_header = _filled(row) > _filled(first) and not any(map(is_like_a_number, row))
        if is_header and _filled(row) >= _usual(rows) and not arguments.header:
            raise Refusal(
                f"The table seems to start below {delimiter.join(filter(None, first))!r}, with the "
                f"header {delimiter.join(row)!r}. If so, pass --skip-rows "
                f"{arguments.skip_rows + below}; if not, pass --header yes."
            )
    for name, count in Counter(filter(None, first)).items():
        if count > 1:
            raise Refusal(
                f"{count} columns are called {name!r}. Rename them, or pass --header no if the "
                "first row is data."
            )
    return Layout(delimiter, line_end, first, index + 1, arguments.skip_rows + 1)


def _delimiter(lines: List[str]) -> str:
    """The one that gives most rows the same number of cells, if that is more than one."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(row) for _, row in _filled_records(lines, delimiter))
        return sum(count for width, count in widths.most_common(1) if width > 1)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _filled_records(lines: List[str], delimiter: str) -> List[Tuple[int, List[str]]]:
    trimmed = ([cell.strip() for cell in record] for record in csv_text.records(lines, delimiter))
    return [(index, row) for index, row in enumerate(trimmed) if any(row)]


def _filled(row: List[str]) -> int:
    return sum(map(bool, row))


def _usual(rows: List[Tuple[int, List[str]]]) -> int:
    return Counter(_filled(row) for _, row in rows).most_common(1)[0][0]
