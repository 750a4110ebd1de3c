"""Times the jobs of jobs.py in new JVMs, with and without the Java agent."""

import json
import math
import os
import subprocess
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from results import Table, require, times
from sessions import ENVIRONMENT, SETTINGS

JOBS = ("lake", "segments", "pictures", "topics")
STEPS = ("Read", "Scale or PCA", "Fit", "Transform", "Evaluate")


def submit(data: Path, job: str, agent: str | None = None) -> Any:
    """Run a job, with the jar `agent` if there is one, and return its `seconds` and `answers`."""
    command = [f"{os.environ['SPARK_HOME']}/bin/spark-submit"]
    command += ["--driver-java-options", f"-javaagent:{agent}"] if agent else []
    command += (f"--conf={key}={value}" for key, value in SETTINGS.items())
    command += [
        str(Path(__file__).with_name("jobs.py")),
        str(data),
        job,
        "agent" if agent else "stock",
    ]
    output = subprocess.check_output(command, env=os.environ | ENVIRONMENT, text=True)
    return json.loads(output.splitlines()[-1])


def measure(data: Path) -> Table:
    table, ratios = Table("Job", "Run by", *STEPS, "Total", "Speed-up"), []
    for job in JOBS:
        stock, ours = submit(data, job), submit(data, job, os.environ["FIRESTEEL_JAR"])
        for name, expected in stock["answers"].items():
            found = ours["answers"][name]
            require(math.isclose(found, expected, rel_tol=1e-6), f"{job}: {name} is {found}")
        ratios.append(sum(stock["seconds"].values()) / sum(ours["seconds"].values()))
        for side, run, ratio in (("MLlib", stock, ""), ("Firesteel", ours, times(ratios[-1]))):
            steps = (run["seconds"].get(step, "-") for step in STEPS)
            table.add(f"`{job}`", side, *steps, sum(run["seconds"].values()), ratio)
    table.add("Geometric mean", *[""] * (len(STEPS) + 2), times(geometric_mean(ratios)))
    return table
