"""Writes docs/performance.md and its chart."""

import os
import re
import textwrap
from pathlib import Path

import pyspark
from matplotlib import rcParams
from matplotlib.figure import Figure

from results import Table
from workloads import WORKLOADS

INTRODUCTION = """`make bench` writes this page; most of its time goes to MLlib. It needs Debian's
dataset-fashion-mnist, wordnet-base, libopenblas0, openmpi-bin and libopenmpi-dev. Each ratio comes
from one run on the same cores, with the answers checked. A missed target is marked **short**."""

MACHINE = """The machine: {cores} cores of an {cpu}, where Firesteel chose the {isa} kernel, with
Spark {spark}. On a shared virtual machine, single times can vary by a third. No figure comes from
RDMA hardware, from more than one host, or from the NEON kernel."""

# The title and the target of each table that the chart shows.
PANELS = {
    "whole_fit": ("Whole fit: times faster than MLlib", 25),
    "iterations": ("20 iterations: times the fastest exact library", 3),
}


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    cpu = re.findall(r"model name\s*: (.*)", info) or ["unnamed CPU"]
    family = re.findall(r"cpu family\s*: (.*)\nmodel\s*: (.*)", info)
    isa = "AVX-512" if "avx512bw" in info else "AVX2" if "avx2" in info else "portable or NEON"
    name = f"{cpu[0]} (family {family[0][0]}, model {family[0][1]})" if family else cpu[0]
    return MACHINE.format(cores=os.cpu_count(), cpu=name, isa=isa, spark=pyspark.__version__)


def paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)


def section(table: Table) -> str:
    # A column of dashes, such as AVX2's where the machine has nothing wider, says nothing.
    filled = [
        cells for cells in zip(table.columns, *table.rows, strict=True) if {*cells[1:]} != {"-"}
    ]
    heading, *rows = zip(*filled, strict=True)
    lines = [heading, ("---",) * len(heading), *rows]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"## {table.title}\n\n{paragraph(table.method)}\n\n{grid}"


def workloads() -> Table:
    rows = [
        [f"`{name}`", str(w.make.__doc__), f"{w.k:,}", w.distance] for name, w in WORKLOADS.items()
    ]
    return Table(
        "Workloads",
        "`benchmarks/workloads.py` makes them.",
        ["Name", "Rows", "k", "Distance"],
        rows,
    )


def draw(tables: dict[str, Table], path: Path) -> None:
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "firesteel"})
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    names = [name for name in PANELS if name in tables]
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        title, target = PANELS[name]
        ratios = [tables[name].figures[workload] for workload in WORKLOADS]
        colours = ["#c2571a" if ratio >= target else "#9a9a9a" for ratio in ratios]
        axes.bar_label(axes.barh(list(WORKLOADS), ratios, color=colours), fmt="%.1fx", padding=3)
        axes.axvline(target, color="#444", linestyle=":", linewidth=1)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xlabel(f"dotted: the target, {target}x")
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def write(tables: dict[str, Table], not_run: list[str], docs: Path) -> None:
    parts = ["# Performance", paragraph(INTRODUCTION), paragraph(machine())]
    if tables.keys() & PANELS:
        draw(tables, docs / "performance.svg")
        parts.append("![Speed-ups by workload](performance.svg)")
    if not_run:
        names = ", ".join(f"`{name}`" for name in not_run)
        parts.append(paragraph(f"These benchmarks have no current figures: {names}."))
    parts += map(section, [*tables.values(), workloads()])
    (docs / "performance.md").write_text("\n\n".join(parts) + "\n")
