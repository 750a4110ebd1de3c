"""Fits the stages that turn a table's columns into features. All are Spark's, and load anywhere."""

from argparse import Namespace
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Dict, List, Optional

import numpy as np
from pyspark.ml import Estimator, PipelineModel, Transformer
from pyspark.ml.feature import (
    MinMaxScaler,
    MinMaxScalerModel,
    OneHotEncoder,
    SQLTransformer,
    StandardScalerModel,
    StringIndexerModel,
    VectorAssembler,
)
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType

from firesteel._cli import wording
from firesteel._cli.preparation import reshaping, sql_text
from firesteel._cli.preparation.features import Features
from firesteel._cli.preparation.reshaping import Reshaping
from firesteel._cli.preparation.values import categories_by_row
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables.table import Table
from firesteel.ml.feature import StandardScaler

_MOST_CATEGORIES = 1000
_CHECK = "SELECT * FROM __THIS__ WHERE coalesce("


@dataclass(frozen=True)
class Preparation:
    """A row's features are its numbers, and then a 0 or 1 for each category of each column."""

    features: Features
    stages: List[Transformer]
    #: These rows have been through the stages, and have their features in `features_column`.
    rows: DataFrame
    features_column: str
    #: This names the column of `rows` that has only the numeric features. It is empty if none are.
    numbers_columns: List[str]
    reshapings: Dict[str, Reshaping]
    #: Each column's categories are listed with the commonest first.
    categories: Dict[str, List[str]]

    def feature_name(self, index: int) -> str:
        return f"{self.features.vector}[{index}]" if self.features.vector else self._names[index]

    @cached_property
    def _names(self) -> List[str]:
        each = [f"{name}={one}" for name, all in self.categories.items() for one in all]
        return self.features.numbers + each

    def in_original_units(self, points: Any) -> Any:
        """Undo the scaling and the logarithms of a matrix of features."""
        points = np.array(points, float)
        numbers = points[:, : len(self.features.numbers)]
        for stage in self.stages:
            if isinstance(stage, StandardScalerModel):
                mean, std = stage.mean.toArray(), stage.std.toArray()
                # Spark turns a constant column into zeros, even if it does not centre.
                numbers[:] = (stage.getWithMean() | (std == 0)) * mean + numbers * std
            if isinstance(stage, MinMaxScalerModel):
                low, high = stage.originalMin.toArray(), stage.originalMax.toArray()
                numbers[:] = low + numbers * (high - low)
        for index, name in enumerate(self.features.numbers):
            numbers[:, index] = self.reshapings[name].undo(numbers[:, index])
        return points


class _Chain:
    """Collects stages, fitting each on what the earlier ones give, and names their columns."""

    def __init__(self, rows: DataFrame, table: Table) -> None:
        self.rows = rows
        self.stages: List[Transformer] = []
        self._table = table

    def add(self, stage: Any) -> None:
        self.stages.append(stage.fit(self.rows) if isinstance(stage, Estimator) else stage)
        self.rows = self.stages[-1].transform(self.rows)

    def column(self, kind: str) -> str:
        return self._table.free_name(f"_{kind}")

    def columns(self, kind: str, count: int) -> List[str]:
        return [self.column(f"{kind}_{index}") for index in range(count)]


def fit(values: DataFrame, table: Table, features: Features, arguments: Namespace) -> Preparation:
    reshapings = reshaping.measure(values, features.numbers, arguments)
    categories = _categories(values, features.categories)
    chain, result = _Chain(values, table), table.free_name("features")
    cells = [sql_text.number_in(name, features) for name in features.numbers]
    numbers = [
        reshapings[name].sql(_filled(cell, name, reshapings[name].median))
        for name, cell in zip(features.numbers, cells)
    ]
    texts = [_category(name, features) for name in categories]
    needed, of_numbers = cells + texts if features.missing == "drop" else [], [result]
    if features.vector:
        column = sql_text.identifier(features.vector)
        if isinstance(values.schema[features.vector].dataType, ArrayType):
            # `nanvl` keeps floats, and makes other numbers doubles.
            element = _filled("nanvl(element, element)", features.vector)
            column = f"transform({column}, element -> {element})"
        needed = [sql_text.value_of(features.vector, values)] if features.missing else []
        chain.add(_select({result: column}, needed))
    elif arguments.scale == "none" and not categories and features.missing != "impute":
        # An assembler would make some rows sparse, and their distances round differently.
        chain.add(_select({result: f"array({', '.join(numbers)})"}, needed))
    else:
        number_columns = chain.columns("number", len(numbers))
        text_columns = chain.columns("category", len(texts))
        chain.add(_select(dict(zip(number_columns + text_columns, numbers + texts)), needed))
        of_numbers = _add_numbers(chain, number_columns, arguments)
        parts = of_numbers + _add_categories(chain, text_columns, categories)
        chain.add(VectorAssembler(inputCols=parts, outputCol=result))
    return Preparation(
        features, chain.stages, chain.rows, result, of_numbers, reshapings, categories
    )


def with_check(pipeline: PipelineModel, features: Features) -> PipelineModel:
    """Put a stage in front that refuses bad text, for those who use the saved pipeline in a job."""
    checks = "".join(f"\n  {sql_text.check_of_text(name, features)}," for name in features.numbers)
    return PipelineModel([SQLTransformer(statement=f"{_CHECK}{checks} true)"), *pipeline.stages])


def without_check(pipeline: PipelineModel) -> PipelineModel:
    first: Any = pipeline.stages[0]
    return PipelineModel(pipeline.stages[first.getStatement().startswith(_CHECK) :])


def _select(columns: Dict[str, str], needed: List[str]) -> SQLTransformer:
    """Add the columns, and keep the rows that have all of the `needed` cells."""
    added = ",\n  ".join(f"{value} AS {name}" for name, value in columns.items())
    condition = f"\nWHERE {sql_text.all_given(needed)}" if needed else ""
    return SQLTransformer(statement=f"SELECT *,\n  {added}\nFROM __THIS__{condition}")


def _category(name: str, features: Features) -> str:
    return sql_text.category_in(sql_text.identifier(name), features.marks_in(name))


def _filled(value: str, name: str, median: Optional[float] = None) -> str:
    if median is not None:
        return f"coalesce({value}, {sql_text.double(median)})"
    # The zero is never reached. It tells Spark that there is no null, as MLlib demands.
    message = sql_text.string(f"Column {name!r} lacks a number")
    return f"coalesce({value}, raise_error({message}), 0F)"


def _add_numbers(chain: _Chain, columns: List[str], arguments: Namespace) -> List[str]:
    if not columns:
        return []
    numbers, scaled = chain.column("numbers"), chain.column("scaled")
    chain.add(VectorAssembler(inputCols=columns, outputCol=numbers))
    if arguments.scale == "none":
        return [numbers]
    if arguments.scale == "standard":
        # Bisecting cannot divide a cluster whose mean is at the origin.
        is_centred = arguments.algorithm != "bisecting"
        chain.add(StandardScaler(withMean=is_centred, inputCol=numbers, outputCol=scaled))
    else:
        chain.add(MinMaxScaler(inputCol=numbers, outputCol=scaled))
    return [scaled]


def _add_categories(
    chain: _Chain, columns: List[str], categories: Dict[str, List[str]]
) -> List[str]:
    """Encode the categories. A new or missing one gets the last index, which becomes all zeros."""
    if not columns:
        return []
    indices, encoded = chain.columns("index", len(columns)), chain.columns("encoded", len(columns))
    labels = list(categories.values())
    chain.add(StringIndexerModel.from_arrays_of_labels(labels, columns, indices, "keep"))
    chain.add(OneHotEncoder(inputCols=indices, outputCols=encoded, dropLast=True))
    return encoded


def _categories(values: DataFrame, names: List[str]) -> Dict[str, List[str]]:
    """List the categories. Unlike a `StringIndexer`, this never collects a whole column."""
    found: Dict[str, List[str]] = {name: [] for name in names}
    if not names:
        return found
    counts = categories_by_row(values, names).groupBy("index", "category").count()
    rows = counts.take(_MOST_CATEGORIES * len(names) + 1)
    for index, category, _ in sorted(rows, key=lambda row: (-row["count"], row.category)):
        found[names[index]].append(category)
    for name, categories in found.items():
        if len(categories) > _MOST_CATEGORIES:
            raise Refusal(
                f"Column {name!r} has more than {_MOST_CATEGORIES:,} different values, such as "
                f"{wording.listed(map(repr, categories[:3]))}. That is too many for --categorical."
            )
    return found
