"""Brings some of a table's rows to the driver, to judge its columns by."""

from dataclasses import dataclass
from typing import Any, List, Sequence

import numpy as np
from pyspark.sql import functions as sql

from firesteel._cli.tables.table import Table, cells, trimmed

_MOST_ROWS = 10_000
# A wide table gives fewer rows, so that the sample has about this many cells.
_CELLS = 500_000
_LEAST_ROWS = 200
_LONGEST_TEXT = 100


@dataclass(frozen=True)
class SampledColumn:
    """Holds one column's sampled cells, in the file's order."""

    name: str
    #: A text is empty where the cell has no value.
    texts: List[str]
    #: A number is NaN where the cell has none.
    numbers: "np.ndarray[Any, Any]"
    #: This is true if the column may hold numbers, which a Parquet column of text does not.
    is_numeric: bool


def of(table: Table, positions: Sequence[int], marks: Sequence[str]) -> List[SampledColumn]:
    """Take the same rows each time, from all over the table, in one pass."""
    if not positions:
        return []
    numeric = [at for at in positions if at in table.numeric]
    size = min(_MOST_ROWS, max(_LEAST_ROWS, _CELLS // len(positions)))
    texts = sql.transform("texts", lambda cell: sql.substring(trimmed(cell), 1, _LONGEST_TEXT))
    chosen = table.rows.orderBy(sql.xxhash64("place.row"), "place.path").limit(size)
    chosen = chosen.select("place", cells(positions), table.numbers(numeric, marks))
    rows = chosen.toDF("place", "texts", "numbers").withColumn("texts", texts).collect()
    rows.sort(key=lambda row: row.place)

    numbers = np.full((len(rows), len(table.names)), np.nan)
    if rows:
        numbers[:, numeric] = np.array([row.numbers for row in rows], float)
    absent = {"NaN" if table.format == "parquet" else "", *marks}
    return [
        SampledColumn(
            table.name(at),
            ["" if t in absent else t for t in column],
            numbers[:, at],
            at in numeric,
        )
        for at, column in zip(positions, zip(*(row.texts for row in rows)))
    ]
