"""Words what the command prints in the terminal."""

import math
import sys
from typing import Iterable, List, Sequence

from firesteel._cli import wording
from firesteel._cli.console import say
from firesteel._cli.report.findings import Findings


class Terminal:
    """Prints notes and warnings as they arise, and keeps them for the report."""

    def __init__(self) -> None:
        self.notes: List[str] = []
        self.warnings: List[str] = []

    def note(self, *notes: str) -> None:
        self.notes += notes
        for note in notes:
            say(note)

    def warn(self, *warnings: str) -> None:
        self.warnings += warnings
        for warning in warnings:
            say(f"Warning: {warning}", sys.stderr)


def scores(findings: Findings) -> str:
    """Return a line with the model's silhouette, and those of the other values of k."""
    silhouettes = dict(findings.choice.silhouettes)
    silhouette = silhouettes.pop(findings.model.getK())
    if math.isnan(silhouette):
        return "One cluster has all the rows, so there is no silhouette."
    is_cosine = findings.arguments.distance == "cosine"
    kind = "from cosine distances" if is_cosine else "Spark's, from squared distances"
    line = f"Silhouette: {silhouette:.4f} ({kind})."
    if silhouettes:
        others = (f"{score:.4f} for k = {k:,}" for k, score in silhouettes.items())
        line += f" The others were {wording.listed(others)}."
    return line


def sizes(clusters: Iterable[int], counts: Sequence[int], descriptions: Iterable[str] = ()) -> str:
    """Lay out a table of `clusters`. `counts` has the sizes of all clusters, shown or not."""
    rows = [["Cluster", "Rows", "Share"]]
    for cluster in clusters:
        share = counts[cluster] / (sum(counts) or 1)
        rows.append([str(cluster), f"{counts[cluster]:,}", wording.percent(share)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["".join(cell.rjust(2 + width) for cell, width in zip(row, widths)) for row in rows]
    if any(texts := list(descriptions)):
        lines = [f"{line}  {text}" for line, text in zip(lines, ["What sets it apart", *texts])]
    return "\n".join(lines)
