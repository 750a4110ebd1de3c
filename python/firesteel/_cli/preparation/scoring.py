"""Gives each of a table's rows its cluster, through the pipeline that a fit saves."""

import math
from typing import Any, List, Mapping
from unicodedata import normalize

from pyspark.ml import PipelineModel
from pyspark.ml.feature import StringIndexerModel
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType

from firesteel._cli import wording
from firesteel._cli.preparation import sql_text, values
from firesteel._cli.preparation.features import Features
from firesteel._cli.tables.table import Table, alias
from firesteel.ml.functions import nearest_centers

# This fills gaps. It is neither zero, which the cosine refuses, nor a mark for a missing value.
_ANY_NUMBER = math.pi


def read(
    table: Table, features: Features, pipeline: PipelineModel, others: Mapping[str, Column]
) -> DataFrame:
    """Read as `values.read` does, but match categories whose accents are stored in another way."""
    rows = values.read(table, features, others)
    for name, known in zip(features.categories, _known_categories(pipeline)):
        spellings = {normalize(form, each): each for each in known for form in ("NFC", "NFD")}
        if pairs := [part for pair in spellings.items() if pair[0] not in known for part in pair]:
            cell = sql_text.column(name)
            respelt = sql.try_element_at(sql.create_map(*map(sql.lit, pairs)), cell)
            rows = rows.withColumn(name, sql.coalesce(respelt, cell))
    return rows


def score(
    table: Table, features: Features, pipeline: PipelineModel, add_distance: bool
) -> DataFrame:
    """Return the whole table with each row's cluster, and perhaps its probability or distance."""
    model: Any = pipeline.stages[-1]
    written = [at for at, name in enumerate(table.names) if name]
    # The file's own columns travel in one struct, so that their names cannot clash with the
    # pipeline's.
    own = table.free_name("_row")
    rows = read(table, features, pipeline, {own: sql.struct(*map(alias, written))})
    added = {"prediction": sql.col(model.getPredictionCol())}
    if model.hasParam("probabilityCol"):
        added["probability"] = sql.array_max(vector_to_array(sql.col(model.getProbabilityCol())))
    if add_distance:
        added["distance"] = nearest_centers(model, model.getFeaturesCol(), 1)[0]["distance"]
    is_scored = table.free_name("_is_scored")
    scored = pipeline.transform(_with_dropped_rows(rows, features, model, is_scored))
    # Firesteel predicts in batches only outside a condition.
    scored = scored.select(
        f"{own}.*", is_scored, *(each.alias(name) for name, each in added.items())
    )
    results = (sql.when(sql.col(is_scored), sql.col(name)) for name in added)
    names = [*map(table.name, written), *map(table.free_name, added)]
    return scored.select(*map(alias, written), *results).toDF(*names)


def _with_dropped_rows(rows: DataFrame, features: Features, model: Any, flag: str) -> DataFrame:
    """Fill the gaps of the rows that the pipeline would drop, so that they keep their places."""
    if features.missing != "drop":
        return rows.withColumn(flag, sql.lit(True))
    filled = []
    for name in features.names:
        kind, filler = rows.schema[name].dataType, sql.lit(_ANY_NUMBER)
        if features.vector:
            filler = sql.array_repeat(filler, model._call_java("numFeatures"))
            filler = filler if isinstance(kind, ArrayType) else array_to_vector(filler)
        filled.append(sql.coalesce(sql.expr(sql_text.value_of(name, rows)), filler.cast(kind)))
    others, is_whole = rows.columns[len(filled) :], values.is_complete(rows, features)
    return rows.select(*filled, *others, is_whole).toDF(*rows.columns, flag)


def new_categories(rows: DataFrame, features: Features, pipeline: PipelineModel) -> List[str]:
    """Return a note on each column that has categories which the fit did not see."""
    if not features.categories:
        return []
    known = sql.array(*(sql.lit(each) for each in _known_categories(pipeline)))
    cells = values.categories_by_row(rows, features.categories)
    new = cells.where(~sql.array_contains(known[sql.col("index")], sql.col("category")))
    found = new.groupBy("index").agg(sql.count("*"), sql.min("category")).collect()
    return [
        f"Column {features.categories[index]!r} has a category that the fit did not see, such as "
        f"{example!r}, in {wording.counted(count, 'row')}. It is taken as none of the known ones."
        for index, count, example in sorted(found)
    ]


def _known_categories(pipeline: PipelineModel) -> List[List[str]]:
    indexers = [stage for stage in pipeline.stages if isinstance(stage, StringIndexerModel)]
    return [list(labels) for indexer in indexers for labels in indexer.labelsArray]
