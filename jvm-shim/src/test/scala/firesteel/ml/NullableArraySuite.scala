package firesteel.ml

import org.apache.commons.lang3.SerializationUtils
import org.apache.commons.lang3.exception.ExceptionUtils
import org.apache.spark.ml.{clustering => stock, Estimator, Model, Pipeline, PipelineModel}
import org.apache.spark.ml.evaluation.{ClusteringEvaluator => StockEvaluator}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.MLWritable
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types.{ArrayType, DoubleType, FloatType}

import firesteel.ml.clustering.{BisectingKMeans, ClusterProfile, GaussianMixture, KMeans}
import firesteel.ml.evaluation.ClusteringEvaluator
import firesteel.ml.functions.non_null_array

/** An array whose type allows nulls must give what stock gives for the same array without them. */
class NullableArraySuite extends SparkSuite {
  private val points = blobs(60, count = 3, columns = 50).map(_.toArray.map(_.toFloat))
  private def cured(rows: DataFrame) = rows.withColumn("features", non_null_array(col("features")))
  private def labels(rows: DataFrame) = rows.select("prediction").collect().toList

  private def fromParquet(use: DataFrame => Any): Unit = withDirectory { directory =>
    features(ArrayType(FloatType), points).write.parquet(s"$directory/rows")
    use(spark.read.parquet(s"$directory/rows"))
    ()
  }

  private def holed = features(ArrayType(DoubleType), Seq(Seq(1.0, 2.0), Seq[Any](1.0, null)))
  private def failure(body: => Any) = ExceptionUtils.getStackTrace(intercept[Exception](body))

  private def check[M <: Model[M]](ours: Estimator[M], theirs: Estimator[M])(
      summary: M => stock.ClusteringSummary,
      loadModel: String => M
  ): Unit = {
    val name = theirs.getClass.getSimpleName
    for (it <- Seq(ours, theirs)) it.set(it.getParam("k"), 3).set(it.getParam("maxIter"), 2)

    test(s"$name fits and transforms, natively and as a fall-back")(fromParquet { rows =>
      val expected = labels(theirs.fit(cured(rows)).transform(cured(rows)))
      for (isOn <- Seq("true", "false")) withSetting("enabled", isOn) {
        val model = ours.fit(rows)
        assert((model.parent eq ours) && labels(summary(model).predictions) == expected)
        withSetting("predict.enabled", isOn) {
          val predictions = model.copy(ParamMap.empty).transform(rows)
          assert(labels(predictions) == expected && predictions.schema.head == rows.schema.head)
          assert(model.transformSchema(rows.schema).head == rows.schema.head)
          assert(
            s"${predictions.queryExecution.executedPlan}".contains("firesteel_") == isOn.toBoolean
          )
        }
      }
    })

    test(s"$name works in a pipeline, and its model is saved as stock's")(fromParquet { rows =>
      val pipeline = new Pipeline().setStages(Array(ours)).fit(rows)
      val (model, expected) = (pipeline.stages.head, labels(pipeline.transform(rows)))
      assert(ClusterProfile.of(pipeline, rows).sizes.sum == 60)
      withDirectory { directory =>
        pipeline.save(s"$directory/model")
        val loaded = PipelineModel.load(s"$directory/model").stages.head
        for (copy <- Seq(loaded, SerializationUtils.clone(model))) {
          assert(copy.getClass.getName == s"${theirs.getClass.getName}Model")
          assert(copy.explainParams() == model.explainParams())
          assert(labels(copy.transform(cured(rows))) == expected)
        }
        loaded.asInstanceOf[MLWritable].save(s"$directory/alone")
        val again = loadModel(s"$directory/alone")
        assert(again.explainParams() == model.explainParams())
        assert(labels(again.transform(rows)) == expected)
      }
    })

    test(s"$name names a null that is really there") {
      assert(
        failure(ours.fit(holed)).contains("null at index 1 (column features, partition 0, row 1)")
      )
      val model = ours.fit(features(ArrayType(DoubleType), blobs(30, 3, 2).map(_.toArray)))
      withSetting("predict.enabled", "true") {
        assert(failure(labels(model.transform(holed))).contains("but got null at index 1"))
      }
      // MLlib's own code has other words for it, but must not take it for a zero.
      assert(failure(labels(model.transform(holed))).matches("(?is).*null value appeared.*"))
      withSetting("enabled", "false")(assert(failure(ours.fit(holed)).contains("a null element")))
    }
  }

  check(new KMeans().setSolver("row"), new stock.KMeans().setSolver("row"))(
    _.summary,
    KMeans.loadModel
  )
  check(new BisectingKMeans, new stock.BisectingKMeans)(_.summary, BisectingKMeans.loadModel)
  check(new GaussianMixture, new stock.GaussianMixture)(_.summary, GaussianMixture.loadModel)

  test("searchK takes it, natively and as a fall-back")(fromParquet { rows =>
    for (isOn <- Seq("true", "false")) withSetting("enabled", isOn) {
      val best = new KMeans().setMaxIter(2).searchK(rows, Array(2, 3)).bestModel
      assert(best.getK == 3 && labels(best.transform(rows)).distinct.length == 3)
    }
  })

  test("the evaluator takes it, and names a null even where stock may judge")(fromParquet { input =>
    val rows = input.selectExpr("features", "hash(features) % 2 as prediction")
    val (ours, expected) = (new ClusteringEvaluator, new StockEvaluator().evaluate(cured(rows)))
    assert((ours.evaluate(rows) - expected).abs < 1e-9)
    assert(withSetting("enabled", "false")(ours.evaluate(rows)) == expected)
    withSetting("strict", "false") {
      val message = failure(ours.evaluate(holed.selectExpr("features", "0 as prediction")))
      assert(message.contains("null at index 1 (column features, partition 0, row 1)"))
    }
  })

  test("a transform of column batches keeps every value, and the nulls of other columns") {
    val model = new KMeans().setK(3).fit(features(ArrayType(FloatType), points))
    val rows = features(ArrayType(FloatType), points :+ null)
      .selectExpr("features", "array(1d, if(features[0] > 0, null, 2d)) as other")
    withDirectory { directory =>
      rows.write.parquet(s"$directory/rows")
      def predictions =
        model.transform(spark.read.parquet(s"$directory/rows").where("features is not null"))
      val expected = predictions.collect().toList
      withSetting("predict.enabled", "true") {
        assert(s"${predictions.queryExecution.executedPlan}".contains("inonepiece(features"))
        assert(predictions.collect().toList == expected)
      }
    }
  }
}
