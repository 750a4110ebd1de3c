"""Describes a fit's progress, and draws it as a bar."""

import sys
from dataclasses import dataclass, field
from typing import Callable, Optional, TextIO

from firesteel._arguments import wrong_type


@dataclass(frozen=True)
class FitProgress:
    """Says where a fit or a search stands. See `KMeans.setProgressListener`."""

    #: This is `loading`, `seeding`, `iterating`, `scoring`, `finishing`, or at the very end `done`.
    phase: str
    k: int
    #: This counts from 1 to `numRuns`, over all restarts of all values of k.
    run: int
    numRuns: int
    #: This run has completed so many iterations, of at most `maxIter`.
    iteration: int
    maxIter: int
    #: This is the cost of the last iteration, or NaN before the first has ended.
    cost: float
    #: This rises from 0 to 1, and leaps when a run converges before `maxIter`.
    fraction: float
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


Listener = Callable[[FitProgress], object]


class ProgressBar:
    """Draws a fit's progress on one line of a terminal or notebook; by default on standard error.

    >>> KMeans(k=100).setProgressListener(ProgressBar()).fit(rows)
    """

    _CELLS = 20

    def __init__(self, out: Optional[TextIO] = None) -> None:
        if out is not None and not hasattr(out, "write"):
            raise wrong_type("ProgressBar", "a text stream such as sys.stdout", out)
        self._out = out
        self._drawn = 0

    def __call__(self, progress: FitProgress) -> None:
        if not isinstance(progress, FitProgress):
            raise wrong_type("A ProgressBar", "a FitProgress", progress)
        bar = ("#" * int(self._CELLS * progress.fraction)).ljust(self._CELLS, "-")
        line = f"[{bar}] {progress}"
        end = "\n" if progress.phase == "done" else ""
        print("\r" + line.ljust(self._drawn), end=end, file=self._out or sys.stderr, flush=True)
        self._drawn = 0 if end else len(line)
