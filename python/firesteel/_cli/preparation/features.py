"""Records which columns are features and how their cells are read, as `predict` must know."""

import json
from argparse import Namespace
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import List, Optional

from firesteel._cli.refusal import PreparationRefusal, Refusal
from firesteel._cli.tables.csv_numbers import Notation
from firesteel._cli.tables.table import Table


@dataclass(frozen=True)
class Features:
    """This is saved as columns.json, so a later release must still read these fields."""

    numbers: List[str]
    categories: List[str]
    #: This names a column of vectors or arrays, which is then the only feature.
    vector: Optional[str]
    #: This is `drop` or `impute`, or `None` if a missing value is refused.
    missing: Optional[str]
    marks: List[str]
    #: In these columns, a mark for a missing value is a category like any other.
    unmarked: List[str]
    decimal: Optional[str]
    thousands: Optional[str]

    @cached_property
    def names(self) -> List[str]:
        """List each feature's column once, although `--columns` may repeat one."""
        return [self.vector] if self.vector else list(dict.fromkeys(self.numbers + self.categories))

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal or ".", self.thousands)

    def marks_in(self, name: str) -> List[str]:
        return [] if name in self.unmarked else self.marks

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    @staticmethod
    def from_json(text: str) -> "Features":
        return Features(**json.loads(text))


def choose(table: Table, arguments: Namespace) -> Features:
    excluded = table.positions(arguments.exclude)
    categories = list(dict.fromkeys(table.positions(arguments.categorical)))
    named = table.positions(arguments.columns or [])
    for at in sorted({*excluded} & {*categories, *named}):
        raise Refusal(f"Column {table.name(at)!r} is named both as a feature and in --exclude.")
    for at in sorted({*categories} - {*table.scalars}):
        raise Refusal(f"Column {table.name(at)!r} has no single values that could be categories.")
    weight = [] if arguments.weight_column is None else table.positions([arguments.weight_column])
    unasked = sorted({*table.numeric, *table.vectors} - {*excluded, *weight})
    numbers = [at for at in named or unasked if at not in categories]
    if not numbers and not categories:
        cure = table.hint or "Name those that hold categories with --categorical, or add --auto."
        raise Refusal(f"None of the columns holds numbers to cluster, or all are excluded. {cure}")

    vectors = [table.name(at) for at in numbers if at in table.vectors]
    vector = vectors[0] if vectors and len(numbers + categories) == 1 else None
    if vectors and not vector and not named:
        raise PreparationRefusal(
            f"Column {vectors[0]!r} holds vectors, and other columns would be features too. "
            "Choose with --columns."
        )
    features = Features(
        numbers=[] if vector else [table.name(at) for at in numbers],
        categories=[table.name(at) for at in categories],
        vector=vector,
        missing=arguments.missing,
        marks=list(dict.fromkeys(arguments.missing_marks)),
        unmarked=list(dict.fromkeys(arguments.no_marks_in)),
        decimal=arguments.decimal,
        thousands=arguments.thousands,
    )
    _check_steps(features, table, arguments)
    return features


def _check_steps(features: Features, table: Table, arguments: Namespace) -> None:
    is_scaled = arguments.scale not in (None, "none")
    if features.vector and (is_scaled or arguments.clip or arguments.missing == "impute"):
        raise Refusal(
            f"Column {features.vector!r} holds vectors, which are clustered as they are. --scale, "
            "--clip and --missing impute are for columns of single values."
        )
    for name in sorted({*features.unmarked} & {*features.numbers}):
        raise Refusal(f"--no-marks-in is for categories, but {name!r} is a numeric feature.")
    for name in map(table.name, table.positions(arguments.log)):
        if name not in features.numbers:
            raise Refusal(f"--log names {name!r}, which is not among the numeric features.")
