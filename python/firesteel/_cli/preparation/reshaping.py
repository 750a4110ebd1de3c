"""Works out what `--missing impute`, `--clip` and `--log` do to each column of numbers."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from firesteel._cli.preparation import sql_text

#: A column's bulk lies between these quantiles. Values are clipped half its width beyond it, which
#: for a normal distribution is four standard deviations from the mean.
_BULK = [0.025, 0.975]
#: A logarithm's unit is this quantile of the column's absolute values, without its zeros.
_UNIT = 0.05


class Limits(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Reshaping:
    """Says how one column is imputed, clipped and logged. By default it stays as it is."""

    #: The logarithm is log(1 + |x| / unit) with the sign of x. So it takes zero and negative
    #: values, and is the same whether the column counts euros or cents.
    unit: Optional[float] = None
    limits: Optional[Limits] = None
    #: This stands in for a missing value.
    median: Optional[float] = None

    @staticmethod
    def of(unit: Optional[float], bulk: Optional[Sequence[float]]) -> "Reshaping":
        logarithm = Reshaping(unit)
        # A column that nearly always has one value is not clipped, since its rare values are all
        # the information that it has.
        if bulk is None or bulk[0] == bulk[1]:
            return logarithm
        low, high = logarithm.apply(np.array(bulk))
        with np.errstate(over="ignore"):
            limits = logarithm.undo(np.array([low - (high - low) / 2, high + (high - low) / 2]))
        return Reshaping(unit, Limits(*limits)) if np.isfinite(limits).all() else logarithm

    @staticmethod
    def of_sample(values: Any, is_logged: bool) -> "Reshaping":
        """Find what `measure` would with `--clip`, for numbers that are on the driver."""
        unit = np.quantile(np.abs(values[values != 0]), _UNIT) if is_logged else None
        return Reshaping.of(unit, list(np.quantile(values, _BULK)))

    def apply(self, values: Any) -> Any:
        if self.limits:
            values = np.clip(values, *self.limits)
        return np.sign(values) * np.log1p(np.abs(values) / self.unit) if self.unit else values

    def undo(self, values: Any) -> Any:
        return np.sign(values) * np.expm1(np.abs(values)) * self.unit if self.unit else values

    def sql(self, value: str) -> str:
        """Return SQL that does what `apply` does. `value` must not be null."""
        if self.limits:
            low, high = map(sql_text.double, self.limits)
            value = f"least(greatest({value}, {low}), {high})"
        if not self.unit:
            return value
        return f"signum({value}) * log1p(abs({value}) / {sql_text.double(self.unit)})"


def measure(values: DataFrame, names: List[str], arguments: Namespace) -> Dict[str, Reshaping]:
    """Find each named column's unit, limits and median."""
    found, logged = dict.fromkeys(names, Reshaping()), {*arguments.log}
    is_imputed = arguments.missing == "impute"
    measured = [name for name in found if arguments.clip or is_imputed or name in logged]
    if not measured:
        return found
    value = sql.col("value")
    cells = sql.posexplode(sql.array(*map(sql_text.column, measured))).alias("index", "value")
    by_column = values.select(cells).groupBy("index")
    columns = by_column.agg(
        sql.percentile_approx(sql.when(value != 0, sql.abs(value)), _UNIT),
        sql.percentile_approx(value, [0.5, *_BULK]),
    )
    for index, unit, (median, *bulk) in columns.collect():
        name = measured[index]
        shape = Reshaping.of(
            (unit or 1.0) if name in logged else None, bulk if arguments.clip else None
        )
        found[name] = replace(shape, median=median if is_imputed else None)
    return found
