"""Draws sampled rows along the two directions in which they vary most."""

from typing import Any, List, NamedTuple, Tuple

import numpy as np
from pyspark.ml.linalg import Vector

from firesteel._cli import wording
from firesteel._cli.report import markup, separation
from firesteel._cli.report.findings import MOST_DESCRIBED, Findings
from firesteel._cli.report.markup import Markup, tag

_MOST_ROWS = 2000
_MOST_VALUES = 2_000_000
_MOST_FEATURES = 256
# About this many rows are drawn from each cluster at least, so that a small one can be seen.
_LEAST_PER_CLUSTER = 20
_WIDTH, _HEIGHT, _MARGIN = 520, 400, 34


class Sample(NamedTuple):
    """Holds some rows' clusters, and their values for the features in which centres differ most."""

    clusters: Any
    points: Any
    names: List[str]
    #: This sentence says how well the clusters are separated.
    separation: str


def html(findings: Findings, sample: Sample) -> List[Markup]:
    clusters, points, names, _ = sample
    if not len(points):
        return []
    plane, axes, kept = _flatten(points, names)
    spots = _on_canvas(plane)
    ranks = {cluster: rank for rank, cluster in enumerate(findings.described)}
    width, height = _WIDTH - _MARGIN + 6, _HEIGHT - _MARGIN + 6
    drawn = [tag("rect", x=_MARGIN - 8, y=2, width=width, height=height, class_="frame")]
    drawn.append(_dots(spots[~np.isin(clusters, list(ranks))], markup.GREY))
    drawn += [_dots(spots[clusters == each], markup.COLOURS[rank]) for each, rank in ranks.items()]
    for cluster in sorted(ranks.keys() & {*clusters}):
        x, y = np.median(spots[clusters == cluster], axis=0).round()
        drawn.append(tag("text", str(cluster), x=x, y=y + 5, class_="cluster"))
    drawn.append(tag("text", axes[0], x=(_WIDTH + _MARGIN) / 2, y=_HEIGHT - 8))
    upright = f"translate(16 {(_HEIGHT - _MARGIN) / 2}) rotate(-90)"
    drawn.append(tag("text", axes[1], transform=upright))

    caption = f"The dots are {wording.counted(len(points), 'sampled row')}, after preparation."
    if kept < 1:
        caption += (
            f" Two dimensions show {kept:.0%} of their variation, so clusters that overlap here "
            "may be apart in others."
        )
    box = f"0 0 {_WIDTH} {_HEIGHT}"
    picture = tag("svg", *drawn, viewBox=box, role="img", aria_label="Sampled rows by cluster")
    return [picture, tag("p", caption, class_="caption")]


def sample(findings: Findings) -> Sample:
    model, rows, sizes = findings.model, findings.training_rows, findings.sizes
    centers = findings.choice.centers
    fraction = min(1.0, np.clip(_MOST_VALUES // len(centers[0]), 100, _MOST_ROWS) / sum(sizes))
    if len(sizes) > MOST_DESCRIBED:
        chosen = model.transform(rows.sample(fraction=float(fraction), seed=1))
    else:
        fractions = {
            cluster: float(np.clip(_LEAST_PER_CLUSTER / max(size, 1), fraction, 1))
            for cluster, size in enumerate(sizes)
        }
        chosen = model.transform(rows).sampleBy("prediction", fractions, seed=1)
    sampled = chosen.select("prediction", "features").collect()

    spreads = np.var([centers[cluster] for cluster in findings.described], axis=0)
    kept = np.sort(np.argsort(-spreads, kind="stable")[:_MOST_FEATURES])

    def reduced(vector: Any) -> Any:
        values = vector.toArray() if isinstance(vector, Vector) else np.array(vector)
        length = np.linalg.norm(values) if findings.arguments.distance == "cosine" else 1
        return values[kept] / length

    points = np.reshape([reduced(row.features) for row in sampled], (-1, len(kept)))
    verdict = separation.verdict(points, np.array([*map(reduced, centers)]))
    names = [findings.preparation.feature_name(index) for index in kept]
    return Sample(np.array([row.prediction for row in sampled]), points, names, verdict)


def _flatten(points: Any, names: List[str]) -> Tuple[Any, List[str], float]:
    """Return the points in a plane, its axes' titles, and the share of variance that it keeps."""
    if len(names) == 1:
        jitter = np.random.default_rng(1).random(len(points))
        return np.column_stack([points, jitter]), [_short(names[0]), "(spread at random)"], 1
    if len(names) == 2 or not np.ptp(points, axis=0).any():
        return points[:, :2], [_short(name) for name in names[:2]], 1
    centred = points - points.mean(axis=0)
    centred /= np.abs(centred).max()
    variances, directions = np.linalg.eigh(centred.T @ centred)
    axes, titles = [], []
    for direction in directions.T[::-1][:2]:
        strongest = np.argsort(-np.abs(direction), kind="stable")[:2]
        axes.append(direction * np.sign(direction[strongest[0]]))
        strongest = strongest[np.abs(direction[strongest]) > np.abs(direction).max() / 3]
        words = (
            f"{'more' if axes[-1][at] > 0 else 'less'} {_short(names[at])}" for at in strongest
        )
        titles.append(f"{', '.join(words)} \u2192")
    return centred @ np.transpose(axes), titles, variances[-2:].sum() / variances.sum()


def _on_canvas(plane: Any) -> Any:
    low, span = plane.min(axis=0), np.ptp(plane, axis=0)
    x, y = np.divide(plane - low, span, out=np.full(plane.shape, 0.5), where=span > 0).T
    inside = _MARGIN + 12
    return np.column_stack([_MARGIN + x * (_WIDTH - inside), 12 + (1 - y) * (_HEIGHT - inside - 2)])


def _dots(spots: Any, colour: str) -> Markup:
    circles = (tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=2.4) for x, y in spots)
    return tag("g", *circles, fill=colour, fill_opacity=0.6)


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:23]}\u2026"
