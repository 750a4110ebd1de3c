"""Recognises a column of dates or times, whether they are written as text or as numbers."""

import calendar
import re
from typing import Any, List

import numpy as np

from firesteel._cli.preparation.identifiers import words_of
from firesteel._cli.tables.sample import SampledColumn

_MONTH = "|".join(f"{name}|{name[:3]}" for name in calendar.month_name[1:])
_WRITTEN = (
    r"(?i)\d{1,4}[-./]\d{1,2}[-./]\d{1,4}(?!\d)|\d{4}-\d\d$|\d\d?:\d\d\b"
    rf"|(?:[a-z]+,? )?(?:\d\d?\W+)?(?:{_MONTH})\W+\d"
)
_YEAR_AND_MONTH = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])"
_PACKED = rf"{_YEAR_AND_MONTH}(?:[0-2]\d|3[01])(?:\d{{4}}|\d{{6}})?$"
_DATES = {"date", "datum", "fecha", "datetime", "timestamp", "dob", "birthdate", "birthday"}
# A name that ends in one of these words may also be a quantity's, so its column counts as dates
# only if the numbers fit recent dates.
_EVENT = (
    r"[a-z]+(ed|date)|at|on|day|month|period|time|ts|dt|since|until|start|end|due|signup|expiry"
    r"|from|to|renewal|login|seen|visit|contact|order|purchase"
)


def are_in(column: SampledColumn) -> bool:
    texts = [text for text in column.texts if text]
    numbers = column.numbers[column.numbers > 0]
    if 2 * sum(bool(re.match(_WRITTEN, text)) for text in texts) > len(texts):
        return True
    if not len(numbers):
        return False
    words, digits = words_of(column.name) or [""], [f"{number:.15g}" for number in numbers]
    signs: List[Any] = [[bool(re.match(_PACKED, text)) for text in digits]]
    if _DATES & {*words} and not re.search(r"\b(to|at \w+) date", " ".join(words)):
        signs.append(numbers > 5_000)
    elif re.fullmatch(_EVENT, words[-1]) and "per" not in words:
        # A spreadsheet counts the days since 1900, and Unix the seconds or less since 1970.
        signs.append((numbers > 36_525) & (numbers < 51_137))
        signs += [(numbers > 9e8 * unit) & (numbers < 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
        signs.append([bool(re.fullmatch(_YEAR_AND_MONTH, text)) for text in digits])
    return bool(np.mean(signs, axis=1).max() > 0.95)
