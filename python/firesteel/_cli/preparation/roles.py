"""Judges from a sample what each column of a table is good for."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Dict, List, Optional, Sequence

import numpy as np

from firesteel._cli import wording
from firesteel._cli.preparation import dates, identifiers, noise
from firesteel._cli.preparation.reshaping import Reshaping
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import marks
from firesteel._cli.tables.csv_numbers import MONEY, is_like_a_number, options_for
from firesteel._cli.tables.sample import SampledColumn

_MOST_CATEGORIES = 50
_MOST_MARKS = 5
_TOO_MANY = "too many different values"
_NINES = [-9, -99, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(3, 10))]


@dataclass
class Roles:
    numbers: List[str] = field(default_factory=list)
    categories: List[str] = field(default_factory=list)
    #: Each column that is no feature has its reason here.
    left_out: Dict[str, str] = field(default_factory=dict)
    #: These texts stand for a missing value in the columns of numbers.
    marks: List[str] = field(default_factory=list)
    #: These columns of numbers have a long tail.
    skewed: List[str] = field(default_factory=list)
    #: This is true if the numbers are on one bounded scale already, as ratings and pixels are.
    share_a_scale: bool = False


def judge(
    columns: Sequence[SampledColumn], wanted: Sequence[str], categories: Sequence[str]
) -> Roles:
    """Give each column a role. The `wanted` ones stay features, and `categories` stay so too."""
    roles, kept = Roles(), []
    for column in columns:
        is_numeric = column.name not in categories and _holds_numbers(column)
        reason = None if column.name in wanted else _objection(column, is_numeric)
        if not is_numeric and column.name not in categories and reason in (None, _TOO_MANY):
            _check_for_amounts(column, is_few=reason is None)
        if reason:
            roles.left_out[column.name] = reason
            continue
        kept.append(column)
        is_code = is_numeric and column.name not in wanted and _is_code(column)
        (roles.numbers if is_numeric and not is_code else roles.categories).append(column.name)

    numbers = [column for column in kept if column.name in roles.numbers]
    nines = _nines(numbers)
    roles.marks = sorted(
        {word for column in numbers for word in _marks(column)} | {*map(str, nines)}
    )
    values = {each.name: _finite(each.numbers[~np.isin(each.numbers, nines)]) for each in numbers}
    roles.share_a_scale = _share_a_scale(list(values.values()))
    if not roles.share_a_scale:
        roles.skewed = [name for name in values if _is_skewed(values[name])]
    noisy = noise.among(kept, roles.numbers, roles.skewed, wanted)
    roles.left_out.update(dict.fromkeys(noisy, "unrelated to the other columns"))
    for names in (roles.numbers, roles.categories, roles.skewed):
        names[:] = [name for name in names if name not in noisy]
    return roles


def _words(column: SampledColumn) -> "Counter[str]":
    """Count the cells that are neither numbers nor usual marks for a missing value."""
    cells = Counter(text for text, is_nan in zip(column.texts, np.isnan(column.numbers)) if is_nan)
    return Counter(
        {text: count for text, count in cells.items() if text and not marks.is_usual(text)}
    )


def _holds_numbers(column: SampledColumn) -> bool:
    """Tell whether most cells are numbers.

    Those in another notation count too, so that the fit stops and names the option for them.
    """
    words = _words(column)
    misread = sum(count for text, count in words.items() if column.is_numeric and _is_misread(text))
    numbers, others = np.isfinite(column.numbers).sum() + misread, sum(words.values()) - misread
    is_one_mark = len(words) <= 2 and len(np.unique(_finite(column.numbers))) > 10
    return bool(numbers > (1 if is_one_mark else 9) * others)


def _is_misread(cell: str) -> bool:
    """Tell whether a cell is a number in another notation, such as 1,5 or an accountant's (12)."""
    return bool(options_for(cell) or re.fullmatch(r"\([0-9.,]+\)|[0-9.,]+-", cell))


def _marks(column: SampledColumn) -> List[str]:
    """Take the words that repeat as marks. The user must decide about a typo or a cell like >5."""
    words = [
        text for text, count in _words(column).items() if count > 1 and not re.search(r"\d", text)
    ]
    return words if len(words) <= _MOST_MARKS else []


def _nines(columns: Sequence[SampledColumn]) -> List[int]:
    """Find marks such as -999, which repeat and lie far from the other values of their columns."""

    def is_apart(nines: int, numbers: Any) -> bool:
        others = numbers[~np.isin(numbers, _NINES)]
        if len(others) and nines < 0 <= others.min():
            return True
        is_rare = len(others) >= len(numbers) / 2
        return bool(is_rare and np.abs(others - nines).min() > np.ptp(others))

    found = []
    for nines in _NINES:
        having = [_finite(column.numbers) for column in columns if nines in column.numbers]
        apart = [numbers for numbers in having if is_apart(nines, numbers)]
        # A column that has few other values is no evidence that this is a real number.
        telling = [it for it in having if np.mean(it == nines) <= 0.5 or is_apart(nines, it)]
        if len(apart) == len(telling) and sum((numbers == nines).sum() for numbers in apart) > 1:
            found.append(nines)
    return found


def _objection(column: SampledColumn, is_numeric: bool) -> Optional[str]:
    cells = Counter(column.texts)
    # Only among numbers does a usual mark mean no value, since NA may be North America.
    absent = {text for text in cells if not text or (is_numeric and marks.is_usual(text))}
    values = [text for text in cells if text not in absent]
    filled = sum(cells[text] for text in values)
    is_few = len(values) <= min(_MOST_CATEGORIES, max(2, filled / 4))
    if filled < len(column.texts) / 2 or not values:
        return "mostly empty"
    if len(values) == 1:
        return "one value"
    if dates.are_in(column):
        return "dates or times"
    if is_numeric:
        return "an identifier" if identifiers.is_one(column) and not is_few else None
    return None if is_few else _TOO_MANY


def _check_for_amounts(column: SampledColumn, is_few: bool) -> None:
    """Refuse a column of amounts such as $12 or 3 kg, since leaving it out would lose a feature."""
    words = _words(column)
    units = {text: re.sub(r"[-+\d\s]", "", text) for text in words if is_like_a_number(text)}
    # A few sizes such as 64GB are categories, an address such as 10.0.0.1 is no amount, and seat
    # numbers such as 12A end in too many different letters to be units.
    sign = MONEY if is_few else r"[^.,]|^(,+\.?|\.)$"
    amounts = [text for text, unit in units.items() if re.search(sign, unit)]
    letters = {unit.strip(".,") for unit in units.values() if not re.search(MONEY, unit)}
    is_named = identifiers.has_the_name_of_one(column.name)
    if amounts and len(units) > 0.8 * len(words) and len(letters) <= 3 and not is_named:
        raise Refusal(
            f"Column {column.name!r} has text such as {amounts[0]!r}. Save it as plain numbers, "
            f"or pass --auto {wording.option('--exclude', column.name)}."
        )


def _is_code(column: SampledColumn) -> bool:
    """Tell whether numbers stand for categories. A flag does: scaling would blow up a rare one."""
    numbers = {*_finite(column.numbers)}
    return numbers == {0, 1} or identifiers.is_one(column)


def _share_a_scale(columns: Sequence[Any]) -> bool:
    """Tell whether most columns reach both the least and the greatest value of all columns."""
    ends = [(each.min(), each.max()) for each in columns if len(each)]
    if len(ends) < 3:
        return False
    return 2 * ends.count((np.min(ends), np.max(ends))) > len(ends)


def _is_skewed(numbers: Any) -> bool:
    """Tell whether a logarithm evens out a long tail. A few outliers are no tail."""
    if len(np.unique(numbers)) < 10 or np.mean(numbers < 0) > 0.025:
        return False
    plain, logged = (
        _skewness(Reshaping.of_sample(numbers, is_logged).apply(numbers))
        for is_logged in (False, True)
    )
    return plain > 1 and abs(logged) < plain / 2 + 0.25


def _skewness(values: Any) -> float:
    deviations = values - values.mean()
    deviations = deviations / (np.abs(deviations).max() or 1)
    return float((deviations**3).mean() / ((deviations**2).mean() ** 1.5 or 1))


def _finite(numbers: Any) -> Any:
    return numbers[np.isfinite(numbers)]
