"""What each optimisation gains in a whole job without Spark: `make ablation` writes ablation.md.

A build with the `ablation` feature reports which optimisations a fit used. Each of those is then
switched off in turn, and the fit must give the same bits without it.
"""

import argparse
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from native import ITERATIONS, initial_centres, time_fit, write_rows
from results import require
from workloads import NOISE_SHAPES, WORKLOADS, Matrix, Workload

# An optimisation stays only if it saves this share of some whole job. An encoding may save memory.
WORTHWHILE = 0.15
# A time is the least of this many turns of two fits each. Slow inputs get fewer.
TURNS = 2
# Other users of the machine disturb this less than the time on the clock.
TIME = "processor_seconds"

INTRODUCTION = """# What each optimisation gains

`make ablation` writes this page. The machine had {machine}.

A job runs without Spark. Unless its name says otherwise, it is a whole fit of k-means: loading,
k-means|| seeding and up to {iterations} iterations. Times are the processor time of all threads. A
gain is the share of that time that an optimisation saves, against the same job with only that one
switched off, so that the next best choice takes its place. Both jobs give the same bits, except
that `truncation` changes the last digits. Where a switch changes next to nothing, as `dictionary`
does on values that cannot be coded, the figure shows the noise of the measurement.

An optimisation that never gains {worthwhile:.0%} is deleted, unless it is a row encoding that saves
as much of the peak memory. Most inputs have all the memory that they need. Those "in 192 MiB" have
the budget of a default executor on YARN or Kubernetes, where rows spill to disk and the larger
strategies find no room. `i8-within` needs a larger k than these inputs have to pass the rule: it
saved 24% on 70,000 embeddings with k = 32,768.
"""

SWITCHES = {
    "hamerly": "Hamerly's bound per row; without it no distance is skipped",
    "yinyang": "Yinyang's bound per row and group of centres",
    "elkan": "Elkan's bound per row and centre",
    "tiles": "A bound per tile of 48 rows and centre",
    "balls": "Balls around rows that are sorted along a Z-order curve",
    "i16": "16-bit screens, other than Elkan's",
    "i8": "The 8-bit screen in the search for the nearest of many centres",
    "i8-within": "The 8-bit screen in the search within a limit, which k-means++ uses",
    "i8-groups": "The 8-bit screen for Yinyang's groups",
    "duplicates": "Finding by its hash the candidate that equals a row, during seeding",
    "index": "Sparse centres and their inverted index; without them centres are dense",
    "table": "The 16-bit table for sparse rows",
    "dictionary": "Rows stored as a byte per value",
    "f32": "Rows stored as f32",
    "truncation": "Leaving the negligible responsibilities out of a Gaussian mixture's sums",
}
# Without its index, this workload has 6 billion cells of dense work in each pass.
TOO_SLOW = {("text", "index")}
# The memory that a default executor on YARN or Kubernetes gives to Firesteel.
CONTAINER = "in 192 MiB"
CONTAINER_BYTES = 192 << 20


@dataclass(frozen=True)
class Job:
    workload: Workload
    # One of the jobs that time_fit knows.
    kind: str = "kmeans"
    # For `nearest`, this is the number of centres that each row gets.
    iterations: int = ITERATIONS
    is_hierarchical: bool = False


def load(data: Path, name: str) -> Matrix:
    path = data / f"{name}.npy"
    return np.load(path) if path.exists() else sparse.load_npz(path.with_suffix(".npz"))


def noise(rows: int, columns: int) -> Matrix:
    return np.random.default_rng(0).random((rows, columns))


def blobs(rows: int, columns: int, first_scale: float = 1) -> Matrix:
    """Overlapping Gaussians. A first column that dwarfs the others can rule out 16-bit screens."""
    random = np.random.default_rng(0)
    means = random.normal(0, 0.7, (200, columns))
    values = means[random.integers(0, len(means), rows)] + random.standard_normal((rows, columns))
    values[:, 0] *= first_scale
    return values


def banded_blobs(rows: int, columns: int) -> Matrix:
    """A first column of four values that lie far apart, as an unscaled category does."""
    values = blobs(rows, columns)
    values[:, 0] = 100 * (np.arange(rows) % 4)
    return values


def inputs(data: Path) -> dict[str, Job]:
    """The reference workloads, the noise, and shapes for what those seldom or never use."""
    named = {
        name: Workload(partial(load, data, name), workload.k, workload.distance)
        for name, workload in WORKLOADS.items()
    }
    made: list[tuple[str, Callable[[], Matrix], int]] = [
        *((f"noise {n} x {d}", partial(noise, n, d), k) for n, d, k in NOISE_SHAPES),
        ("blobs 100000 x 128", partial(blobs, 100_000, 128), 2000),
        ("blobs in four bands 300000 x 64", partial(banded_blobs, 300_000, 64), 40),
        ("noise 200000 x 2", partial(noise, 200_000, 2), 5000),
        ("noise 100000 x 8", partial(noise, 100_000, 8), 2000),
        ("float noise 800000 x 64", lambda: noise(800_000, 64).astype(np.float32), 8),
        ("uneven blobs 200000 x 64", partial(blobs, 200_000, 64, 1e3), 200),
        ("float noise 250000 x 256", lambda: noise(250_000, 256).astype(np.float32), 8),
        ("images as 10 clusters", partial(load, data, "images"), 10),
        (f"embeddings {CONTAINER}", partial(load, data, "embeddings"), 1000),
        (f"tall's first 600000 rows {CONTAINER}", lambda: load(data, "tall")[:600_000], 50),
        (f"tall {CONTAINER}", partial(load, data, "tall"), 50),
        (f"images {CONTAINER}", partial(load, data, "images"), 100),
        (f"blobs 150000 x 128 {CONTAINER}", partial(blobs, 150_000, 128), 20),
        (f"float noise 600000 x 64 {CONTAINER}", lambda: noise(600_000, 64).astype(np.float32), 8),
        ("float noise 40000 x 2000", lambda: noise(40_000, 2000).astype(np.float32), 8),
        ("5000 rows of text", lambda: load(data, "text")[:5000], 20),
    ]
    fits = named | {f"{name}, k = {k}": Workload(make, k) for name, make, k in made}
    embeddings = partial(load, data, "embeddings")
    return {name: Job(workload) for name, workload in fits.items()} | {
        "embeddings, hierarchical, k = 8192": Job(Workload(embeddings, 8192), is_hierarchical=True),
        "60000 embeddings, k = 16384": Job(Workload(lambda: embeddings()[:60_000], 16384)),
        "transform of embeddings, k = 4096": Job(Workload(embeddings, 4096), "transform"),
        "10 nearest of embeddings, k = 4096": Job(Workload(embeddings, 4096), "nearest", 10),
        "mixture of blobs 30000 x 64, k = 20": Job(
            Workload(partial(blobs, 30_000, 64), 20), "mixture"
        ),
    }


@dataclass(frozen=True)
class Result:
    seconds: float
    # For each optimisation, the share that it saves of a fit without it.
    gains: dict[str, float]
    memory_gains: dict[str, float]


def measure(program: Path, name: str, job: Job) -> Result:
    workload = job.workload
    with tempfile.TemporaryDirectory() as temporary:
        folder, rows = Path(temporary), workload.make()
        write_rows(rows, folder)
        if job.kind in ("transform", "nearest"):
            initial_centres(rows, workload.k).astype(np.float64).tofile(folder / "init.f64")
        shape = folder, rows.shape[1], workload.k, workload.distance, job.iterations
        variables = {"FIRESTEEL_JOB": job.kind}
        if job.is_hierarchical:
            variables["FIRESTEEL_HIERARCHICAL"] = "1"
        budget = CONTAINER_BYTES if CONTAINER in name else None
        run = partial(time_fit, program, *shape, budget=budget, variables=variables)
        [trial] = run(1)
        result = (folder / "result.f64").read_bytes()
        used = [switch for switch in trial["used"] if (name, switch) not in TOO_SLOW]
        seconds = dict.fromkeys([*used, ""], np.inf)
        peaks = {}
        # Taking turns spreads the machine's slow spells over all sides.
        for without in [*seconds] * (TURNS if trial[TIME] < 2 else 1):
            count = 2 if trial[TIME] < 1 else 1
            fits = run(count, without=without)
            same = (folder / "result.f64").read_bytes() == result
            require(same or without == "truncation", f"{name} differs without {without}")
            seconds[without] = min(seconds[without], *(fit[TIME] for fit in fits))
            # A job on batches reserves nothing.
            peaks[without] = max(fits[0]["peak_bytes"], 1)
        gains, memory_gains = (
            {switch: 1 - spent[""] / spent[switch] for switch in used} for spent in (seconds, peaks)
        )
        return Result(seconds[""], gains, memory_gains)


def page(results: dict[str, Result]) -> str:
    [processor, *_] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    machine = f"{os.cpu_count()} cores of an {processor}"
    lines = [INTRODUCTION.format(machine=machine, iterations=ITERATIONS, worthwhile=WORTHWHILE)]
    lines += [
        "| Switch | Optimisation | Best gain | On | Most memory saved |",
        "|---|---|---|---|---|",
    ]
    for switch, meaning in SWITCHES.items():
        users = {name: result for name, result in results.items() if switch in result.gains}
        found = [(result.gains[switch], name) for name, result in users.items()]
        gain, name = max(found, default=(0.0, "never used"))
        saved = max([0.0, *(result.memory_gains[switch] for result in users.values())])
        lines.append(f"| `{switch}` | {meaning} | {gain:.0%} | {name} | {saved:.0%} |")
    lines += [
        "",
        "| Input | Processor time (s) | Gain of each optimisation that it uses |",
        "|---|---|---|",
    ]
    for name, result in results.items():
        cells = ", ".join(f"`{it}` {round(100 * gain)}%" for it, gain in result.gains.items())
        lines.append(f"| {name} | {result.seconds:.3g} | {cells} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what each optimisation gains.")
    parser.add_argument("program", type=Path, help="time_fit, built with the ablation feature")
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    results = {}
    for name, job in inputs(arguments.data).items():
        results[name] = measure(arguments.program, name, job)
        print(name, results[name], flush=True)
    Path(__file__).with_suffix(".md").write_text(page(results))


if __name__ == "__main__":
    main()
