"""A file's rows and columns, whatever its format."""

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
    #: `csv` or `parquet`.
    format: str
    #: The file's columns go by `alias`, since their names may hold anything. Then comes `place`.
    rows: DataFrame
    #: The file's columns, by position; `None` for one that is not written out again.
    names: Sequence[Optional[str]]
    #: The positions of the columns that hold numbers, at least in some cells.
    numeric: List[int]
    #: The positions of the columns that have a single value in a cell, such as a number or text.
    scalars: List[int]
    #: The positions of the columns of vectors, and of arrays of numbers.
    vectors: Sequence[int] = ()
    #: The positions of the columns that the header gives no name.
    unnamed: Sequence[int] = ()
    delimiter = ","
    decimal = "."
    #: A likely cause if the table seems to have no numbers.
    hint = ""
    #: What the user should know about how the file was read.
    notes: Sequence[str] = ()

    @abstractmethod
    def numbers(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Column:
        """An array of these cells: null if one is empty or a mark, and NaN if it is no number."""

    @abstractmethod
    def where(self, place: Row) -> str:
        """Name a row."""

    def check_names(self, positions: Sequence[int]) -> List[str]:
        """Refuse columns whose names may be none, or return a warning if only some may."""
        return []

    def check_cells(self, positions: Sequence[int]) -> None:  # noqa: B027
        """Refuse features that may have been misread."""

    def check_numeric(self, positions: Sequence[int]) -> None:  # noqa: B027
        """Refuse columns whose type cannot hold numbers."""

    def with_numbers(
        self, positions: Sequence[int], marks: Sequence[str]
    ) -> Tuple[DataFrame, List[str]]:
        """The rows, and SQL over them for each element of `numbers`."""
        rows = self.rows.withColumn("numbers", self.numbers(positions, marks))
        return rows, [f"numbers[{index}]" for index in range(len(positions))]

    def usual_marks(self, position: int) -> List[str]:
        """The usual marks for a missing value that a column of numbers has, in any row."""
        return []

    def name(self, position: int) -> str:
        return str(self.names[position])

    def positions(self, names: Sequence[str]) -> List[int]:
        """A name may differ in case and in how its accents are stored, if only one column fits."""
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
        """`name`, with underscores after it until no column is called that."""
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


def place(index_in_file: Column) -> Column:
    path, name = sql.col("_metadata.file_path"), sql.col("_metadata.file_name")
    parts = path.alias("path"), index_in_file.alias("row"), name.alias("file")
    return sql.struct(*parts).alias("place")


def with_aliases(rows: DataFrame, index_in_file: Column) -> DataFrame:
    aliases = map(alias, range(len(rows.columns)))
    return rows.select("*", place(index_in_file)).toDF(*aliases, "place")


def cells(positions: Sequence[int], kind: str) -> Column:
    listed = ", ".join(f"cast({alias(at)} as {kind})" for at in positions)
    return sql.expr(f"cast(array({listed}) as array<{kind}>)")


def trimmed(cell: Column) -> Column:
    return sql.btrim(sql.coalesce(cell, sql.lit("")), sql.lit(BLANKS))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
