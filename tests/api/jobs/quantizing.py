"""Tests the product quantizer's Python classes. drop_in.py runs these."""

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import SparkSession

from firesteel.ml.clustering import KMeans
from firesteel.ml.feature import ProductQuantizer, ProductQuantizerModel


@pytest.fixture(scope="module")
def rows():
    spark = SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()
    # The elements of such an array may be null, as those of Parquet's may.
    features = "transform(sequence(1, 6), x -> if(x > 0, sin(x * id), null)) features"
    return spark.range(0, 500, 1, 2).selectExpr(features).cache()


@pytest.fixture(scope="module")
def quantizer(rows):
    cells = KMeans(k=4, seed=1).fit(rows)
    return ProductQuantizer(numSubspaces=2, coarseModel=cells, cellCol="cell", seed=3)


def test_the_codes_are_the_nearest_centres_of_the_residuals(rows, quantizer):
    model = quantizer.fit(rows)
    points, cells, codes = map(list, zip(*model.transform(rows).collect(), strict=True))
    centers = np.array(model.getCoarseModel().clusterCenters())
    assert cells == np.linalg.norm(np.array(points)[:, None] - centers, axis=2).argmin(1).tolist()
    slices = (points - centers[cells]).reshape(500, 2, 1, 3)
    expected = np.linalg.norm(slices - model.codebooks, axis=3).argmin(axis=2)
    assert [list(code) for code in codes] == expected.tolist()
    assert (model.codebooks.shape, model.numFeatures) == ((2, 256, 3), 6)


def test_a_pipeline_saves_and_loads_in_python_and_in_the_jvm(rows, quantizer, tmp_path):
    Pipeline(stages=[quantizer]).save(f"{tmp_path}/pipeline")
    Pipeline.load(f"{tmp_path}/pipeline").fit(rows).save(f"{tmp_path}/fitted")
    in_jvm = rows.sparkSession._jvm.org.apache.spark.ml.PipelineModel.load(f"{tmp_path}/fitted")
    in_jvm.stages()[0].save(f"{tmp_path}/model")
    expected = quantizer.fit(rows).transform(rows).collect()
    assert PipelineModel.load(f"{tmp_path}/fitted").transform(rows).collect() == expected
    model = ProductQuantizerModel.load(f"{tmp_path}/model")
    assert model.transform(rows).collect() == expected
    assert (model.getSeed(), model.getCoarseModel().getK()) == (3, 4)


def test_the_params_are_the_jvms(quantizer):
    java = ProductQuantizer()._java_obj
    for param in java.params():
        assert java.hasDefault(param) == quantizer.hasDefault(param.name())
        if java.hasDefault(param):
            assert ProductQuantizer().getOrDefault(param.name()) == java.getOrDefault(param)
    assert len(quantizer.params) == len(java.params())
    plain = quantizer.copy().setCoarseModel(None)
    assert not plain._to_java().isSet(plain._java_obj.coarseModel())
    with pytest.raises(TypeError, match="coarseModel takes a fitted KMeansModel"):
        ProductQuantizer(coarseModel=KMeans())
