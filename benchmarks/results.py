"""What a benchmark reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Table:
    title: str
    method: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    # The chart draws these.
    figures: dict[str, float] = field(default_factory=dict)

    def add(self, *cells: object) -> None:
        self.rows.append(
            [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
        )
        print(f"{self.title}:", *self.rows[-1], sep="  ", flush=True)


def times(ratio: float) -> str:
    return f"{ratio:.3g}x"


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def require(holds: bool, complaint: str) -> None:
    """A time counts only with the right answer."""
    if not holds:
        raise SystemExit(f"wrong answer: {complaint}")
