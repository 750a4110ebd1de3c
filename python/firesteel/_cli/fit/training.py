"""Trains a model for each k with the algorithm that was chosen, and keeps the best."""

import math
import sys
import warnings
from argparse import Namespace
from typing import Any

from pyspark.sql import DataFrame

from firesteel._cli.refusal import Refusal
from firesteel._cli.report.findings import Choice
from firesteel.ml.clustering import BisectingKMeans, GaussianMixture, KMeans, ProgressBar
from firesteel.ml.evaluation import ClusteringEvaluator


def check_options(arguments: Namespace) -> None:
    """Refuse the options that the algorithm does not have."""
    given = {
        "--restarts": arguments.restarts not in (None, 1),
        "--skip-outlier-splits": arguments.skip_outlier_splits,
        "--add-distance": arguments.add_distance,
        "--distance cosine": arguments.algorithm == "mixture" and arguments.distance == "cosine",
        "--max-iter 0": arguments.max_iter == 0,
    }
    for option in (option for option, is_given in given.items() if is_given):
        if arguments.algorithm != "kmeans":
            raise Refusal(f"--algorithm {arguments.algorithm} cannot be used with {option}.")


def train(rows: DataFrame, arguments: Namespace) -> Choice:
    """Train on `rows`, which have the column `features` and perhaps `weight`."""
    estimator = _estimator(arguments).setMaxIter(arguments.max_iter).setSeed(arguments.seed)
    is_cosine = arguments.distance == "cosine"
    evaluator = ClusteringEvaluator(distanceMeasure="cosine" if is_cosine else "squaredEuclidean")
    if arguments.weight_column is not None:
        estimator.setWeightCol("weight")
        evaluator.setWeightCol("weight")
    if sys.stderr.isatty():
        estimator.setProgressListener(ProgressBar())
    if isinstance(estimator, KMeans):
        # The search's warnings name Python's arguments, so the report words them again with the
        # command's options.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            search = estimator.searchK(rows, arguments.k, arguments.skip_outlier_splits)
        return Choice(search.bestModel, dict(zip(search.ks, search.silhouettes)), search)

    models = {k: estimator.setK(k).fit(rows) for k in arguments.k}
    silhouettes = {k: _silhouette(model.summary, evaluator) for k, model in models.items()}
    best = max(models, key=lambda k: -math.inf if math.isnan(silhouettes[k]) else silhouettes[k])
    return Choice(models[best], silhouettes, search=None)


def _estimator(arguments: Namespace) -> Any:
    if arguments.algorithm == "mixture":
        return GaussianMixture()
    if arguments.algorithm == "bisecting":
        return BisectingKMeans(distanceMeasure=arguments.distance)
    return KMeans(distanceMeasure=arguments.distance, numRestarts=arguments.restarts)


def _silhouette(summary: Any, evaluator: ClusteringEvaluator) -> float:
    has_two = sum(size > 0 for size in summary.clusterSizes) > 1
    return evaluator.evaluate(summary.predictions) if has_two else math.nan
