"""Tests the Python classes, as a job for spark-submit.

It saves a model in its first argument. Further ones name more tests to run in this JVM.
"""

import inspect
import struct
import sys

import pytest
from pyspark.ml import Pipeline, PipelineModel, clustering, feature, stat
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import (
    CrossValidator,
    CrossValidatorModel,
    ParamGridBuilder,
    TrainValidationSplit,
)
from pyspark.sql import SparkSession
from pyspark.sql.functions import udf
from pyspark.sql.types import ArrayType, FloatType

import firesteel
from firesteel.ml import evaluation
from firesteel.ml.clustering import KMeans, KMeansModel
from firesteel.ml.feature import PCA, StandardScaler
from firesteel.ml.functions import non_null_array, unpack_floats
from firesteel.ml.neighbors import distance_join, near_duplicates, nearest_join
from firesteel.ml.stat import Correlation

OURS = "firesteel.ml.clustering.KMeans"
ASSEMBLE = {"inputCols": ["x", "y"], "outputCol": "features"}


@pytest.fixture(scope="module", autouse=True)
def spark():
    return SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()


@pytest.fixture(scope="module")
def table(spark):
    return spark.range(0, 60, 1, 2).selectExpr("id % 3 * 50 + sin(id) x", "cos(id) y", "id weight")


@pytest.fixture(scope="module")
def rows(table):
    return VectorAssembler(**ASSEMBLE).transform(table).cache()


def test_the_package_comes_from_the_jar():
    assert ".jar/firesteel/" in firesteel.__file__


def stocks_params(estimator):
    return [estimator.explainParam(param.name) for param in clustering.KMeans().params]


def test_the_signature_params_and_defaults_are_stocks_with_three_more():
    params = list(inspect.signature(KMeans).parameters.values())
    assert params[:-3] == list(inspect.signature(clustering.KMeans).parameters.values())
    assert [param.name for param in params[-3:]] == ["initialCenters", "numRestarts", "seeding"]
    assert stocks_params(KMeans()) == stocks_params(clustering.KMeans())
    assert KMeans(k=4).setTol(0.5).setParams(maxIter=3).getK() == 4
    with pytest.raises(TypeError):
        KMeans(k="four")


def test_a_subclass_may_set_only_stocks_params():
    class Narrow(KMeans):
        def setParams(self, *, k=2):
            return self._set(k=k)

    assert Narrow(k=3, numRestarts=2).getNumRestarts() == 2


def test_a_fit_is_ours_and_gives_stocks_model(rows):
    params = {"k": 5, "weightCol": "weight", "maxIter": 3, "solver": "row"}
    ours, stock = KMeans(**params).fit(rows), clustering.KMeans(**params).fit(rows)
    assert type(ours) is clustering.KMeansModel
    assert ours._java_obj.parent().getClass().getName() == OURS
    assert ours.explainParams() == stock.explainParams()
    assert ours.summary.clusterSizes == stock.summary.clusterSizes
    assert ours.summary.numIter == stock.summary.numIter
    assert ours.summary.trainingCost == pytest.approx(stock.summary.trainingCost, rel=1e-9)
    assert ours.summary.predictions.collect() == stock.summary.predictions.collect()


def test_a_prediction_that_only_feeds_a_python_udf_runs_in_batches(table):
    points = table.selectExpr("array(x, y, x * y, x - y) features").withColumn(
        "features", non_null_array("features")
    )
    model = KMeans(k=40, maxIter=1).fit(points)
    named = model.transform(points).select(udf(lambda label: f"c{label}")("prediction"))
    expected = [f"c{model.predict(Vectors.dense(row[0]))}" for row in points.collect()]
    assert [row[0] for row in named.collect()] == expected
    assert "FiresteelPredict" in named._jdf.queryExecution().executedPlan().toString()


def test_copies_and_param_maps(rows):
    estimator = KMeans(seed=1)
    copy = estimator.copy({estimator.k: 3})
    assert (type(copy), copy._java_obj.getClass().getName()) == (KMeans, OURS)
    models = estimator.fit(rows, [{estimator.k: 3}, {estimator.k: 4}])
    assert [len(model.clusterCenters()) for model in models] == [3, 4]
    assert (estimator.getK(), copy.getK()) == (2, 3)


@pytest.mark.parametrize("saver", [KMeans, clustering.KMeans])
def test_load_reads_ours_and_stocks(saver, tmp_path):
    saved = saver(k=7, distanceMeasure="cosine")
    saved.save(f"{tmp_path}/saved")
    loaded = KMeans.load(f"{tmp_path}/saved")
    assert (type(loaded), loaded.uid) == (KMeans, saved.uid)
    assert stocks_params(loaded) == stocks_params(saved)


def test_a_pipeline_saved_from_python_loads_in_scala(spark, table, tmp_path):
    Pipeline(stages=[VectorAssembler(**ASSEMBLE), KMeans(k=3, seed=1)]).save(f"{tmp_path}/saved")
    pipeline = spark._jvm.org.apache.spark.ml.Pipeline.load(f"{tmp_path}/saved")
    assert pipeline.getStages()[1].getClass().getName() == OURS
    assert list(pipeline.fit(table._jdf).stages()[1].summary().clusterSizes()) == [20, 20, 20]


def test_a_pipeline_saved_from_scala_loads_in_python(spark, rows, tmp_path):
    ml = spark._jvm.org.apache.spark.ml
    stages = spark.sparkContext._gateway.new_array(ml.PipelineStage, 1)
    stages[0] = spark._jvm.firesteel.ml.clustering.KMeans().setK(3).setSeed(1)
    ml.Pipeline().setStages(stages).save(f"{tmp_path}/saved")
    pipeline = Pipeline.load(f"{tmp_path}/saved")
    assert type(pipeline.getStages()[0]) is KMeans
    assert pipeline.fit(rows).stages[0].summary.clusterSizes == [20, 20, 20]


def test_tuning_survives_saving(rows, tmp_path):
    estimator = KMeans(seed=1)
    grid = ParamGridBuilder().addGrid(estimator.k, [2, 3]).build()
    TrainValidationSplit(
        estimator=estimator, estimatorParamMaps=grid, evaluator=ClusteringEvaluator(), seed=1
    ).save(f"{tmp_path}/saved")
    loaded = TrainValidationSplit.load(f"{tmp_path}/saved")
    assert type(loaded.getEstimator()) is KMeans
    assert loaded.setParallelism(2).fit(rows).bestModel.getK() == 3


def test_a_tuned_pipeline_saves_with_our_params(rows):
    estimator = KMeans(k=3, seed=1)
    tuning = CrossValidator(
        estimator=Pipeline(stages=[estimator]),
        estimatorParamMaps=[{estimator.numRestarts: 2}],
        evaluator=ClusteringEvaluator(),
        numFolds=2,
        seed=1,
    )
    tuning.fit(rows).save(f"{sys.argv[1]}/tuned")
    loaded = CrossValidatorModel.load(f"{sys.argv[1]}/tuned")
    assert type(loaded.getEstimator().getStages()[0]) is KMeans
    assert loaded.getEstimatorParamMaps() == [{estimator.numRestarts: 2}]


def test_halves_are_unpacked_as_python_does(spark):
    halves = struct.pack("<65536H", *range(65536))
    rows = spark.createDataFrame([(halves,)], "packed binary")
    found = rows.select(unpack_floats("packed", "float16")).first()[0]
    assert list(map(repr, found)) == list(map(repr, struct.unpack("<65536e", halves)))
    with pytest.raises(TypeError, match="takes the name of a type"):
        unpack_floats("packed", float)


def test_arrays_that_may_contain_null_are_taken_as_they_are(table, tmp_path):
    rows = table.selectExpr("cast(array(x, y) as array<float>) features")
    assert rows.schema["features"].dataType.containsNull
    model = Pipeline(stages=[KMeans(k=3, seed=1)]).fit(rows)
    assert evaluation.ClusteringEvaluator().evaluate(model.transform(rows)) > 0.99
    model.save(f"{tmp_path}/model")
    assert type(PipelineModel.load(f"{tmp_path}/model").stages[0]) is clustering.KMeansModel
    model.stages[0].save(f"{tmp_path}/alone")
    fresh = rows.sparkSession.newSession()
    loaded = KMeansModel.read().session(fresh).load(f"{tmp_path}/alone")
    assert type(loaded) is clustering.KMeansModel and isinstance(loaded, KMeansModel)
    assert not isinstance(model, KMeansModel)
    predictions = loaded.transform(fresh.createDataFrame(rows.collect(), rows.schema))
    assert "firesteel_predict" in predictions._jdf.queryExecution().executedPlan().toString()
    assert predictions.collect() == model.transform(rows).collect()
    for column in ("features", rows.features):
        cured = rows.select(non_null_array(column).alias("features"))
        assert cured.schema["features"].dataType == ArrayType(FloatType(), containsNull=False)
    assert KMeans(k=3, seed=1).fit(cured).summary.clusterSizes == [20, 20, 20]


def test_the_scaler_and_pca_are_ours_after_saving_and_give_stocks_models(rows, tmp_path):
    def pipeline(scaler, pca):
        scaling = scaler(withMean=True, inputCol="features", outputCol="scaled")
        return Pipeline(stages=[scaling, pca(k=1, inputCol="features", outputCol="reduced")])

    pipeline(StandardScaler, PCA).copy().save(f"{tmp_path}/saved")
    loaded = Pipeline.load(f"{tmp_path}/saved")
    assert [type(stage) for stage in loaded.getStages()] == [StandardScaler, PCA]
    scaler, pca = loaded.fit(rows).stages
    stock_scaler, stock_pca = pipeline(feature.StandardScaler, feature.PCA).fit(rows).stages
    assert (type(scaler), type(pca)) == (feature.StandardScalerModel, feature.PCAModel)
    assert pca._java_obj.parent().getClass().getName() == "firesteel.ml.feature.PCA"
    assert scaler.std.toArray() == pytest.approx(stock_scaler.std.toArray(), rel=1e-9)
    assert pca.pc.toArray() == pytest.approx(stock_pca.pc.toArray(), rel=1e-9)
    feature.PCA(k=2).save(f"{tmp_path}/stock")
    assert type(PCA.load(f"{tmp_path}/stock")) is PCA


def test_correlations_are_stocks(rows):
    ours, stock = (one.corr(rows, "features") for one in (Correlation, stat.Correlation))
    assert ours.schema == stock.schema
    assert ours.first()[0].toArray() == pytest.approx(stock.first()[0].toArray(), rel=1e-9)


def test_the_evaluator_is_a_drop_in(rows, tmp_path):
    ours = evaluation.ClusteringEvaluator(distanceMeasure="cosine", weightCol="weight")
    stock = ClusteringEvaluator(distanceMeasure="cosine", weightCol="weight")
    predictions = rows.selectExpr("*", "weight % 3 - 1.5 as prediction")
    assert ours.evaluate(predictions) == pytest.approx(stock.evaluate(predictions), abs=1e-9)
    with pytest.raises(Exception, match="Firesteel does not support an input without rows"):
        ours.copy().evaluate(predictions.limit(0))
    for saved in (ours, stock):
        saved.write().overwrite().save(f"{tmp_path}/alone")
        loaded = evaluation.ClusteringEvaluator.load(f"{tmp_path}/alone")
        assert (type(loaded), loaded.uid) == (type(ours), saved.uid)
        assert loaded.evaluate(predictions) == ours.evaluate(predictions)
    kmeans = KMeans(seed=1)
    grid = ParamGridBuilder().addGrid(kmeans.k, [3]).build()
    tuning = CrossValidator(estimator=kmeans, estimatorParamMaps=grid, evaluator=ours)
    tuning.save(f"{tmp_path}/tuning")
    assert type(CrossValidator.load(f"{tmp_path}/tuning").getEvaluator()) is type(ours)


@pytest.mark.parametrize(
    ("step", "call"),
    [
        ("KMeans.fit", lambda rows: KMeans().fit(rows)),
        ("PCA.fit", lambda rows: Pipeline(stages=[PCA(k=1, inputCol="features")]).fit(rows)),
        ("Correlation.corr", lambda rows: Correlation.corr(rows, "features")),
    ],
)
def test_jobs_are_named_after_the_users_line(spark, rows, step, call):
    context = spark.sparkContext
    context.setJobGroup(step, "")
    try:
        call(rows)
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    tracker = context.statusTracker()
    jobs = map(tracker.getJobInfo, tracker.getJobIdsForGroup(step))
    names = {tracker.getStageInfo(max(job.stageIds)).name for job in jobs}
    assert names == {f"{step} at drop_in.py:{call.__code__.co_firstlineno}"}


def test_the_joins_take_python_numbers_and_name_a_wrong_argument(spark):
    rows = spark.sql("select id, array(double(id * id), 1d) v from range(3)")
    left, right = rows.alias("l"), rows.alias("r")
    nearest = nearest_join(left, right, "v", "v", 2).where("l.id = 2").select("r.id", "distance")
    assert sorted(nearest.collect()) == [(1, 3), (2, 0)]
    assert distance_join(left, right, "v", "v", maxDistance=1, recall=1).count() == 5
    marked = near_duplicates(rows, "v", "id", 0.2).orderBy("id").collect()
    assert [row.duplicate_of for row in marked] == [None, None, 1]
    with pytest.raises(TypeError, match="a number as maxDistance"):
        near_duplicates(rows, "v", "id", "0.2")
    with pytest.raises(TypeError, match="the names of columns"):
        nearest_join(left, right, left["v"], "v", 1)


def test_a_fitted_pipeline_saves(table):
    model = Pipeline(stages=[VectorAssembler(**ASSEMBLE), KMeans(k=3, seed=1)]).fit(table)
    model.save(f"{sys.argv[1]}/model")
    model.transform(table).drop("features").write.parquet(f"{sys.argv[1]}/labelled")
    assert model.stages[1].summary.clusterSizes == [20, 20, 20]


if __name__ == "__main__":
    # pyproject.toml leaves the soak's tests out, but here the caller's own `-m` decides.
    options = ["--noconftest", "--verbose", "-p", "no:cacheprovider", "-m", ""]
    sys.exit(pytest.main([*options, __file__, *sys.argv[2:]]))
