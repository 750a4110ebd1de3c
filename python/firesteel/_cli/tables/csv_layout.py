"""Finds the table in the first lines of a CSV file."""

import re
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from typing import List, NamedTuple

from pyspark.sql import Row

from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import csv_text
from firesteel._cli.tables.csv_numbers import is_like_a_number

# Of delimiters that fit equally, the first wins. The comma is last, as cells often hold one.
_DELIMITERS = ";\t|,"
# A table may start at most this many rows below its title.
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Layout:
    delimiter: str
    #: This is CR or LF, and LF serves for CRLF too.
    line_end: str
    #: Each cell of the header gives a name, which may be empty. Without a header they are _c0 and
    #: so on.
    names: List[str]
    #: So many records come before the data. As for Spark, an empty line is no record.
    start: int
    #: So many of those records hold anything, which is what `--skip-rows` counts.
    rows_above: int

    def where(self, place: Row) -> str:
        """Name the record that has the index `place.row` in `place.file`."""
        if place.row < self.start:
            return f"row {place.row + 1} of {place.file} (above the data)"
        return f"data row {place.row - self.start + 1} of {place.file}"


class _Record(NamedTuple):
    #: The records of the file are counted from 0, with those whose cells are all empty.
    number: int
    cells: List[str]


def find(lines: List[str], arguments: Namespace) -> Layout:
    """Find the layout from a file's first lines, which must still have their line ends."""
    line_end = "\r" if lines and lines[0].endswith("\r") else "\n"
    # Excel declares the delimiter in a first line such as sep=;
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
    """Choose the delimiter that cuts the most rows into the same number of cells, above one."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(row) for _, row in _filled_records(lines, delimiter))
        return sum(count for width, count in widths.most_common(1) if width > 1)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _filled_records(lines: List[str], delimiter: str) -> List[_Record]:
    trimmed = ([cell.strip() for cell in record] for record in csv_text.records(lines, delimiter))
    return [_Record(index, row) for index, row in enumerate(trimmed) if any(row)]


def _filled(row: List[str]) -> int:
    return sum(map(bool, row))


def _usual(rows: List[_Record]) -> int:
    return Counter(_filled(row) for _, row in rows).most_common(1)[0][0]
