"""Finds the first cell that cannot be used, and advises by what is wrong with it."""

from typing import List, Mapping, Optional, Type

from pyspark.sql import Column, Row
from pyspark.sql import functions as sql

from firesteel._cli import wording
from firesteel._cli.preparation import sql_text
from firesteel._cli.preparation.features import Features
from firesteel._cli.refusal import PreparationRefusal, Refusal
from firesteel._cli.tables import marks
from firesteel._cli.tables.csv_numbers import is_like_a_number, options_for
from firesteel._cli.tables.csv_table import CsvTable
from firesteel._cli.tables.table import Table, alias, cells, trimmed

_MOST_FOOTER_ROWS = 10


def refusal_of_features(
    table: Table, features: Features, missing: Mapping[str, int], is_fit: bool
) -> Refusal:
    """Explain the first bad cell, which must exist. `missing` counts each column's gaps."""
    if features.vector:
        array = sql_text.value_of(alias(*table.positions([features.vector])), table.rows)
        [(place,)] = table.rows.where(f"{array} IS NULL").select("place").head(1)
        return PreparationRefusal(
            f"Column {features.vector!r} has a null, NaN or infinity in {table.where(place)}. "
            "Pass --missing drop to give such rows no cluster."
        )
    numbers, others = table.positions(features.numbers), table.positions(features.categories)
    values = table.numbers(numbers, features.marks)
    is_needed = sql.lit(not features.missing)
    is_bad = sql.transform(values, lambda value: sql.isnan(value) | (value.isNull() & is_needed))
    if others and not features.missing:
        their_marks = map(features.marks_in, features.categories)
        texts = map(sql_text.category_in, map(alias, others), their_marks)
        is_bad = sql.concat(is_bad, sql.array(*(sql.expr(text).isNull() for text in texts)))
    bad = _first(table, numbers + others, values, is_bad)
    assert bad is not None

    kind: Type[Refusal] = PreparationRefusal
    if bad.is_missing:
        other = "--missing impute" if is_fit else "fit again with --missing impute"
        cure = f"Missing values: {wording.by_column(missing)}. Pass --missing drop or {other}."
    elif options := options_for(bad.cell):
        kind, cure = Refusal, f"{table.hint} If it is one number, pass {options}.".lstrip()
    elif table.hint and len(bad.cell.split()) > 1:
        kind, cure = Refusal, table.hint
    else:
        cure = _cure_for_text(table.name(bad.position), bad.cell, features, is_fit)
    return kind(_message(table, bad, is_bad, cure))


def check_weights(table: Table, position: int, weights: Column) -> None:
    is_bad = sql.array(weights.isNull() | sql.isnan(weights))
    if bad := _first(table, [position], sql.array(weights), is_bad):
        options = options_for(bad.cell)
        cure = f"If it is one number, pass {options}." if options else "Every row needs a weight."
        raise Refusal(_message(table, bad, is_bad, cure))


def _first(table: Table, positions: List[int], values: Column, is_bad: Column) -> Optional[Row]:
    """Return the first cell for which `is_bad` is true, with its row's `place` and its column."""
    found = table.rows.withColumn("at", sql.array_position(is_bad, True).cast("int"))
    at = sql.col("at")
    position = sql.element_at(sql.array(*map(sql.lit, positions)), at).alias("position")
    cell = trimmed(sql.element_at(cells(positions), at)).alias("cell")
    is_missing = sql.try_element_at(values, at).isNull().alias("is_missing")
    return found.where(at > 0).select("place", position, cell, is_missing).first()


def _message(table: Table, bad: Row, is_bad: Column, cure: str) -> str:
    if not bad.is_missing:
        found = f"has {bad.cell!r}, which is no number,"
    elif bad.cell:
        found = f"has {bad.cell!r}, a missing value,"
    else:
        found = "is empty" if table.format == "csv" else "is null"
    problem = f"Column {table.name(bad.position)!r} {found} in {table.where(bad.place)}."
    return " ".join([problem, cure, *_layout_cures(table, bad, is_bad)])


def _cure_for_text(name: str, cell: str, features: Features, is_fit: bool) -> str:
    cure = "Make it a plain number."
    if not is_like_a_number(cell):
        options = wording.option("--missing-marks", cell)
        if not features.missing:
            options += " with --missing drop" + (" or --missing impute" if is_fit else "")
        cure = f"If it stands for a missing value, pass {options}. Otherwise correct it."
    if is_fit:
        categorical, exclude = (wording.option(it, name) for it in ("--categorical", "--exclude"))
        cure += f" If the column holds categories, pass {categorical}; to leave it out, {exclude}."
    return cure


def _layout_cures(table: Table, bad: Row, is_bad: Column) -> List[str]:
    """Advise skipping the bad row if it seems to be no data, such as units or a closing note."""
    if not isinstance(table, CsvTable):
        return []
    row, is_sound = sql.col("place.row"), ~sql.array_contains(is_bad, True)
    has_number = sql.exists(
        table.numbers(table.numeric), lambda value: ~sql.isnan(value) & value.isNotNull()
    )
    [file] = (
        table.rows.where(sql.col("place.path") == bad.place.path)
        .select(
            sql.max(sql.when(is_sound, row)).alias("last_sound"),
            sql.count(sql.when(row >= bad.place.row, 1)).alias("from_here"),
            sql.count(sql.when(~is_sound, 1)).alias("unsound"),
            sql.count(sql.when((row == bad.place.row) & has_number, 1)).alias("has_number"),
        )
        .collect()
    )
    if file.last_sound is None:
        return []
    if file.last_sound < bad.place.row and file.from_here <= _MOST_FOOTER_ROWS:
        rows = table.rows_skipped_below + file.from_here
        return [f"If the table ends above that row, pass --skip-footer {rows}."]
    is_word = bad.cell and not marks.is_usual(bad.cell)
    is_first = bad.place.row == table.layout.start
    if is_first and is_word and file.unsound == 1 and not file.has_number:
        rows = table.layout.rows_above + 1
        return [f"If the data starts below that row, pass --header no --skip-rows {rows}."]
    return []
