"""Reads and checks the features' cells as numbers and categories, under the table's own names."""

from collections import Counter
from dataclasses import dataclass
from typing import Dict, List, Mapping, Optional, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from firesteel._cli import wording
from firesteel._cli.preparation import bad_cells, sql_text
from firesteel._cli.preparation.features import Features
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables.table import Table, alias


@dataclass(frozen=True)
class Census:
    rows: int
    #: So many rows lack the value of at least one feature.
    incomplete: int
    #: So many rows lack the values of all features.
    blank: int
    #: This counts the missing values of each column that has any.
    missing: Dict[str, int]

    def notes(self, features: Features) -> List[str]:
        if not self.missing:
            return []
        notes = [f"Missing values: {wording.by_column(self.missing)}"]
        if features.missing == "drop":
            rows = wording.counted(self.incomplete, "row")
            return [*notes, f"Dropped: {rows} of {self.rows:,}, whose prediction is empty"]
        if self.missing.keys() & features.numbers:
            notes.append("A missing number is taken as its column's median in the fit.")
        if self.missing.keys() & features.categories:
            notes.append("A missing category is taken as none of the column's categories.")
        return notes

    def warnings(self, features: Features) -> List[str]:
        if not self.blank or features.missing != "impute" or len(features.names) == 1:
            return []
        return [
            f"Rows that have no value in any feature, and still get a cluster: {self.blank:,}. "
            "Remove them if they are units or notes, or pass --skip-footer if they are below the "
            "table."
        ]


def read(table: Table, features: Features, others: Mapping[str, Column]) -> DataFrame:
    """Select the features and `others`. A missing value is null, and what is no number is NaN."""
    numbers = list(dict.fromkeys(features.numbers))
    table.check_numeric(table.positions(numbers))
    rows, cells = table.with_numbers(table.positions(numbers), features.marks)
    for name, at in zip(features.categories, table.positions(features.categories)):
        cells.append(sql_text.category_in(alias(at), features.marks_in(name)))
    if features.vector:
        [at] = table.positions([features.vector])
        if at not in table.vectors:
            raise Refusal(f"Column {features.vector!r} must hold vectors, as it did in the fit.")
        cells.append(alias(at))
    return rows.select(*map(sql.expr, cells), *others.values()).toDF(*features.names, *others)


def take_census(values: DataFrame, table: Table, features: Features, is_fit: bool) -> Census:
    """Count the missing values, and refuse any cell that the options do not provide for."""
    names, no_number = features.names, -1
    cases, numbers = [], {*features.numbers}
    for index, name in enumerate(names):
        cell = sql_text.value_of(name, values)
        is_nan = f"WHEN isnan({cell}) THEN {no_number}" if name in numbers else ""
        cases.append(f"CASE WHEN {cell} IS NULL THEN {index} {is_nan} END")
    listed = ", ".join(cases)
    faults = sql.expr(f"if(coalesce({listed}) IS NULL, NULL, array_compact(array({listed})))")
    # A row without faults gives a single null, so that it is still counted.
    each = values.select(sql.posexplode_outer(faults).alias("nth", "fault"))
    nth = sql.col("nth")
    counts = each.groupBy("fault", nth == 0, nth == len(names) - 1).count().collect()

    by_fault: Counter[Optional[int]] = Counter()
    for fault, _, _, count in counts:
        by_fault[fault] += count
    incomplete = sum(count for _, is_first, _, count in counts if is_first)
    blank = sum(count for _, _, is_last, count in counts if is_last)
    missing = {name: by_fault[index] for index, name in enumerate(names) if by_fault[index]}
    if by_fault[no_number] or (missing and not features.missing):
        raise bad_cells.refusal_of_features(table, features, missing, is_fit)
    return Census(by_fault[None] + incomplete, incomplete, blank, missing)


def kept(values: DataFrame, table: Table) -> DataFrame:
    """Cache what comes from CSV, so that its text is parsed only once."""
    return values.persist() if table.format == "csv" else values


def usable(values: DataFrame, features: Features) -> DataFrame:
    """Leave out the incomplete rows if `--missing drop` asks for that."""
    return values.where(is_complete(values, features)) if features.missing == "drop" else values


def is_complete(values: DataFrame, features: Features) -> Column:
    return sql.expr(sql_text.all_given(sql_text.value_of(name, values) for name in features.names))


def read_weights(table: Table, name: str) -> Column:
    positions = table.positions([name])
    table.check_numeric(positions)
    weights = table.numbers(positions)[0]
    bad_cells.check_weights(table, positions[0], weights)
    return weights


def categories_by_row(values: DataFrame, names: Sequence[str]) -> DataFrame:
    """Give each filled cell a row, with its `category` and its column's `index` in `names`."""
    cells = sql.posexplode(sql.array(*map(sql_text.column, names))).alias("index", "category")
    return values.select(cells).dropna()
