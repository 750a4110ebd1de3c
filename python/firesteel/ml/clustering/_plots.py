"""Draws the pictures of a fit and of a search. It imports matplotlib only to draw."""

import math
from typing import TYPE_CHECKING, Any, Dict, List, Optional, Tuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INK = "#c2571a"
# With more points than this, markers and separate bars run together.
_MOST_MARKS = 60


def draw_fit(costs: List[float], moved: List[int], sizes: List[int]) -> "Figure":
    figure, panels = _new_figure(1 + bool(costs) + bool(moved))
    iterations = list(range(1, len(costs) + 1))
    if costs:
        _curve(panels[0], "Cost", "iteration", iterations, costs)
    if moved:
        known = [rows if rows >= 0 else math.nan for rows in moved]
        _curve(panels[1], "Rows that changed cluster", "iteration", iterations, known)
        panels[1].set_yscale("symlog", linthresh=1, linscale=0.5)
        panels[1].set_ylim(0, 2 * max(moved))
        panels[1].yaxis.set_major_formatter("{x:,.0f}")
    if len(sizes) <= _MOST_MARKS:
        panels[-1].bar(range(len(sizes)), sizes, color=_INK)
        _label(panels[-1], "Rows per cluster", "cluster")
    else:
        panels[-1].stairs(sorted(sizes, reverse=True), fill=True, color=_INK)
        _label(panels[-1], "Rows per cluster", "clusters, largest first")
    panels[-1].yaxis.get_major_locator().set_params(integer=True)
    panels[-1].yaxis.set_major_formatter("{x:,.0f}")
    return figure


def draw_search(ks: List[int], curves: Dict[str, List[float]], best: Optional[int]) -> "Figure":
    figure, panels = _new_figure(len(curves))
    for axes, (title, values) in zip(panels, curves.items()):
        points = sorted(zip(ks, values))
        _curve(axes, title, "k", [k for k, _ in points], [value for _, value in points])
    if best is not None:
        for axes in panels:
            axes.axvline(best, color="gray", linestyle=":", label=f"chosen: k = {best}")
        panels[0].legend(edgecolor="none", loc="upper right")
    return figure


def _new_figure(panels: int) -> Tuple["Figure", Any]:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    size = (4 * panels, 3.2)
    figure, axes = pyplot.subplots(1, panels, figsize=size, squeeze=False, layout="constrained")
    # Going through pyplot teaches a notebook to show figures. Closing keeps it from doing so twice.
    pyplot.close(figure)
    return figure, axes[0]


def _curve(axes: Any, title: str, x_name: str, x: List[int], y: List[float]) -> None:
    marker = "o" if len(x) <= _MOST_MARKS else None
    axes.plot(x, y, color=_INK, marker=marker, markersize=4, clip_on=False)
    axes.ticklabel_format(axis="y", useOffset=False)
    _label(axes, title, x_name)


def _label(axes: Any, title: str, x_name: str) -> None:
    axes.set_title(title)
    axes.set_xlabel(x_name)
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    axes.spines[["top", "right"]].set_visible(False)
