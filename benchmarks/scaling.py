"""How Firesteel's time and memory grow: measured with the problem, modelled with the cluster."""

import math
from pathlib import Path

import numpy as np

import native
from results import Table, at_most

MODEL_INPUTS = {"iterations", "all_reduce", "spark_overhead"}


def growth(_: Path) -> Table:
    table = Table(
        "Ten times the problem",
        """Twenty iterations without Spark, on uniform rows of 64 columns: from 50,000 rows and
        k = 100 to ten times either. Target: at most 11x the time and the memory.""",
        ["Ten times", "Time", "Memory"],
    )
    rows = np.random.default_rng(0).random((500_000, 64))

    def run(count: int, k: int) -> native.Run:
        return native.iterate(rows[:count], rows[:k], runs=5 if count * k < 10**7 else 3)

    base = run(50_000, 100)
    for name, larger in (("the rows", run(500_000, 100)), ("k", run(50_000, 1000))):
        table.add(
            name,
            at_most(larger.seconds / base.seconds, 11),
            at_most(larger.peak_bytes / base.peak_bytes, 11),
        )
    return table


def cost_model(tables: dict[str, Table]) -> Table:
    """Extrapolates from the other tables; nothing here is run."""
    embedding_rows, rows, cores, sums_bytes, centres_bytes = (
        117_486,
        10**8,
        8,
        16 * 256_000,
        8 * 256_000,
    )
    per_row = (
        2 * tables["iterations"].figures["embeddings seconds"] / native.ITERATIONS / embedding_rows
    )
    tcp = tables["all_reduce"].figures
    latency, per_byte = tcp["TCP 8192"], tcp[f"TCP {8 << 20}"] / (8 << 20)
    job = tables["spark_overhead"].figures["round"]

    def seconds(executors: int) -> tuple[float, float, float]:
        computing = rows * per_row / (executors * cores)
        ucx = 2 * math.ceil(math.log2(executors)) * latency + 2 * sums_bytes * per_byte
        driver = job + executors * (cores * sums_bytes + centres_bytes) * per_byte
        return computing, ucx, driver

    def limit(exchange: int) -> int:
        return next(n for n in range(2, 10**6) if seconds(n)[exchange] > seconds(n)[0])

    table = Table(
        "A model of larger clusters",
        f"""**A model, not a measurement.** One iteration on {rows:,} rows like `embeddings`, with
        {cores} cores per executor. The constants come from the tables above: {1e6 * per_row:.2g}
        core-microseconds per row, {1e6 * latency:.2g} microseconds per message and
        {1e-9 / per_byte:.2g} GB/s for TCP on loopback, and {1e3 * job:.2g} ms per Spark job. An
        all-reduce of the 4 MB of sums takes 2 log2(executors) messages and moves them twice; the
        driver exchange moves them from every task slot through the driver's one link. Communication
        passes computing at about {limit(1):,} executors over UCX, and at {limit(2):,} through the
        driver. Over UCX the driver works only when a fit starts, with one task per partition and
        one per slot. A real network has more latency, and stragglers are left out.""",
        ["Executors", "Computing (ms)", "All-reduce over UCX (ms)", "Driver exchange (ms)"],
    )
    for executors in (10, 30, 100, 300, 1000):
        table.add(f"{executors:,}", *(f"{1e3 * part:,.0f}" for part in seconds(executors)))
    return table
