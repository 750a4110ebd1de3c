package firesteel.ml.clustering

import java.util.Random

import org.apache.spark.ml.{Estimator, Model, Pipeline, Transformer}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.param.{FiresteelParams, ParamMap}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.types._

import firesteel.ml.SparkSuite

/** Has the tests that every drop-in estimator must pass. `M` is its model. */
abstract class DropInSuite[M <: Model[M]](step: String) extends SparkSuite {
  protected def newOurs(): Estimator[M] with ReportsProgress
  protected def newStock(): Estimator[M]

  /** Returns all the numbers of a model and of its summary. */
  protected def numbers(model: M): Seq[Double]
  protected def reportOf(model: M): FitReport

  /** `make soak` asks for more cases. */
  protected val cases: Range = 0 until sys.env.get("DROP_IN_CASES").fold(10)(_.toInt)

  protected def ours(params: (String, Any)*): Estimator[M] with ReportsProgress = {
    val estimator = newOurs()
    for ((name, value) <- params) estimator.set(estimator.getParam(name), value)
    estimator
  }

  protected def stockTwin(estimator: Estimator[M]): Estimator[M] =
    FiresteelParams.copyParams(estimator, newStock())

  /** Returns the largest difference, relative to the number or to 1. */
  protected def gap(a: Seq[Double], b: Seq[Double]): Double =
    if (a.size != b.size) Double.PositiveInfinity
    else a.zip(b).map { case (x, y) => (x - y).abs / x.abs.max(1) }.foldLeft(0.0)(_ max _)

  /** Requires stock's model, and that its fast `transform` gives what stock's does. */
  protected def likeStock(estimator: Estimator[M], rows: DataFrame, within: Double = 1e-9): M = {
    val model = estimator.fit(rows)
    assert(gap(numbers(model), numbers(stockTwin(estimator).fit(rows))) <= within)
    assertFastTransform(model, rows)
    model
  }

  protected def assertFastTransform(model: Transformer, rows: DataFrame): Unit = {
    def added(scored: DataFrame) =
      scored.collect().toSeq.flatMap(_.toSeq.drop(rows.columns.length)).flatMap {
        case vector: Vector => vector.toArray.toSeq
        case label => Seq(label.asInstanceOf[Int].toDouble)
      }
    val expected = added(model.transform(rows))
    withSetting("predict.enabled", "true") {
      val scored = model.transform(rows)
      val plan = scored.queryExecution.executedPlan.toString
      assert(plan.contains("firesteel_") && !plan.contains("UDF"))
      assert(added(scored) == expected)
      val labels = scored.select("prediction").collect().toSeq.map(_.getInt(0).toDouble)
      assert(labels == expected.grouped(expected.size / labels.size).map(_.last).toSeq)
    }
  }

  /** Makes overlapping groups in any storage, with the column `weight`, in up to four partitions. */
  protected def randomRows(random: Random, count: Int, columns: Int): DataFrame = {
    val means = Seq.fill(2 + random.nextInt(5))(Array.fill(columns)(1 + 2 * random.nextGaussian()))
    val storage = random.nextInt(5)
    val rows = Seq.fill(count) {
      val values = means(random.nextInt(means.size)).map(_ + random.nextGaussian())
      def thinned =
        values.indices.map(at => if (at < 2 || random.nextInt(3) == 0) values(at) else 0)
      val features = storage match {
        case 0 => values.toSeq
        case 1 => values.toSeq.map(_.toFloat)
        case 2 => Vectors.dense(values)
        case 3 => Vectors.dense(thinned.toArray).toSparse
        case _ => Vectors.dense(thinned.toArray).compressed
      }
      Row(features, 0.1 + 3 * random.nextDouble())
    }
    val types = Seq(DoubleType, FloatType).map(ArrayType(_, containsNull = false))
    val schema = new StructType().add("features", types.lift(storage).getOrElse(VectorType))
    val cuts = (0 +: Seq.fill(random.nextInt(4))(random.nextInt(count)).sorted) :+ count
    frame(
      schema.add("weight", DoubleType),
      cuts.zip(cuts.tail).map { case (a, b) => rows.slice(a, b) }
    )
  }

  private lazy val plain = vectors(blobs(90, 3))

  test("its params and defaults are stock's, also once it is copied, or saved and loaded") {
    def defaults(it: Estimator[_]) =
      it.params.map(param => param.name -> it.getDefault(param)).toMap
    assert(defaults(newOurs()) == defaults(newStock()))
    val estimator = ours("k" -> 3)
    val model = likeStock(estimator, plain)
    assert(model.parent eq estimator)
    assert(model.getClass.getName == newStock().getClass.getName + "Model")
    withDirectory { directory =>
      new Pipeline().setStages(Array(estimator)).save(s"$directory/saved")
      for (twin <- Pipeline.load(s"$directory/saved").getStages :+ estimator.copy(ParamMap.empty)) {
        assert(twin.getClass == estimator.getClass && twin.getOrDefault(twin.getParam("k")) == 3)
      }
    }
  }

  test("a bad row gets stock's message") {
    val good = onALine(1, 2, 3).map(_ -> (1.0: Any))
    val problems = Map(
      "MUST NOT be NaN or Infinity" -> (Vectors.dense(Double.NaN) -> 1.0),
      "Vectors MUST NOT be Null" -> ((null: Vector) -> 1.0),
      "Weights MUST NOT be Negative" -> (Vectors.dense(1) -> -1.0)
    )
    for (
      (message, bad) <- problems; one = ours("weightCol" -> "weight");
      it <- Seq(one, stockTwin(one))
    ) {
      assert(intercept[Exception](it.fit(weighted(good :+ bad))).getMessage.contains(message))
    }
    assert(
      intercept[IllegalArgumentException](ours().fit(vectors(Nil))).getMessage.contains("no rows")
    )
  }

  test("a listener hears each phase, and the report says who trained") {
    val heard = collection.mutable.Buffer.empty[FitProgress]
    val model = ours("k" -> 3).setProgressListener(heard += _).fit(plain)
    assert(
      heard.map(_.phase).distinct == Seq("loading", "seeding", "iterating", "finishing", "done")
    )
    assert(heard.map(_.fraction).sliding(2).forall(pair => pair.head <= pair.last))
    val report = reportOf(model)
    assert((report.exchange, report.clusterSizes.sum) == (("none", 90L)))
    assert(report.toString.contains("with k = 3") && report.toHtml.contains("Cluster sizes"))
    assert(ClusterProfile.of(model, plain).sizes.toSeq == report.clusterSizes.toSeq)

    val byStock = withSetting(s"$step.enabled", "false")(ours("k" -> 3).fit(plain))
    assert(reportOf(byStock).fallbackReason == s"spark.firesteel.$step.enabled is false")
    val failing = ours().setProgressListener(_ => throw new ArithmeticException)
    intercept[ArithmeticException](failing.fit(plain))
  }

  test("the fast transform leaves a bad row to stock") {
    val model = ours("k" -> 3).fit(plain)
    for (bad <- Seq(null, Vectors.dense(1, 2), Vectors.dense(1, Double.NaN, 3))) {
      def outcome() = util.Try(model.transform(vectors(Seq(bad))).collect().map(_.toString).toSeq)
      assert(withSetting("predict.enabled", "true")(outcome()).toOption == outcome().toOption)
    }
  }
}
