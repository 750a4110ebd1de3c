"""Says whether there are gaps between the clusters.

The silhouette cannot: one blob that is cut in two scores higher than many true clusters do.
"""

from typing import Any

import numpy as np

_VERDICTS = {
    0.15: "The clusters are well separated: few rows lie between them.",
    0.6: "The clusters are only partly separated: many rows lie between some of them.",
    np.inf: "The clusters are not separated: rows lie about as densely on their borders as at "
    "their centres, so they are slices and not groups.",
}


def verdict(points: Any, centers: Any) -> str:
    """Compare the density of sampled rows halfway between two centres with that at a centre."""
    origin = centers.mean(axis=0)
    centers = np.unique(centers - origin, axis=0)
    if len(centers) < 2:
        return "There is only one cluster, so nothing is separated."
    squares, places = (centers**2).sum(axis=1), []
    for point in points - origin:
        distances = squares - 2 * centers @ point
        own, other = np.argpartition(distances, 1)[:2]
        # This is 0 on the border between the two nearest centres, and 1 level with the nearer.
        gap = ((centers[own] - centers[other]) ** 2).sum()
        places.append((distances[other] - distances[own]) / gap)
    on_border, at_centre = ((np.abs(np.array(places) - at) < 1 / 3).sum() for at in (0, 1))
    # The band around a centre is twice as wide as a cluster's side of the border.
    return next(text for most, text in _VERDICTS.items() if 2 * on_border / (at_centre + 1) < most)
