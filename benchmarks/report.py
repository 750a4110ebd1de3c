"""Writes docs/performance.md and its chart."""

import os
import re
import textwrap
from pathlib import Path

import pyspark
from matplotlib import rcParams
from matplotlib.figure import Figure

import firesteel
from results import Table
from workloads import WORKLOADS

INTRODUCTION = """These are Firesteel's measured times, beside MLlib's and those of other libraries.
The first table covers whole jobs. The others cover single steps, mostly `fit`, in a JVM that is
already warm unless they say otherwise.

To measure your own machine, run `make bench`, which rewrites this page. Most of its time goes to
MLlib. It needs Debian's dataset-fashion-mnist, wordnet-base and libopenblas0. The two sides of each
ratio run on the same cores in the same benchmark, and their answers are checked.

On a shared virtual machine, single times can vary by a third. No figure comes from RDMA hardware,
from more than one host, or from the NEON kernel."""

MACHINE = """Measured with Firesteel {version} and Spark {spark}, on {cores} cores of an {cpu}, with
the {isa} kernel."""

CHART = "![Speed-ups by workload](performance.svg)"
# The title of each table that the chart shows.
PANELS = {
    "whole_fit": "Whole fit: speed-up over MLlib",
    "iterations": "20 iterations: over the fastest exact library",
}


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    cpu = re.findall(r"model name\s*: (.*)", info) or ["unnamed CPU"]
    family = re.findall(r"cpu family\s*: (.*)\nmodel\s*: (.*)", info)
    isa = "AVX-512" if "avx512bw" in info else "AVX2" if "avx2" in info else "portable or NEON"
    name = f"{cpu[0]} (family {family[0][0]}, model {family[0][1]})" if family else cpu[0]
    versions = {"version": firesteel.__version__, "spark": pyspark.__version__}
    return MACHINE.format(cores=os.cpu_count(), cpu=name, isa=isa, **versions)


def wrap(text: str) -> str:
    unwrapped = (" ".join(part.split()) for part in text.split("\n\n"))
    return "\n\n".join(textwrap.fill(part, 100, break_on_hyphens=False) for part in unwrapped)


def section(table: Table) -> str:
    heading, *rows = (f"| {' | '.join(cells)} |" for cells in [table.columns, *table.rows])
    grid = "\n".join([heading, "|---" * len(table.columns) + "|", *rows])
    return f"## {table.title}\n\n{wrap(table.method)}\n\n{grid}"


def workloads() -> Table:
    rows = [
        [f"`{name}`", str(w.make.__doc__), f"{w.k:,}", w.distance] for name, w in WORKLOADS.items()
    ]
    return Table(
        "Workloads",
        "The tables below use these five data sets, which `benchmarks/workloads.py` makes.",
        ["Name", "Rows", "k", "Distance"],
        rows,
    )


def draw(tables: dict[str, Table], path: Path) -> None:
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "firesteel"})
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        ratios = [tables[name].figures[workload] for workload in WORKLOADS]
        axes.bar_label(axes.barh(list(WORKLOADS), ratios, color="#c2571a"), fmt="%.1fx", padding=3)
        axes.set_title(PANELS[name], loc="left", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def write(tables: dict[str, Table], order: list[str], docs: Path) -> None:
    """Replaces the sections of `tables`, and keeps the page's others."""
    page = docs / "performance.md"
    _, *marked = re.split(r"<!-- (\w+) -->\n", page.read_text())
    sections = dict(zip(marked[::2], map(str.strip, marked[1::2]), strict=True))
    sections |= {name: f"{section(table)}\n\n{wrap(machine())}" for name, table in tables.items()}
    if tables.keys() >= PANELS.keys():
        draw(tables, docs / "performance.svg")
    parts = ["# Performance", wrap(INTRODUCTION), section(workloads())]
    for name in filter(sections.__contains__, order):
        needs_chart = name == "whole_fit" and CHART not in sections[name]
        parts.append(f"<!-- {name} -->\n{sections[name]}" + (f"\n\n{CHART}" if needs_chart else ""))
    page.write_text("\n\n".join(parts) + "\n")
