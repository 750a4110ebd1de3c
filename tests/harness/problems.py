"""Defines the fits that tests run. The methods of `Problem` run in the driver's process."""

import functools
import importlib
import re
from dataclasses import dataclass
from pathlib import Path

from pyspark.ml.feature import HashingTF
from pyspark.ml.functions import array_to_vector

from harness.processes import PATIENCE, eventually

PROBES = "firesteel.runtime.Probes"


@dataclass(frozen=True)
class Gate:
    """Holds up tasks, or the threads that log a certain line, until the test opens it."""

    directory: Path
    # For a gate at a log line, this file has the line's pattern.
    line: Path | None = None

    def __post_init__(self):
        self.directory.mkdir(parents=True)

    @property
    def condition(self):
        """Returns SQL that is always true, and waits at each partition's first row."""
        wait = f"java_method('{PROBES}', 'waitAtGate', '{self.directory}')"
        return f"monotonically_increasing_id() % {1 << 33} != 0 or {wait} is not null"

    @property
    def arrivals(self):
        """Returns the executor and partition of each task that has come."""
        names = (path.name for path in self.directory.glob("arrived-*"))
        return [
            (found[1], int(found[2])) for found in map(re.compile(r"\w+-(\w+)-(\d+)").match, names)
        ]

    def wait_for(self, count=1, within=PATIENCE):
        eventually(lambda: len(self.arrivals) >= count, f"{count} arrivals at the gate", within)

    def open(self, executor=None):
        if self.line and not executor:
            self.line.unlink(missing_ok=True)
        (self.directory / (f"open-{executor.id}" if executor else "open")).touch()


@dataclass(frozen=True)
class Problem:
    """Fits k-means on uniform noise, which is slow to converge. In `value`, `{}` is the column."""

    rows: int = 20_000
    columns: int = 4
    partitions: int = 4
    k: int = 8
    iterations: int = 5
    seeding_steps: int = 2
    value: str = "xxhash64(id, {}) / 9.2e18"
    # This makes the rows sparse and weighted, and the distance the cosine.
    as_text: bool = False
    # If these are given, the fit is a search over these values of k, with two runs of each.
    ks: tuple = ()

    def dataset(self, spark, gate=None):
        numbers = spark.range(0, self.rows, 1, self.partitions)
        # The values are never null, and the array's type has to say so for MLlib's model.
        value = f"nvl({self.value}, 0d)"
        if self.columns <= 1000:
            values = f"array({', '.join(map(value.format, range(self.columns)))})"
        else:
            # Spark would take long to compile an expression for each.
            values = f"transform(sequence(0, {self.columns - 1}), at -> {value.format('at')})"
        rows = numbers.filter(gate.condition) if gate else numbers
        if not self.as_text:
            return rows.selectExpr("id", f"{values} as features")
        words = rows.selectExpr("id", f"{values} as words", "1 + id % 7 / 3 as weight")
        return HashingTF(numFeatures=300, inputCol="words", outputCol="features").transform(words)

    def solve(self, dataset, stock=False):
        """Fits, and returns the model in a form that is equal only if every bit is."""
        params = {"k": self.k, "maxIter": self.iterations, "initSteps": self.seeding_steps}
        if self.as_text:
            params |= {"distanceMeasure": "cosine", "weightCol": "weight"}
        estimator = clustering(stock).KMeans(**params, tol=0.0, seed=1, solver="row")
        return search(estimator, dataset, self.ks) if self.ks else bits(estimator.fit(dataset))


@dataclass(frozen=True)
class Components(Problem):
    """Fits a PCA with `k` components, on columns whose mean is not zero."""

    value: str = "3 + xxhash64(id, {}) / 9.2e18"
    # If this is true, a scaler is fitted to the same rows first.
    scales: bool = False

    def solve(self, dataset):
        from firesteel.ml.feature import PCA, StandardScaler

        if not self.as_text:
            dataset = dataset.select(array_to_vector("features").alias("features"))
        scaler = StandardScaler(inputCol="features").fit(dataset) if self.scales else None
        pca = PCA(k=self.k, inputCol="features").fit(dataset)
        found = [pca.pc, pca.explainedVariance, *([scaler.mean, scaler.std] if scaler else [])]
        return [numbers.toArray().tobytes() for numbers in found]


@dataclass(frozen=True)
class Tree(Problem):
    """Fits a bisecting k-means."""

    value: str = "3 + xxhash64(id, {}) / 9.2e18"

    def solve(self, dataset, stock=False):
        more = {"distanceMeasure": "cosine", "weightCol": "weight"} if self.as_text else {}
        estimator = clustering(stock).BisectingKMeans(k=self.k, maxIter=self.iterations, **more)
        return bits(estimator.setSeed(1).fit(dataset))


@dataclass(frozen=True)
class Cells(Problem):
    """Fits a balanced k-means, whose k needs both levels."""

    rows: int = 6_000
    k: int = 300

    def solve(self, dataset):
        return bits(clustering(stock=False).BalancedKMeans(k=self.k).fit(dataset))


@dataclass(frozen=True)
class Codebooks(Problem):
    """Trains a product quantizer on a sample of a quarter of the rows."""

    def solve(self, dataset):
        from firesteel.ml.feature import ProductQuantizer

        quantizer = ProductQuantizer(numSubspaces=2, maxRowsPerCenter=20)
        return quantizer.fit(dataset).codebooks.tobytes()


@dataclass(frozen=True)
class Mixture(Problem):
    """Fits a Gaussian mixture, whose `centres` are all of its means and covariances."""

    def solve(self, dataset, stock=False):
        estimator = clustering(stock).GaussianMixture(k=self.k, maxIter=self.iterations, tol=0.0)
        model = estimator.setSeed(1).fit(dataset)
        return {
            "centres": b"".join(
                part.toArray().tobytes() for it in model.gaussians for part in (it.mean, it.cov)
            ),
            "cost": model.summary.logLikelihood,
            "iterations": model.summary.numIter,
            "sizes": model.summary.clusterSizes,
        }


@dataclass(frozen=True)
class Evaluation(Problem):
    """Runs `ClusteringEvaluator` on the same rows, put into `k` clusters by their ids."""

    def solve(self, dataset):
        from firesteel.ml.evaluation import ClusteringEvaluator

        params = {"distanceMeasure": "cosine", "weightCol": "weight"} if self.as_text else {}
        predictions = dataset.selectExpr("*", f"id % {self.k} / 2 - 3 as prediction")
        return ClusteringEvaluator(**params).evaluate(predictions)


def clustering(stock):
    return importlib.import_module("pyspark.ml.clustering" if stock else "firesteel.ml.clustering")


def bits(model):
    summary = model.summary
    return {
        "centres": b"".join(centre.tobytes() for centre in model.clusterCenters()),
        "cost": summary.trainingCost,
        "iterations": summary.numIter,
        "sizes": summary.clusterSizes,
    }


def search(estimator, dataset, ks):
    from firesteel.ml.clustering import FitReport

    heard = []
    found = estimator.setNumRestarts(2).setProgressListener(heard.append).searchK(dataset, ks)
    return {
        "models": [bits(model) for model in found.models],
        "silhouettes": found.silhouettes,
        "histories": [
            (report.costHistory, report.movedRows, report.runCosts)
            for report in map(FitReport.of, found.models)
        ],
        "heard": {(step.run, step.iteration, step.cost) for step in heard if step.iteration},
    }


@functools.cache
def session_with(spark, settings):
    session = spark.newSession()
    for key, value in settings:
        session.conf.set(f"spark.firesteel.{key}", str(value))
    return session
