"""Gives access to a file's rows and columns, whatever its format."""

import difflib
import unicodedata
from abc import ABC, abstractmethod
from typing import List, Optional, Sequence, Tuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as sql

from firesteel._cli import wording
from firesteel._cli.refusal import Refusal

BLANKS = " \t\n\v\f\r\u00a0\u202f"
# By default, Spark writes no more than milliseconds.
_TIME = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
_WHOLE_TIMES = {"timestampFormat": f"{_TIME}XXX", "timestampNTZFormat": _TIME}


class Table(ABC):
    #: This is `csv` or `parquet`.
    format: str
    #: The file's columns are renamed by `alias`, since their names may hold anything. A last
    #: column, `place`, has the `path`, `row` and `file` name that each row came from.
    rows: DataFrame
    #: These are the columns' own names. A column that is not written out again has `None`.
    names: Sequence[Optional[str]]
    #: The columns at these positions hold numbers, at least in some cells.
    numeric: List[int]
    #: The columns at these positions have a single value in a cell, such as a number or text.
    scalars: List[int]
    #: The columns at these positions hold vectors, or arrays of numbers.
    vectors: Sequence[int] = ()
    #: The header gives no name to the columns at these positions.
    unnamed: Sequence[int] = ()
    delimiter = ","
    decimal = "."
    #: Errors add this likely cause if the table seems to have no numbers.
    hint = ""
    #: These tell the user how the file was read.
    notes: Sequence[str] = ()

    @abstractmethod
    def numbers(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Column:
        """Return these cells as an array, with null for no value and NaN for what is no number."""

    @abstractmethod
    def where(self, place: Row) -> str:
        """Name the row at this `place`, for a message."""

    def check_names(self, positions: Sequence[int]) -> List[str]:
        """Refuse the columns if their names may be data, or return a warning if only some may."""
        return []

    def check_cells(self, positions: Sequence[int]) -> None:  # noqa: B027
        """Refuse features that may have been misread."""

    def check_numeric(self, positions: Sequence[int]) -> None:  # noqa: B027
        """Refuse columns whose type cannot hold numbers."""

    def with_numbers(
        self, positions: Sequence[int], marks: Sequence[str]
    ) -> Tuple[DataFrame, List[str]]:
        """Return the rows, and SQL over them for each element of `numbers`."""
        rows = self.rows.withColumn("numbers", self.numbers(positions, marks))
        return rows, [f"numbers[{index}]" for index in range(len(positions))]

    def usual_marks(self, position: int) -> List[str]:
        """Return the usual marks for a missing value that occur anywhere in this column."""
        return []

    def name(self, position: int) -> str:
        return str(self.names[position])

    def positions(self, names: Sequence[str]) -> List[int]:
        """Find the columns. A name may differ in case or Unicode form, if only one column fits."""
        known = {name: at for at, name in enumerate(self.names) if name}
        found = {name: known[name] for name in names if name in known}
        others = [name for name in known if name not in found]
        for name in (name for name in names if name not in found):
            alike = [other for other in others if folded(other) == folded(name)]
            if len(alike) == 1:
                found[name] = known[alike[0]]
                others.remove(alike[0])
        if absent := [name for name in dict.fromkeys(names) if name not in found]:
            problem = f"There is no column {wording.listed(map(repr, absent))}."
            for similar in difflib.get_close_matches(absent[0], others, 1, 0.8):
                problem += f" Is {absent[0]!r} called {similar!r} here?"
            raise Refusal(f"{problem} The columns are {wording.listed(map(repr, known))}.")
        return [found[name] for name in names]

    def free_name(self, name: str) -> str:
        """Return `name`, with underscores after it until no column is called that."""
        taken = {str(each).lower() for each in self.names}
        while name in taken:
            name += "_"
        return name

    def save(self, rows: DataFrame, path: str, format: Optional[str] = None) -> None:
        if (format or self.format) == "parquet":
            rows.write.parquet(path)
        else:
            cells = rows.toDF(*map(alias, range(len(rows.columns))))
            written = (
                sql.translate(name, ".", self.decimal) if kind == "double" else sql.col(name)
                for name, kind in cells.dtypes
            )
            rows = cells.select(*written).toDF(*rows.columns)
            as_read = {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
            writer = rows.write.options(**as_read, **_WHOLE_TIMES)
            writer.csv(path, sep=self.delimiter, escape='"', header=True)


def alias(position: int) -> str:
    return f"c{position}"


def with_aliases(rows: DataFrame, index_in_file: Column) -> DataFrame:
    """Rename the columns by their positions, and add `place`."""
    path, name = sql.col("_metadata.file_path"), sql.col("_metadata.file_name")
    place = sql.struct(path.alias("path"), index_in_file.alias("row"), name.alias("file"))
    return rows.select("*", place).toDF(*map(alias, range(len(rows.columns))), "place")


def cells(positions: Sequence[int]) -> Column:
    """Return these columns' cells as an array of strings."""
    listed = ", ".join(f"cast({alias(at)} as string)" for at in positions)
    return sql.expr(f"cast(array({listed}) as array<string>)")


def trimmed(cell: Column) -> Column:
    return sql.btrim(sql.coalesce(cell, sql.lit("")), sql.lit(BLANKS))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
