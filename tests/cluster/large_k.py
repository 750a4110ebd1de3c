"""Runs each step that holds the centres, and prints what it found: `large_k.py K INIT_MODE`."""

import json
import re
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

from firesteel.ml.clustering import FitReport, KMeans
from firesteel.ml.evaluation import ClusteringEvaluator
from firesteel.ml.functions import nearest_centers

k, init_mode = int(sys.argv[1]), sys.argv[2]
spark = SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()
# K-means|| draws up to 4 k candidates.
count = 5 * k if init_mode == "k-means||" else k + k // 8
value = f"nvl(float(hash(id % {k}, at) / 2e9 + hash(at, id) / 2e10), 0f)"
rows = spark.range(0, count, 1, 4)
rows = rows.selectExpr(f"transform(sequence(1, 768), at -> {value}) features").cache()
assert rows.count() == count
seconds = {}


def timed(name, step):
    start = time.monotonic()
    result = step()
    seconds[name] = round(time.monotonic() - start, 1)
    return result


def on_executors(probe):
    call = f"java_method('firesteel.runtime.Probes', '{probe}')"
    return max(int(it) for (it,) in spark.range(0, 16, 1, 16).selectExpr(call).collect())


model = timed("fit", lambda: KMeans(k=k, maxIter=2, initMode=init_mode, seed=1).fit(rows))
labelled = model.transform(rows)
ranked = rows.select(nearest_centers(model, "features", 2).alias("near"))
results = [
    model.summary.trainingCost,
    timed("transform", lambda: labelled.selectExpr("sum(prediction)").first()[0]),
    timed("nearest_centers", lambda: ranked.selectExpr("sum(near[0].cluster)").first()[0]),
    timed("evaluator", lambda: ClusteringEvaluator().evaluate(labelled)),
]
python_peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
probes = spark._jvm.firesteel.runtime.Probes
found = {
    "results": results,
    "seconds": seconds,
    "recoveries": FitReport.of(model).recoveries,
    "executor": on_executors("peakResident"),
    "driver": probes.peakResident() + python_peak,
    "direct": [on_executors("directBytes"), probes.directBytes()],
}
print("Found", json.dumps(found))
