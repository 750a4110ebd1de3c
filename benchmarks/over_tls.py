"""A fit on two executors over TLS, against the same over UCX's TCP and through the driver."""

import time
from pathlib import Path
from statistics import median

import numpy as np

from against_mllib import fit, session
from firesteel.ml.clustering import FitReport, KMeans
from results import Table, require, times
from rows import cached
from workloads import WORKLOADS

EXCHANGES = ("ucx", "tls", "driver")
WARM_UP_SECONDS = 5
FEWEST_TURNS = 7
TURNS_SECONDS = 15


def over_tls(data: Path) -> Table:
    table = Table(
        "The TLS exchange",
        f"""Executors on different hosts add up their results over TLS.
        This is the whole `fit` on two executors of one core, over UCX when it may use only TCP,
        over TLS, and through the driver. The last column is the time over TLS divided by that over
        UCX. The models are equal bit for bit. The link is the loopback interface, which hides none
        of the time that encryption takes.

        After {WARM_UP_SECONDS} s to warm up, the three take turns in one session for
        {TURNS_SECONDS} s and at least {FEWEST_TURNS} times. The table has the medians.""",
        ["Workload", "UCX over TCP (s)", "TLS (s)", "Driver (s)", "TLS against UCX"],
    )
    with session("local-cluster[2,1,4096]") as spark:
        spark.conf.set("spark.firesteel.ucx.transports", "tcp")
        for name, workload in WORKLOADS.items():
            estimator = KMeans(k=workload.k, distanceMeasure=workload.distance, seed=1)
            with cached(spark.read.parquet(str(data / name))) as rows:
                centres = estimator.fit(rows).clusterCenters()
                for fewest, seconds in ((1, WARM_UP_SECONDS), (FEWEST_TURNS, TURNS_SECONDS)):
                    runs: dict[str, list[float]] = {exchange: [] for exchange in EXCHANGES}
                    end = time.monotonic() + seconds
                    while len(runs["tls"]) < fewest or time.monotonic() < end:
                        for exchange, taken in runs.items():
                            spark.conf.set("spark.firesteel.exchange", exchange)
                            spent, model = fit(estimator, rows)
                            taken.append(spent)
                            require(FitReport.of(model).exchange == exchange, "another exchange")
                            if len(taken) == 1:
                                same = np.array_equal(model.clusterCenters(), centres)
                                require(same, f"the centres of {name} differ by {exchange}")
            ucx, tls, driver = (median(runs[exchange]) for exchange in EXCHANGES)
            table.add(f"`{name}`", ucx, tls, driver, times(tls / ucx))
    return table
