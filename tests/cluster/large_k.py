"""Runs each step that holds the centres, and prints what it found: `large_k.py K INIT_MODE`.

With the mode `balanced`, it trains the cells of an index on narrower rows, and labels those.
"""

import json
import re
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

from firesteel.ml.clustering import BalancedKMeans, FitReport, KMeans
from firesteel.ml.evaluation import ClusteringEvaluator
from firesteel.ml.functions import nearest_centers

k, init_mode = int(sys.argv[1]), sys.argv[2]
spark = SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()
# K-means|| draws up to 4 k candidates.
count = {"k-means||": 5 * k, "random": k + k // 8, "balanced": 2 * k}[init_mode]
columns = 384 if init_mode == "balanced" else 768
value = f"nvl(float(hash(id % {k}, at) / 2e9 + hash(at, id) / 2e10), 0f)"
rows = spark.range(0, count, 1, 4)
rows = rows.selectExpr(f"transform(sequence(1, {columns}), at -> {value}) features").cache()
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


if init_mode == "balanced":
    model = timed("fit", lambda: BalancedKMeans(k=k).fit(rows))
    labels = model.transform(rows).select("prediction")
    results = [timed("transform", labels.distinct().count)]
else:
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
