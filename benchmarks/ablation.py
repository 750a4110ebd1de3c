"""Measures what each optimisation gains: `ablation.py TIME_FIT DATA_DIR`, as `make ablation` does.

A build of time_fit with the `ablation` feature reports which optimisations a job used. Each of
those is then switched off in turn. ablation.md has the method and gets the tables.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import native
from results import Table, machine, require, write_section
from workloads import WORKLOADS, Matrix, load

# Other users of the machine disturb this less than the time on the clock.
TIME = "processor_seconds"
KIND = "FIRESTEEL_JOB"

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
# Bounds prune least on uniform noise. Each entry has the rows, the columns and k.
NOISE_SHAPES = [
    (2_500_000, 2, 8),
    (100_000, 2, 2000),
    (800_000, 32, 8),
    (800_000, 64, 8),
    (40_000, 64, 500),
    (250_000, 256, 8),
    (70_000, 2000, 8),
    (8000, 2000, 100),
    (4000, 2000, 2000),
    (1000, 10, 8),
    (200_000, 2, 5000),
    (100_000, 8, 2000),
]


@dataclass(frozen=True)
class Job:
    name: str
    make: Callable[[], Matrix]
    k: int
    #: These are time_fit's environment variables, which choose the kind of job and its memory.
    variables: dict[str, str] = field(default_factory=dict)
    distance: str = "euclidean"
    #: The job `nearest` takes this as the number of centres that each row gets.
    iterations: int = native.ITERATIONS


class Gain(NamedTuple):
    """The shares of a job's time and peak memory that one optimisation saves."""

    time: float
    memory: float


def noise(rows: int, columns: int, kind: type = np.float64) -> Matrix:
    return np.random.default_rng(0).random((rows, columns)).astype(kind, copy=False)


def blobs(rows: int, columns: int, first_scale: float = 1) -> Matrix:
    """Draw overlapping Gaussians. A first column that dwarfs the others defeats 16-bit screens."""
    random = np.random.default_rng(0)
    means = random.normal(0, 0.7, (200, columns))
    values = means[random.integers(0, len(means), rows)] + random.standard_normal((rows, columns))
    values[:, 0] *= first_scale
    return values


def banded_blobs(rows: int, columns: int) -> Matrix:
    """Give the first column four values that lie far apart, as an unscaled category has."""
    values = blobs(rows, columns)
    values[:, 0] = 100 * (np.arange(rows) % 4)
    return values


def jobs(data: Path) -> list[Job]:
    """List the workloads, the noise, and shapes for the optimisations that those seldom use."""
    rows = {name: partial(load, data, name) for name in WORKLOADS}
    floats, embeddings = partial(noise, kind=np.float32), rows["embeddings"]
    small = {"FIRESTEEL_BUDGET": str(192 << 20)}
    return [
        *(Job(name, rows[name], it.k, distance=it.distance) for name, it in WORKLOADS.items()),
        *(Job(f"noise {n} x {d}", partial(noise, n, d), k) for n, d, k in NOISE_SHAPES),
        Job("blobs 100000 x 128", partial(blobs, 100_000, 128), 2000),
        Job("blobs in four bands 300000 x 64", partial(banded_blobs, 300_000, 64), 40),
        Job("float noise 800000 x 64", partial(floats, 800_000, 64), 8),
        Job("uneven blobs 200000 x 64", partial(blobs, 200_000, 64, 1e3), 200),
        Job("float noise 250000 x 256", partial(floats, 250_000, 256), 8),
        Job("images as 10 clusters", rows["images"], 10),
        Job("embeddings in 192 MiB", embeddings, 1000, small),
        Job("tall's first 600000 rows in 192 MiB", lambda: rows["tall"]()[:600_000], 50, small),
        Job("tall in 192 MiB", rows["tall"], 50, small),
        Job("images in 192 MiB", rows["images"], 100, small),
        Job("blobs 150000 x 128 in 192 MiB", partial(blobs, 150_000, 128), 20, small),
        Job("float noise 600000 x 64 in 192 MiB", partial(floats, 600_000, 64), 8, small),
        Job("float noise 40000 x 2000", partial(floats, 40_000, 2000), 8),
        Job("5000 rows of text", lambda: rows["text"]()[:5000], 20),
        Job("embeddings, hierarchical", embeddings, 8192, {"FIRESTEEL_HIERARCHICAL": "1"}),
        Job("60000 embeddings", lambda: embeddings()[:60_000], 16384),
        Job("transform of embeddings", embeddings, 4096, {KIND: "transform"}),
        Job("10 nearest of embeddings", embeddings, 4096, {KIND: "nearest"}, iterations=10),
        Job("mixture of blobs 30000 x 64", partial(blobs, 30_000, 64), 20, {KIND: "mixture"}),
    ]


def measure(program: Path, job: Job) -> tuple[float, dict[str, Gain]]:
    """Return the job's seconds, and the gain of each optimisation that it uses."""
    rows, has_model = job.make(), job.variables.get(KIND) in ("transform", "nearest")
    centers = native.initial_centers(rows, job.k) if has_model else None
    with native.prepared(program, rows, job.k, job.distance, job.iterations, centers) as time_fit:
        [trial], expected = time_fit(1, job.variables)
        used = [switch for switch in trial["used"] if (job.name, switch) not in TOO_SLOW]
        # The empty name switches nothing off.
        seconds, peaks = dict.fromkeys([*used, ""], np.inf), {}
        # Taking turns spreads the machine's slow spells over all sides. Slow jobs get fewer runs.
        for without in [*seconds] * (2 if trial[TIME] < 2 else 1):
            variables = job.variables | {"FIRESTEEL_WITHOUT": without}
            fits, found = time_fit(2 if trial[TIME] < 1 else 1, variables)
            same = found.tobytes() == expected.tobytes()
            require(same or without == "truncation", f"{job.name} differs without {without}")
            seconds[without] = min(seconds[without], *(fit[TIME] for fit in fits))
            # `transform` and `nearest` reserve no memory, and the gain divides by this.
            peaks[without] = max(fits[0]["peak_bytes"], 1)
    gains = {it: Gain(1 - seconds[""] / seconds[it], 1 - peaks[""] / peaks[it]) for it in used}
    return seconds[""], gains


def main(program: Path, data: Path) -> None:
    by_job = Table("Input", "Processor time (s)", "Gain of each optimisation that it uses")
    users: dict[str, dict[str, Gain]] = {switch: {} for switch in SWITCHES}
    for job in jobs(data):
        name, (seconds, gains) = f"{job.name}, k = {job.k}", measure(program, job)
        cells = (f"`{switch}` {round(100 * gain.time)}%" for switch, gain in gains.items())
        by_job.add(name, seconds, ", ".join(cells))
        for switch, gain in gains.items():
            users[switch][name] = gain
    best = Table("Switch", "Optimisation", "Best gain", "On", "Most memory saved")
    for switch, found in users.items():
        name = max(found, key=found.__getitem__, default="never used")
        time, memory = np.max([Gain(0, 0), *found.values()], axis=0)
        best.add(f"`{switch}`", SWITCHES[switch], f"{time:.0%}", name, f"{memory:.0%}")
    text = f"{best}\n\n{by_job}\n\nMeasured on {machine()}."
    write_section(Path(__file__).with_suffix(".md"), "ablation", text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
