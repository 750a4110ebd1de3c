"""Runs the benchmarks: `bench.py DATA_DIR [NAME ...]`, as `make bench ARGS='NAME ...'` does.

Each is a module whose function `measure` returns a table. That table replaces the one of the same
name in docs/performance.md, which also describes the method.
"""

import importlib
import subprocess
import sys
from pathlib import Path

import pyspark

import firesteel
from results import ROOT, machine, write_section

BENCHMARKS = (
    "whole_jobs",
    "against_mllib",
    "against_libraries",
    "even_cells",
    "other_steps",
    "quantizer",
    "joins",
    "in_containers",
)


def run(data: str, name: str) -> None:
    table = importlib.import_module(name).measure(Path(data).resolve())
    versions = f"Firesteel {firesteel.__version__} and Spark {pyspark.__version__}"
    text = f"{table}\n\nMeasured with {versions}, on {machine()}."
    write_section(ROOT / "docs/performance.md", name, text)


def main(data: str, *names: str) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    if len(names) == 1:
        return run(data, *names)
    # Each gets a process, so that its JVM and thread pools are gone before the next one starts.
    command = [sys.executable, __file__, data]
    if failed := [name for name in names or BENCHMARKS if subprocess.call([*command, name])]:
        sys.exit(f"These failed, and keep their old tables: {', '.join(failed)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
