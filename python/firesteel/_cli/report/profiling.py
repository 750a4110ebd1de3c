"""Has `ClusterProfile` describe the clusters, in the table's own units."""

from dataclasses import replace
from typing import Any, Optional, Sequence

import numpy as np
from pyspark.sql import functions as sql

from firesteel._cli import wording
from firesteel._cli.preparation import sql_text
from firesteel._cli.preparation.stages import Preparation
from firesteel.ml.clustering import ClusterProfile

#: There is no profile if the clusters times the features exceed this.
_MOST_MEANS = 1_000_000


def describe(
    preparation: Preparation, model: Any, centers: Sequence[Any]
) -> Optional[ClusterProfile]:
    """Profile the prepared rows, and convert the means back to the table's units."""
    if len(centers) * len(centers[0]) > _MOST_MEANS:
        return None
    numbers, categories = preparation.numbers_columns, preparation.features.categories
    weight = [model.getWeightCol()] if model.isSet("weightCol") else []
    kept = sorted({model.getFeaturesCol(), *numbers, *weight})
    # A row without a category counts among the shares, as it does in a centre.
    filled = (sql.coalesce(sql_text.column(it), sql.lit("(none)")).alias(it) for it in categories)
    rows = preparation.rows.select(*map(sql_text.column, kept), *filled)
    profile = ClusterProfile.of(model, rows, numbers + categories)

    count = profile.kinds.count("number")
    overall, spread = np.array([profile.overallMeans, profile.overallStddevs])
    points = preparation.in_original_units([*profile.means, overall, overall + spread])
    found = replace(
        profile,
        columns=[*map(preparation.feature_name, range(count)), *profile.columns[count:]],
        means=points[:-2],
        overallMeans=list(points[-2]),
        overallStddevs=list(points[-1] - points[-2]),
    )
    descriptions, columns = [], np.array(profile.columns)
    for cluster, names in enumerate(profile.distinctiveColumns):
        measures = (np.flatnonzero(columns == name).tolist() for name in names[:3])
        strongest = (max(each, key=profile.differences[cluster].__getitem__) for each in measures)
        descriptions.append("; ".join(_in_words(found, at, cluster) for at in strongest))
    return replace(found, descriptions=descriptions)


def text(profile: ClusterProfile, measure: int, value: float) -> str:
    if profile.kinds[measure] == "category":
        return wording.percent(value)
    return wording.number(value, profile.overallStddevs[measure])


def _in_words(profile: ClusterProfile, at: int, cluster: int) -> str:
    category = "" if profile.categories[at] is None else f" = {profile.categories[at]}:"
    own, overall = text(profile, at, profile.means[cluster][at]), profile.overallMeans[at]
    return f"{profile.columns[at]}{category} {own} (overall {text(profile, at, overall)})"
