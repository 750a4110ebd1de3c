package firesteel.ml.clustering

import java.nio.file.{Files, Path}

import org.apache.spark.ml.{Pipeline, PipelineModel}
import org.apache.spark.ml.clustering.{KMeansModel, KMeans => StockKMeans}
import org.apache.spark.ml.evaluation.ClusteringEvaluator
import org.apache.spark.ml.feature.StandardScaler
import org.apache.spark.ml.tuning._

import firesteel.ml.{Fitted, SparkSuite}

/** Tests the estimator inside Spark ML's pipelines and tuners, and after saving. */
class PipelineSuite extends SparkSuite {
  private lazy val rows = vectors(blobs(120, 3))

  private def grid(estimator: StockKMeans) =
    new ParamGridBuilder().addGrid(estimator.k, Array(2, 3)).build()

  private def assertClose(ours: Array[Double], stock: Array[Double]) =
    assert(ours.length == 2 && ours.zip(stock).forall { case (a, b) => (a - b).abs < 1e-9 })

  test("a pipeline fits as with stock, and is still ours when loaded") {
    def pipeline(estimator: StockKMeans) = new Pipeline().setStages(
      Array(
        new StandardScaler().setInputCol("features").setOutputCol("scaled"),
        estimator.setK(3).setFeaturesCol("scaled")
      )
    )
    def fitted(model: PipelineModel) = Fitted(model.stages(1).asInstanceOf[KMeansModel])
    withDirectory { directory =>
      pipeline(new KMeans()).save(s"$directory/pipeline")
      val loaded = Pipeline.load(s"$directory/pipeline")
      assert(loaded.getStages(1).isInstanceOf[KMeans])
      val stock = pipeline(new StockKMeans().setSolver("row")).fit(rows)
      assert(fitted(loaded.fit(rows)).differenceFrom(fitted(stock)).isEmpty)
    }
  }

  test("CrossValidator scores as with stock, on parallel threads, and survives saving") {
    def validator(estimator: StockKMeans) = new CrossValidator()
      .setEstimator(estimator)
      .setEstimatorParamMaps(grid(estimator))
      .setEvaluator(new ClusteringEvaluator())
      .setNumFolds(2)
      .setParallelism(2)
    withDirectory { directory =>
      validator(new KMeans()).save(s"$directory/validator")
      val loaded = CrossValidator.load(s"$directory/validator")
      assert(loaded.getEstimator.isInstanceOf[KMeans])
      val ours = loaded.setParallelism(2).fit(rows)
      assertClose(
        ours.avgMetrics,
        validator(new StockKMeans().setSolver("row")).fit(rows).avgMetrics
      )
      assert(ours.bestModel.asInstanceOf[KMeansModel].getK == 3)
    }
  }

  test("TrainValidationSplit scores as with stock") {
    def split(estimator: StockKMeans) = new TrainValidationSplit()
      .setEstimator(estimator)
      .setEstimatorParamMaps(grid(estimator))
      .setEvaluator(new ClusteringEvaluator())
      .fit(rows)
    val ours = split(new KMeans())
    assertClose(ours.validationMetrics, split(new StockKMeans().setSolver("row")).validationMetrics)
    assert(ours.bestModel.asInstanceOf[KMeansModel].getK == 3)
  }

  test("load reads an estimator that we or MLlib saved, and keeps set params apart from defaults") {
    for (saved <- Seq(new KMeans(), new StockKMeans())) withDirectory { directory =>
      saved.setK(9).setTol(0.25).setDistanceMeasure("cosine").save(s"$directory/estimator")
      val loaded: KMeans = KMeans.load(s"$directory/estimator")
      assert(loaded.uid == saved.uid)
      for (param <- saved.params) {
        assert(loaded.explainParam(loaded.getParam(param.name)) == saved.explainParam(param))
      }
    }
  }

  test("a saved model keeps its centres and params") {
    val model = new KMeans().setK(3).setDistanceMeasure("cosine").setPredictionCol("y").fit(rows)
    withDirectory { directory =>
      model.save(s"$directory/model")
      val loaded = KMeansModel.load(s"$directory/model")
      assert(loaded.uid == model.uid && loaded.explainParams() == model.explainParams())
      assert(loaded.clusterCenters.toSeq == model.clusterCenters.toSeq)
    }
  }

  test("the PMML export is stock's") {
    def exported(estimator: StockKMeans, path: Path) = {
      estimator.fit(vectors(onALine(0, 2, 10, 12))).write.format("pmml").save(path.toString)
      val document = new String(Files.readAllBytes(path.resolve("part-00000")), "UTF-8")
      document.replaceAll("<Timestamp>.*</Timestamp>", "")
    }
    withDirectory { directory =>
      val ours = exported(new KMeans(), directory.resolve("ours"))
      assert(ours.contains("""numberOfClusters="2"""") && ours.contains(">11.0<"))
      assert(ours == exported(new StockKMeans().setSolver("row"), directory.resolve("stock")))
    }
  }
}
