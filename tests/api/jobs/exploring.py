"""Tests what Firesteel adds to the Python class. drop_in.py runs these tests."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel, Transformer
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import StandardScaler, VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import TrainValidationSplit
from pyspark.sql import SparkSession
from sklearn import metrics
from sklearn.cluster import KMeans as ScikitKMeans
from sklearn.datasets import load_iris
from sklearn.preprocessing import normalize

from firesteel.ml.clustering import BalancedKMeans, ClusterProfile, FitReport, KMeans, ProgressBar
from firesteel.ml.functions import nearest_centers, non_null_array

IRIS = load_iris().data
WEIGHTS = 1.0 + np.arange(150) % 3


@pytest.fixture(scope="module")
def rows():
    spark = SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()
    table = [(Vectors.dense(row), float(weight)) for row, weight in zip(IRIS, WEIGHTS, strict=True)]
    return spark.createDataFrame(table, ["features", "weight"]).cache()


@pytest.fixture(scope="module")
def search(rows):
    return KMeans(seed=1, numRestarts=2).searchK(rows, np.int32([4, 2, 3]))


@pytest.mark.parametrize("iterations", [1, 4, 50])
def test_given_centres_follow_scikit_learns_lloyd(rows, iterations):
    start = IRIS[[0, 1, 2, 60]] + np.pi / 100
    theirs = ScikitKMeans(4, init=start, n_init=1, max_iter=iterations, tol=0, algorithm="lloyd")
    theirs.fit(IRIS, sample_weight=WEIGHTS)
    ours = KMeans(k=4, initialCenters=start, maxIter=iterations, tol=0, weightCol="weight").fit(
        rows
    )
    np.testing.assert_allclose(ours.clusterCenters(), theirs.cluster_centers_, rtol=1e-12)
    assert ours.summary.clusterSizes == np.bincount(theirs.labels_).tolist()
    assert ours.summary.numIter == theirs.n_iter_ >= min(iterations, 5)


def test_centres_come_in_any_form_and_survive_saving(search, tmp_path):
    vectors = [Vectors.dense(1, 0), Vectors.sparse(2, {1: 2})]
    for centres in ([[1, 0], (0, 2)], vectors, np.diag(np.float32([1, 2]))):
        assert KMeans().setParams(initialCenters=centres).getInitialCenters() == [[1, 0], [0, 2]]
    estimator = KMeans(numRestarts=3, seeding="hierarchical").setInitialCenters(search.bestModel)
    Pipeline(stages=[estimator]).save(f"{tmp_path}/saved")
    [loaded] = Pipeline.load(f"{tmp_path}/saved").getStages()
    assert loaded.getSeeding() == "hierarchical"
    assert loaded.getInitialCenters() == np.array(search.bestModel.clusterCenters()).tolist()
    assert loaded.getNumRestarts() == 3

    grid = [{estimator.initialCenters: [[1.0], [2.0]]}, {estimator.numRestarts: 2}]
    evaluator = ClusteringEvaluator()
    tuning = TrainValidationSplit(estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator)
    tuning.save(f"{tmp_path}/tuning")
    assert TrainValidationSplit.load(f"{tmp_path}/tuning").getEstimatorParamMaps() == grid


def test_balanced_k_means_fits_reports_and_survives_saving(rows, tmp_path):
    heard = []
    estimator = BalancedKMeans(k=5, maxRowsPerCenter=40, predictionCol="cell").setSeed(3)
    model = estimator.setProgressListener(heard.append).fit(rows)
    sizes = np.bincount([row.cell for row in model.transform(rows).collect()])
    assert (model.getK(), model.summary.clusterSizes) == (5, sizes.tolist())
    assert (heard[-1].phase, heard[-1].cost) == ("done", model.summary.trainingCost)
    report = FitReport.of(model)
    assert report.imbalance == pytest.approx(5 * np.sum(np.square(report.clusterSizes)) / 150**2)

    Pipeline(stages=[estimator]).save(f"{tmp_path}/saved")
    [loaded] = Pipeline.load(f"{tmp_path}/saved").getStages()
    assert loaded.explainParams() == estimator.explainParams()
    np.testing.assert_array_equal(loaded.fit(rows).clusterCenters(), model.clusterCenters())


def test_centres_of_any_lengths_reach_the_jvm_and_come_back(rows):
    # Centres travel to the JVM in pieces of 2**18 values, so these need several.
    values = np.random.default_rng(1).normal(size=1 << 19).tolist()
    centres = [[], values[:5], [], values[5 : 1 << 18], values, [-0.0], []]
    estimator = KMeans()
    in_java = estimator._transfer_param_map_to_java({estimator.initialCenters: centres})
    assert estimator._transfer_param_map_from_java(in_java) == {estimator.initialCenters: centres}


def test_a_nan_among_the_centres_is_named(rows):
    with pytest.raises(Exception, match="Initial center 1 holds NaN"):
        KMeans(initialCenters=[IRIS[0], IRIS[1] * np.nan]).fit(rows)


def test_a_search_returns_stock_models_and_renders(search):
    assert search.ks == [model.getK() for model in search.models] == [4, 2, 3]
    assert search.costs == [model.summary.trainingCost for model in search.models]
    assert search.bestModel is search.models[1]
    assert search.silhouettes[1] == pytest.approx(0.85, abs=0.001)
    assert f"{search.silhouettes[1]:.4f}</td>" in search._repr_html_()
    costs, silhouettes = (axes.lines[0].get_xydata().tolist() for axes in search.plot().axes)
    assert costs == sorted(map(list, zip(search.ks, search.costs, strict=True)))
    assert silhouettes[0] == [2, search.silhouettes[1]]


def labels_of(model):
    return [row.prediction for row in model.summary.predictions.collect()]


def test_the_scores_of_a_search_are_scikit_learns(rows, search):
    by_cosine = KMeans(seed=1, distanceMeasure="cosine").searchK(rows, [3])
    for found, points in (search, IRIS), (by_cosine, normalize(IRIS)):
        labels = [labels_of(model) for model in found.models]
        for ours, score in [
            (found.daviesBouldinScores, metrics.davies_bouldin_score),
            (found.calinskiHarabaszScores, metrics.calinski_harabasz_score),
        ]:
            assert ours == pytest.approx([score(points, each) for each in labels], rel=1e-9)
        assert found.smallestSizes == [np.bincount(each).min() for each in labels]
        squared = [metrics.silhouette_score(points, it, metric="sqeuclidean") for it in labels]
        assert found.silhouettes == pytest.approx(squared, rel=1e-9)
    assert search.silhouettes[1] > metrics.silhouette_score(IRIS, labels_of(search.models[1])) + 0.1


def test_a_winner_that_only_isolates_an_outlier_warns_or_is_passed_over(rows):
    table = rows.union(rows.sparkSession.createDataFrame([(Vectors.dense([500] * 4), 1.0)]))
    with pytest.warns(UserWarning, match="k = 2 only isolates .* Set skipOutlierSplits"):
        search = KMeans(seed=1).searchK(table, [2, 3])
    assert (search.bestModel.getK(), search.outlierSplits) == (2, [True, False])
    assert search.warnings[0] in repr(search)
    search = KMeans(seed=1).searchK(table, [2, 3], skipOutlierSplits=True)
    assert (search.bestModel.getK(), search.warnings) == (3, [])


def test_nearest_centers_are_scikit_learns(rows, search):
    model = search.models[0]
    found = np.array(
        [row[0] for row in rows.select(nearest_centers(model, "features", 3)).collect()]
    )
    distances = metrics.pairwise_distances(IRIS, model.clusterCenters())
    assert found[:, :, 0].tolist() == distances.argsort(axis=1)[:, :3].tolist()
    np.testing.assert_allclose(found[:, :, 1], np.sort(distances, axis=1)[:, :3], rtol=1e-10)


def test_a_profile_of_a_pipeline_is_what_pandas_finds(rows):
    names = ["sepal", "sepal width", "petal", "petal width"]
    table = pd.DataFrame(IRIS, columns=names).assign(kind=np.repeat(["a", "b", "<c>"], 50))
    table["rain"] = np.where(np.arange(150) % 7 == 0, np.nan, np.arange(150) % 5)
    dataset = rows.sparkSession.createDataFrame(table.to_numpy().tolist(), list(table.columns))
    stages = [
        PythonStage(),
        VectorAssembler(inputCols=names, outputCol="raw"),
        StandardScaler(inputCol="raw", outputCol="features"),
        KMeans(k=3, seed=1),
    ]
    model = Pipeline(stages=stages).fit(dataset)
    profile = ClusterProfile.of(model, dataset)

    values = pd.get_dummies(table, columns=["kind"], dtype=float)
    pairs = zip(profile.columns, profile.categories, strict=True)
    values = values[[column if it is None else f"{column}_{it}" for column, it in pairs]]
    groups = values.groupby(np.array(labels_of(model.stages[-1])))
    assert (values.shape, profile.sizes) == ((150, 8), groups.size().tolist())
    np.testing.assert_allclose(profile.means, groups.mean())
    np.testing.assert_allclose(profile.stddevs, groups.std(ddof=0))
    differences = (groups.mean() - values.mean()) / values.std(ddof=0)
    np.testing.assert_allclose(profile.differences, differences)

    setosa = profile.means[:, 2].argmin()
    assert profile.commonestCategories(setosa, "kind") == ["a"]
    assert profile.distinctiveColumns[setosa][:2] == ["kind", "petal"]
    assert profile.descriptions[setosa] in repr(profile) and "&lt;c&gt;" in profile._repr_html_()
    assert profile.toDF().count() == 3 * 8
    assert profile.typicalRows().columns == ["prediction", "distance", *table.columns]
    assert ClusterProfile.of(model, dataset, ["features"]).columns[0] == "features[0]"
    with pytest.raises(ValueError, match="but this one has 0"):
        ClusterProfile.of(PipelineModel(model.stages[:3]), dataset)


def test_a_report_renders_and_draws(search):
    model = search.models[0]
    report = FitReport.of(model)
    assert (report.clusterSizes, report.recoveries) == (model.summary.clusterSizes, [])
    assert report.costHistory[-1] == min(report.runCosts) == model.summary.trainingCost
    assert report.phases[0] == "loading" and len(report.phaseSeconds) == len(report.phases)
    assert "K-means with k = 4" in repr(report) and "<table>" in report._repr_html_()
    costs, moved, sizes = report.plot().axes
    assert list(costs.lines[0].get_ydata()) == report.costHistory
    assert list(moved.lines[0].get_ydata()) == report.movedRows
    assert [bar.get_height() for bar in sizes.patches] == report.clusterSizes


class PythonStage(Transformer):
    def _transform(self, dataset):
        return dataset


def test_a_report_finds_the_one_model_of_a_pipeline(search):
    first, second, _ = search.models
    nested = PipelineModel([PythonStage(), PipelineModel([first])])
    assert FitReport.of(nested).costHistory == FitReport.of(first).costHistory
    for stages, count in ([PythonStage()], 0), ([nested, second], 2):
        with pytest.raises(ValueError, match=f"one clustering model, but this one has {count}"):
            FitReport.of(PipelineModel(stages))


def test_a_wrong_type_is_told_what_is_taken(rows, search):
    frame, estimator = pd.DataFrame(IRIS), KMeans()
    for call, arguments, message in [
        (estimator.fit, [frame], "fit takes a Spark DataFrame.* got pandas"),
        (estimator.searchK, [frame, [2]], "searchK takes a Spark DataFrame.* got pandas"),
        (estimator.searchK, [rows, 5], "takes integers as ks.* got int"),
        (estimator.searchK, [rows, [2.5]], "takes integers as ks"),
        (estimator.setInitialCenters, [3], "takes a KMeansModel, or one list"),
        (estimator.setInitialCenters, [IRIS[0]], "takes a KMeansModel, or one list"),
        (estimator.setInitialCenters, [rows], "takes a KMeansModel, or one list"),
        (estimator.setNumRestarts, ["2"], "numRestarts.* to int"),
        (estimator.setProgressListener, [True], "takes a function of a FitProgress"),
        (ProgressBar, ["stderr"], "takes a text stream"),
        (ProgressBar(), [0.5], "takes a FitProgress"),
        (FitReport.of, [estimator], "takes a clustering model or a PipelineModel"),
        (FitReport.of, [search], "such as the bestModel"),
        (estimator.searchK, [rows, [2], "no"], "takes True or False as skipOutlierSplits"),
        (ClusterProfile.of, [search, rows], "takes a fitted clustering model or pipeline"),
        (ClusterProfile.of, [search.bestModel, frame], "takes a Spark DataFrame"),
        (ClusterProfile.of, [search.bestModel, rows, "weight"], "takes a list of names"),
        (nearest_centers, [estimator, "features"], "takes a KMeansModel"),
        (nearest_centers, [search.bestModel, "features", 1.5], "takes an integer as n"),
        (non_null_array, [["x"]], "takes a Column or a column's name, but got list"),
    ]:
        with pytest.raises(TypeError, match=message):
            call(*arguments)


def test_a_plot_without_matplotlib_names_the_cure(search, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        search.plot()


def test_a_callback_hears_a_pipelines_fit_and_can_end_it(rows):
    heard = []
    estimator = KMeans(k=3, seed=1).setProgressListener(heard.append)
    report = FitReport.of(Pipeline(stages=[estimator]).fit(rows, {estimator.k: 4}).stages[0])
    iterating = [step for step in heard if step.phase == "iterating"]
    assert [step.cost for step in iterating[1:]] == report.costHistory[:-1] != []
    assert (heard[-1].phase, heard[-1].k, heard[-1].fraction) == ("done", 4, 1)

    with pytest.raises(ZeroDivisionError):
        estimator.setProgressListener(lambda step: 1 / (step.iteration - 1)).fit(rows)
    screen = io.StringIO()
    estimator.setProgressListener(ProgressBar(screen)).fit(rows)
    assert screen.getvalue().startswith("\r[--------------------] k = 3, loading\r")
    assert screen.getvalue().split("\r")[-1].startswith("[####################] k = 3, done")
