"""Runs the benchmarks: `bench.py DATA_DIR [NAME ...]`, as `make bench ARGS='NAME ...'` does.

Each keeps its table in build/bench/. The tables there replace their sections of
docs/performance.md, and the other sections stay.
"""

import argparse
import importlib
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import report
from native import ROOT
from results import Table

# Each is a function of that module.
BENCHMARKS = {
    "whole_jobs": "whole_jobs",
    "whole_fit": "against_mllib",
    "uniform_noise": "against_mllib",
    "bisecting": "other_algorithms",
    "mixtures": "other_algorithms",
    "large_k": "large_k",
    "distances": "against_numpy",
    "iterations": "against_libraries",
    "over_tls": "over_tls",
    "small_executors": "in_containers",
}
SAVED = {name: ROOT / "build/bench" / f"{name}.json" for name in BENCHMARKS}


def run(name: str, data: Path) -> None:
    table = getattr(importlib.import_module(BENCHMARKS[name]), name)(data)
    SAVED[name].parent.mkdir(parents=True, exist_ok=True)
    SAVED[name].write_text(json.dumps(asdict(table)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the benchmarks.")
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS), help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    if len(arguments.names) > 1:
        # A process each, so that one's JVM and thread pools are gone before the next starts.
        for name in arguments.names:
            subprocess.run([sys.executable, __file__, arguments.data, name], check=True)
        return
    run(arguments.names[0], arguments.data)
    saved = {name: path for name, path in SAVED.items() if path.exists()}
    tables = {name: Table(**json.loads(path.read_text())) for name, path in saved.items()}
    report.write(tables, [*SAVED], ROOT / "docs")


if __name__ == "__main__":
    main()
