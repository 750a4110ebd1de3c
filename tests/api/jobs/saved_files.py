"""What earlier releases saved still opens whole. drop_in.py runs these tests.

Each release saved its files itself, on Spark 3.5, so they must never be made again.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import fit, predict, read
from pyspark.ml import Pipeline, PipelineModel, clustering, feature, tuning

from firesteel.ml.clustering import BisectingKMeans, GaussianMixture, KMeans
from firesteel.ml.evaluation import ClusteringEvaluator
from firesteel.ml.feature import PCA, StandardScaler

pytest_plugins = ["commands"]

FIRST, SECOND = (Path(__file__).parents[1] / f"saved-by-0.{minor}.0" for minor in (1, 2))
# These are the results that each model gave the first rows of `table` before it was saved.
RESULTS = json.loads((SECOND / "models/first-results.json").read_text())
CENTERS = [[0, 0.5], [50, 0.1], [100, -0.25]]
STAGES = {
    "kmeans": (
        KMeans,
        clustering.KMeansModel,
        dict(k=3, seed=1, tol=0.25, weightCol="weight", numRestarts=2, seeding="hierarchical"),
    ),
    "kmeans-from-centers": (KMeans, clustering.KMeansModel, dict(k=3, initialCenters=CENTERS)),
    "bisecting": (
        BisectingKMeans,
        clustering.BisectingKMeansModel,
        dict(k=3, seed=1, minDivisibleClusterSize=2),
    ),
    "mixture": (GaussianMixture, clustering.GaussianMixtureModel, dict(k=3, seed=1, tol=0.001)),
    "pca": (PCA, feature.PCAModel, dict(k=1, inputCol="features", outputCol="projected")),
    "scaler": (
        StandardScaler,
        feature.StandardScalerModel,
        dict(withMean=True, inputCol="features", outputCol="scaled"),
    ),
}


@pytest.fixture
def table(session):
    return session.range(0, 60, 1, 2).selectExpr(
        "id % 3 * 50 + sin(id) x", "cos(id) y", "id weight"
    )


@pytest.fixture
def rows(table):
    return feature.VectorAssembler(inputCols=["x", "y"], outputCol="features").transform(table)


def given(stage):
    return {param.name: stage.getOrDefault(param) for param in stage.params if stage.isSet(param)}


def assert_gives_its_results(name, model, rows, column="prediction"):
    found = [np.array(row[column]) for row in model.transform(rows).head(6)]
    np.testing.assert_allclose(found, RESULTS[name], rtol=1e-12, atol=1e-12)


def test_the_first_releases_estimators(table):
    alone, pipeline = KMeans.load(f"{FIRST}/estimator"), Pipeline.load(f"{FIRST}/pipeline")
    for estimator in (alone, pipeline.getStages()[1]):
        assert type(estimator) is KMeans
        assert given(estimator) == {"k": 3, "seed": 1, "tol": 0.25, "weightCol": "weight"}
        assert estimator.getNumRestarts() == 1
    assert pipeline.fit(table).stages[1].summary.clusterSizes == [20, 20, 20]


@pytest.mark.parametrize("name", STAGES)
def test_an_estimator_and_its_model(rows, name):
    estimator_class, model_class, params = STAGES[name]
    estimator = estimator_class.load(f"{SECOND}/estimators/{name}")
    assert (type(estimator), given(estimator)) == (estimator_class, params)
    model = model_class.load(f"{SECOND}/models/{name}")
    assert_gives_its_results(name, model, rows, params.get("outputCol", "prediction"))


def test_an_evaluator(session):
    evaluator = ClusteringEvaluator.load(f"{SECOND}/estimators/evaluator")
    assert (type(evaluator), given(evaluator)) == (ClusteringEvaluator, {"weightCol": "weight"})


@pytest.mark.parametrize("name", ["pipeline", "pipeline-from-scala"])
def test_a_pipeline(session, name):
    _, *stages = Pipeline.load(f"{SECOND}/estimators/{name}").getStages()
    assert list(map(type, stages)) == [
        StandardScaler,
        PCA,
        KMeans,
        BisectingKMeans,
        GaussianMixture,
    ]
    assert given(stages[2]) == {"k": 3, "seed": 1, "featuresCol": "projected"}


def test_a_pipelines_model(table):
    assert_gives_its_results("pipeline", PipelineModel.load(f"{SECOND}/models/pipeline"), table)


@pytest.mark.parametrize(
    ("name", "tuner", "tuned"),
    [
        ("cross-validator", tuning.CrossValidator, tuning.CrossValidatorModel),
        ("validation-split", tuning.TrainValidationSplit, tuning.TrainValidationSplitModel),
    ],
)
def test_a_tuning_and_its_model(rows, name, tuner, tuned):
    model = tuned.load(f"{SECOND}/models/{name}")
    for loaded in (tuner.load(f"{SECOND}/estimators/{name}"), model):
        assert type(loaded.getEstimator()) is KMeans
        assert type(loaded.getEvaluator()) is ClusteringEvaluator
        grid = [{p.name: value for p, value in it.items()} for it in loaded.getEstimatorParamMaps()]
        assert grid == [{"k": 2, "numRestarts": 2}, {"k": 3, "initialCenters": CENTERS}]
    assert_gives_its_results(name, model, rows)


@pytest.fixture
def folders(in_own_folder):
    shutil.copytree(SECOND / "command", ".", dirs_exist_ok=True)


def cells(path):
    """Returns the header and the rows of a result, whichever delimiter it has."""
    [part] = Path(path).glob("*.csv") if Path(path).is_dir() else [Path(path)]
    return read(path, dialect=csv.Sniffer().sniff(part.read_text().partition("\n")[0], ",;"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("kmeans", ["--add-distance"]),
        pytest.param("bisecting", [], marks=pytest.mark.soak),
        pytest.param("mixture", [], marks=pytest.mark.soak),
    ],
)
def test_the_commands_folder_scores_its_rows_as_it_did(folders, name, options):
    assert predict(*options, source="shops.csv", fitted=name) == 0
    (header, *new), (old_header, *old) = cells("out.csv"), cells(f"{name}/assignments")
    assert header == old_header
    for row, old_row in zip(new, old, strict=True):
        if header[-1] == "probability":
            # A probability's last digit depends on Spark's BLAS.
            found, expected = (float(it.pop().replace(",", ".")) for it in (row, old_row))
            assert found == pytest.approx(expected, rel=1e-12)
        assert row == old_row


@pytest.mark.soak
def test_the_commands_folder_for_embeddings(folders, session):
    assert predict(source="embeddings.parquet", output="out.parquet", fitted="cosine") == 0
    new, old = (
        session.read.parquet(str(Path(it).absolute()))
        for it in ("out.parquet", "cosine/assignments")
    )
    assert new.collect() == old.collect()


def test_the_commands_folder_can_be_replaced(folders):
    Path("in.csv").write_text("x\n0\n1\n10\n11\n")
    assert fit("--columns", "x", "--output", "kmeans", "--overwrite") == 0
    assert len(read("kmeans/assignments")) == 5
