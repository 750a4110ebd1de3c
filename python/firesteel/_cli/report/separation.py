"""Says whether there are gaps between the clusters.

The silhouette cannot: one blob that is cut in two scores higher than many true clusters do.
"""

from collections import defaultdict
from typing import Any

import numpy as np

_WELL = "The clusters are well separated: few rows lie between them."
_PARTLY = "The clusters are only partly separated: many rows lie between some of them."
_NOT = "The clusters are not separated: they are slices, as dense on their borders as within."


def verdict(points: Any, centers: Any) -> str:
    """Compare the density of sampled rows halfway between two centres with their peak."""
    origin = centers.mean(axis=0)
    centers = np.unique(centers - origin, axis=0)
    if len(centers) < 2:
        return "There is only one cluster, so nothing is separated."
    squares, by_pair = (centers**2).sum(axis=1), defaultdict(list)
    for point in points - origin:
        distances = squares - 2 * centers @ point
        own, other = np.argpartition(distances, 1)[:2]
        # The row's place is 0 on the border between its two nearest centres, and 1 at the nearer.
        gap = ((centers[own] - centers[other]) ** 2).sum()
        by_pair[frozenset([own, other])].append((distances[other] - distances[own]) / gap)
    overall = _density_on_border(np.concatenate([*by_pair.values()]))
    if overall >= 0.6:
        return _NOT
    # The overall density hides one group that is cut in two, so each pair is checked as well.
    is_one_cut = any(len(it) >= 50 and _density_on_border(it) >= 0.6 for it in by_pair.values())
    return _PARTLY if overall >= 0.15 or is_one_cut else _WELL


def _density_on_border(places: Any) -> float:
    counts = np.bincount(np.minimum(np.array(places) / 0.2, 1000).astype(int))
    return float(counts[0] / counts.max())
