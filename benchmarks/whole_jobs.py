"""Whole jobs from a new JVM to the written result: stock MLlib against the Java agent."""

import json
import math
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from results import Table, require, times

JOBS = ("segments", "pictures", "index", "topics")
STEPS = ("read", "prepare", "fit", "transform", "evaluate")
SIDES = ("MLlib", "Firesteel")
TOLERANCE = 1e-6
COLUMNS = [
    *("Job", "Run by", "Read", "Scale or PCA", "Fit", "Transform", "Evaluate", "Total"),
    *("Speed-up", "After the read"),
]


def submit(script: str, *arguments: str, with_agent: bool) -> Any:
    """Runs a script of this folder in a new JVM, and returns the JSON in its last line."""
    command = [
        f"{os.environ['SPARK_HOME']}/bin/spark-submit",
        *("--master", "local[2]", "--driver-memory", "8g", "--conf", "spark.ui.enabled=false"),
        *("--conf", "spark.sql.shuffle.partitions=4", "--conf", "spark.firesteel.strict=true"),
    ]
    if with_agent:
        command += ["--driver-java-options", f"-javaagent:{os.environ['FIRESTEEL_JAR']}"]
    command += [str(Path(__file__).with_name(script)), *arguments]
    # Spark runs a task on each core, so a threaded BLAS would only slow MLlib down.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])


def run_job(data: Path, job: str) -> dict[str, dict[str, float]]:
    """The seconds of each step, by who ran the job."""
    stock, ours = (submit("jobs.py", str(data), job, with_agent=it) for it in (False, True))
    for name, expected in stock["answers"].items():
        found = ours["answers"][name]
        require(math.isclose(found, expected, rel_tol=TOLERANCE), f"{job}: {name} is {found}")
    return {side: run["seconds"] for side, run in zip(SIDES, (stock, ours), strict=True)}


def speed_up(stock: dict[str, float], other: dict[str, float], steps: Sequence[str]) -> float:
    return sum(stock.get(it, 0) for it in steps) / sum(other.get(it, 0) for it in steps)


def whole_jobs(data: Path) -> Table:
    table = Table(
        "Whole jobs",
        f"""Each job reads and caches its rows, fits k-means, writes every row's prediction to
        Parquet, and computes the silhouette. `segments` first assembles and scales the 20 plain
        columns of `tall`, and `pictures` reduces `images` to 50 principal components. `index`
        clusters `embeddings`, and `topics` clusters `text`. The same unchanged script runs once
        without and once with the Java agent, each time in a new JVM on `local[2]`. Times are in
        seconds, and leave out Spark's own start. The cost, the silhouette and the mean prediction
        must agree within {TOLERANCE:g} relative.""",
        COLUMNS,
    )
    runs = {job: run_job(data, job) for job in JOBS}
    for job, sides in runs.items():
        for side, seconds in sides.items():
            ratios = [speed_up(sides["MLlib"], seconds, steps) for steps in (STEPS, STEPS[1:])]
            shown = ["" if side == "MLlib" else times(ratio) for ratio in ratios]
            steps = [seconds.get(step, "-") for step in STEPS]
            table.add(f"`{job}`", side, *steps, sum(seconds.values()), *shown)
    mean = geometric_mean(speed_up(it["MLlib"], it["Firesteel"], STEPS) for it in runs.values())
    table.add("Geometric mean", "Firesteel", *[""] * 6, times(mean), "")
    return table
