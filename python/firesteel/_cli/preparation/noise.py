"""Finds the columns that say nothing about groups, and would only cut each group into pieces."""

from typing import Any, List, Sequence

import numpy as np

from firesteel._cli.preparation.reshaping import Reshaping
from firesteel._cli.tables.sample import SampledColumn

# With fewer rows, too many true relations between columns would go unseen.
_LEAST_ROWS_TO_JUDGE_NUMBERS = 250
_BINS = 16


def among(
    columns: Sequence[SampledColumn],
    numbers: Sequence[str],
    skewed: Sequence[str],
    wanted: Sequence[str],
) -> List[str]:
    """Name the columns that are related to no other, except numbers that form groups alone."""
    # Comparing all pairs would take longer than the fit, and one column then weighs little.
    if len(columns) > 200:
        return []
    groups = {column.name: _groups(column, column.name in numbers) for column in columns}

    def is_noise(column: SampledColumn) -> bool:
        is_number, own = column.name in numbers, groups[column.name]
        if is_number:
            values = column.numbers[np.isfinite(column.numbers)]
            if len(values) < _LEAST_ROWS_TO_JUDGE_NUMBERS:
                return False
            if _has_a_valley(Reshaping.of_sample(values, column.name in skewed).apply(values)):
                return False
        # Categories tear clusters apart more than numbers do, so they need stronger evidence.
        sigmas = 3.5 if is_number else 5
        return not any(
            _are_related(own, other, sigmas) for other in groups.values() if other is not own
        )

    noisy = [column.name for column in columns if column.name not in wanted and is_noise(column)]
    # If hardly anything is left, the table has no groups to find, and is divided by all it has.
    if len(columns) - len(noisy) >= 2:
        return noisy
    categories = [name for name in noisy if name not in numbers]
    return categories if len(categories) < len(columns) else []


def _groups(column: SampledColumn, is_number: bool) -> Any:
    """Give each row the number of its category, or of the range of quantiles that it is in."""
    keys: Any = column.texts
    if is_number and np.isfinite(column.numbers).any():
        shares = [0.05, 0.25, 0.5, 0.75, 0.95] if len(keys) >= 1000 else [0.2, 0.4, 0.6, 0.8]
        edges = np.nanquantile(column.numbers, shares)
        # Searching from both sides gives a value that many rows share a part of its own.
        keys = sum(np.searchsorted(edges, column.numbers, side) for side in ("left", "right"))
    return np.unique(keys, return_inverse=True)[1]


def _are_related(first: Any, second: Any, sigmas: float) -> bool:
    """Tell whether Pearson's chi-squared is beyond chance, and Cramer's V is not negligible."""
    height, width = first.max() + 1, second.max() + 1
    if min(height, width) < 2:
        return False
    counts = np.bincount(first * width + second, minlength=height * width).reshape(height, width)
    expected = np.outer(counts.sum(1), counts.sum(0)) / len(first)
    freedom = (height - 1) * (width - 1)
    excess = ((counts - expected) ** 2 / expected).sum() - freedom
    # A small table cannot give that much evidence even for a strong relation.
    needed = 2.5 if excess > 0.3 * len(first) else sigmas
    return bool(excess > needed * np.sqrt(2 * freedom) and excess > 0.01 * len(first))


def _has_a_valley(values: Any) -> bool:
    """Tell whether the histogram dips well below peaks on both sides. Outliers make no peak."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > 3 * _BINS:
        counts = np.histogram(values, _BINS)[0]
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    is_deep = (counts < 0.6 * peaks) & (peaks - counts > 3 * np.sqrt(peaks + counts))
    return bool((is_deep & (peaks > 0.015 * len(values))).any())
