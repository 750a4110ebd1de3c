"""Knows the marks that people and programs write in a cell that has no value."""

import re
from typing import List, Sequence

#: This pattern serves Python and Java. It ends with a spreadsheet's errors, such as #REF!.
USUAL = (
    r"(?i)^(?:[?.*_\u2013\u2014-]{1,3}|#?n[./]? ?[adv]\.?|k\. ?a\.|nan|nil|null|\\N|none|missing"
    r"|unknown|<na>|\(blank\)|#(?:div/0|name|null|num|ref|value|wert|zahl)[!?])$"
)


def is_usual(cell: str) -> bool:
    return re.match(USUAL, cell) is not None


def numbers_among(marks: Sequence[str]) -> List[float]:
    """Return the marks that are numbers, such as -999, which match however they are written."""
    return [float(mark) for mark in marks if re.fullmatch(r"[-+]?[0-9]{1,30}(\.[0-9]+)?", mark)]
