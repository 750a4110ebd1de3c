"""Reads Parquet, whose columns have types."""

from typing import List, Sequence, Tuple

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, AtomicType, BinaryType, DataType, NumericType

from firesteel._cli import wording
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import table
from firesteel._cli.tables.marks import numbers_among


class ParquetTable(table.Table):
    format = "parquet"

    def __init__(self, file: DataFrame) -> None:
        self._types = [field.dataType for field in file.schema]
        self.rows = table.with_aliases(file, sql.col("_metadata.row_index"))
        self.names = file.columns
        self.numeric = [at for at, kind in enumerate(self._types) if isinstance(kind, NumericType)]
        self.scalars = [at for at, kind in enumerate(self._types) if _is_scalar(kind)]
        self.vectors = [at for at, kind in enumerate(self._types) if _is_vector(kind)]

    def numbers(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Column:
        cells = ", ".join(_number(at, marks) for at in positions)
        return sql.expr(f"cast(array({cells}) as array<double>)")

    def with_numbers(
        self, positions: Sequence[int], marks: Sequence[str]
    ) -> Tuple[DataFrame, List[str]]:
        """Give each column an expression of its own, so that Spark reads only those it needs."""
        return self.rows, [_number(at, marks) for at in positions]

    def where(self, place: Row) -> str:
        return f"row {place.row + 1} of {place.file}"

    def check_numeric(self, positions: Sequence[int]) -> None:
        for at in sorted({*positions} - {*self.numeric}):
            problem = (
                f"Column {self.name(at)!r} holds {self._types[at].simpleString()}, not numbers."
            )
            if at in self.vectors:
                problem += " A column of vectors must be the only feature."
            elif at in self.scalars:
                option = wording.option("--categorical", self.name(at))
                problem += f" If they are categories, fit with {option}."
            raise Refusal(problem)


def _number(position: int, marks: Sequence[str]) -> str:
    """Return SQL for a number. NaN becomes null, since NumPy and pandas write it for no value."""
    value = f"double({table.alias(position)})"
    absent = ", ".join(["double('NaN')", *(f"{mark!r}D" for mark in numbers_among(marks))])
    # Adding zero times the value turns an infinity into NaN, and leaves other values alone.
    return f"if({value} IN ({absent}), NULL, {value} + 0D * {value})"


def _is_scalar(kind: DataType) -> bool:
    return isinstance(kind, AtomicType) and not isinstance(kind, BinaryType)


def _is_vector(kind: DataType) -> bool:
    holds_numbers = isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType)
    return holds_numbers or isinstance(kind, VectorUDT)
