"""Times work, checks its answer, and writes the figures into a page of the manual."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parent.parent


class Table:
    """A Markdown table. Each row is also printed as it is added, since a benchmark runs long."""

    def __init__(self, *columns: str) -> None:
        self._lines = [f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]

    def add(self, *cells: object) -> None:
        texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        self._lines.append(f"| {' | '.join(texts)} |")
        print(self._lines[-1], flush=True)

    def __str__(self) -> str:
        return "\n".join(self._lines)


def times(ratio: float) -> str:
    return f"{ratio:.3g}x"


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def require(holds: bool, complaint: str) -> None:
    """Stop the benchmark unless its check holds, since a time counts only with the right answer."""
    if not holds:
        raise SystemExit(f"wrong answer: {complaint}")


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    [name, *_] = re.findall(r"model name\s*: (.*)", info) or ["unnamed CPU"]
    isa = " with AVX-512" if "avx512bw" in info else " with AVX2" if "avx2" in info else ""
    return f"{os.cpu_count()} cores of an {name}{isa}"


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`. The rest is hand-written."""
    start, end = f"<!-- {name} -->\n", "<!-- end -->\n"
    before, rest = page.read_text().split(start)
    page.write_text(f"{before}{start}\n{text}\n\n{rest[rest.index(end) :]}")
