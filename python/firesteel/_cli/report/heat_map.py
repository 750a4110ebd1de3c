"""Draws the profile as a table whose colours show where a cluster differs from the whole."""

import math
from typing import List

import numpy as np

from firesteel._cli.report import markup, profiling
from firesteel._cli.report.findings import Findings
from firesteel._cli.report.markup import Markup, tag
from firesteel.ml.clustering import ClusterProfile

_MOST_MEASURES = 30
#: A difference of this many standard deviations gets the full colour.
_STRONGEST = 2
_ABOVE, _BELOW = (214, 96, 50), (58, 124, 191)


def html(findings: Findings, profile: ClusterProfile) -> List[Markup]:
    clusters = findings.described
    strengths = np.abs(np.nan_to_num(np.asarray(profile.differences)[clusters])).max(axis=0)
    # Sorting the strongest back into their own order keeps a column's categories together.
    measures = sorted(np.argsort(-strengths, kind="stable")[:_MOST_MEASURES])

    rows = []
    for measure in measures:
        name, category = profile.columns[measure], profile.categories[measure]
        title = name if category is None else f"{name}: {category}"
        cells = [tag("th", title)]
        for cluster in clusters:
            text = profiling.text(profile, measure, profile.means[cluster][measure])
            cells.append(tag("td", text, style=_shade(profile.differences[cluster][measure])))
        overall = profiling.text(profile, measure, profile.overallMeans[measure])
        rows.append([*cells, tag("td", overall)])

    caption = [
        "Each cell is the cluster's mean, or the share of its rows in a category. It is ",
        tag("span", "above", class_="key", style=_shade(1)),
        " or ",
        tag("span", "below", class_="key", style=_shade(-1)),
        " that of all rows, and the deeper the colour, the further.",
    ]
    if len(measures) < len(strengths):
        caption.append(f" These are the {len(measures)} of {len(strengths):,} that differ most.")
    if findings.arguments.clip or findings.arguments.missing == "impute":
        caption.append(" Values count as they were clipped or filled in.")
    if findings.arguments.log:
        caption.append(" On a logarithmic scale, the mean is a typical value, as the centre is.")
    labels = (markup.label(each, rank) for rank, each in enumerate(clusters))
    head = ["Cluster", *labels, "All rows"]
    return [markup.table(head, rows, "heat"), tag("p", *caption, class_="caption")]


def _shade(difference: float) -> str:
    strength = 0 if math.isnan(difference) else min(abs(difference) / _STRONGEST, 1)
    red, green, blue = _ABOVE if difference > 0 else _BELOW
    return f"background:rgba({red},{green},{blue},{0.85 * strength:.2f})"
