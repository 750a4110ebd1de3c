"""Tells numbers that name something, such as a customer or a postal district, from quantities."""

import re
from typing import Any, List

import numpy as np

from firesteel._cli.tables.sample import SampledColumn

_ANYWHERE = {"id", "uid", "uuid", "guid", "zipcode", "postcode", "postal", "plz", "ssn", "isbn"}
_AT_THE_END = r"key|code|no|nr|num|number|zip|(tele)?phone|fax|sku"
_ALONE = {"index", "idx", "row", "rowid", "serial", "tel", "mobile", "unnamed 0", "level 0"}
# With fewer rows than this, numbers can look like a series by chance.
_LEAST_ROWS = 10


def words_of(name: str) -> List[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def has_the_name_of_one(name: str) -> bool:
    words = words_of(name)
    if not words:
        return name == "#"
    is_last = re.fullmatch(_AT_THE_END, words[-1])
    return bool(_ANYWHERE & {*words} or is_last or " ".join(words) in _ALONE)


def is_one(column: SampledColumn) -> bool:
    numbers = column.numbers[~np.isnan(column.numbers)]
    distinct = np.unique(numbers)
    if (numbers % 1).any():
        return False
    # The name alone decides, since an identifier may be a signed hash, use -1 for none, or be
    # written in groups of digits.
    if has_the_name_of_one(column.name) and len({*column.texts} - {""}) >= 3:
        return True
    if len(distinct) < 3 or (numbers < 0).any():
        return False
    # Nobody writes a quantity as 00123 or +15550123456.
    if any(re.fullmatch(r"0[0-9]{3,}|\+[0-9]{7,}", text) for text in column.texts):
        return True
    if len(numbers) < _LEAST_ROWS:
        return False
    return _is_serial(numbers, distinct) or _is_of_fixed_length(numbers, distinct)


def _is_serial(numbers: Any, distinct: Any) -> bool:
    """Tell whether the numbers hardly repeat, and either count the rows or lie close together.

    Quantities that lay so close together would often repeat by chance.
    """
    if len(distinct) < 0.99 * len(numbers) or distinct[-1] >= 2**53:
        return False
    steps = np.diff(numbers)
    if ((steps >= 0).all() or (steps <= 0).all()) and _is_even(distinct) and len(numbers) > 100:
        return True
    places = (distinct[-1] - distinct[0]) / np.gcd.reduce(np.diff(distinct).astype(np.int64)) + 1
    repeats_by_chance = len(numbers) ** 2 / (2 * places)
    repeats = len(numbers) - len(distinct)
    return bool(repeats_by_chance >= 5 * (1 + repeats))


def _is_of_fixed_length(numbers: Any, distinct: Any) -> bool:
    """Tell whether all have one number of digits and mostly differ, as account numbers do."""
    digits = len(f"{distinct[-1]:.0f}")
    if distinct[0] < 10.0 ** (digits - 1) or len(distinct) < min(len(numbers) / 2, 100):
        return False
    is_all_over = distinct[-1] - distinct[0] > 0.8 * 10.0**digits and _is_even(distinct)
    return bool((digits >= 8 and len(numbers) >= 50) or (digits >= 5 and is_all_over))


def _is_even(distinct: Any) -> bool:
    """Tell by the Kolmogorov-Smirnov test whether the numbers are spread uniformly."""
    shares = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    deviation = np.abs(shares - np.linspace(0, 1, len(distinct))).max()
    return bool(deviation < 0.02 + 1.6 / np.sqrt(len(distinct)))
