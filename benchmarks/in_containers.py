"""Times fits in YARN's default containers, and in containers with ample memory."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyspark.sql import SparkSession

from firesteel.ml.clustering import FitReport, KMeans
from harness import Driver, Yarn
from results import Table, require, timed
from sessions import cached
from workloads import WORKLOADS, Matrix

HEAP_MIB = 4096
# The first is Spark's default for this heap.
OVERHEADS_MIB = (409, 3072)
CONF = {
    "spark.executor.memory": f"{HEAP_MIB}m",
    # A heap that is touched at the start leaves as little room as one that has been full.
    "spark.executor.extraJavaOptions": f"-Xms{HEAP_MIB}m -XX:+AlwaysPreTouch",
    "spark.driver.extraJavaOptions": "",
}


class Fit(NamedTuple):
    seconds: float
    spilled_bytes: int
    centers: Matrix


def time_fit(spark: SparkSession, path: Path) -> Fit:
    with cached(spark.read.parquet(str(path))) as rows:
        KMeans(k=5, maxIter=2).fit(rows)
        seconds, model = timed(lambda: KMeans(k=WORKLOADS[path.name].k, seed=1).fit(rows))
    return Fit(seconds, FitReport.of(model).spilledBytes, np.array(model.clusterCenters()))


def measure(data: Path) -> Table:
    table = Table("Workload", "Overhead (MiB)", "Fit (s)", "Spilled (MiB)", "Peak (MiB)")
    centers: dict[str, Matrix] = {}
    # A peak beyond the overhead belongs in the table, so YARN must not kill the executor for it.
    with tempfile.TemporaryDirectory() as scratch, Yarn(Path(scratch), checks_memory=False) as yarn:
        for overhead in OVERHEADS_MIB:
            conf = CONF | {"spark.executor.memoryOverhead": f"{overhead}m"}
            with Driver(yarn, executors=2, cores=1, conf=conf) as driver:
                executors = driver.executors
                for name in ("images", "embeddings"):
                    for executor in executors:
                        executor.restart_peak()
                    fit = driver.call(partial(time_fit, path=data / name))
                    peak = (max(it.peak_resident_bytes for it in executors) >> 20) - HEAP_MIB
                    centers.setdefault(name, fit.centers)
                    same = np.array_equal(centers[name], fit.centers)
                    require(same, f"the centres of {name} depend on the memory")
                    table.add(f"`{name}`", overhead, fit.seconds, fit.spilled_bytes >> 20, peak)
    return table
