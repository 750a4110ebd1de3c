package firesteel.ml.evaluation

import scala.util.{Properties, Random, Try}

import org.apache.spark.ml.attribute.AttributeGroup
import org.apache.spark.ml.evaluation.{ClusteringEvaluator => StockEvaluator}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.tuning.{CrossValidator, ParamGridBuilder}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types._

import firesteel.ml.SparkSuite
import firesteel.ml.clustering.KMeans
import firesteel.runtime.failure.Unsupported

/** Stock's evaluator is the oracle. */
class EvaluatorSuite extends SparkSuite {
  private def schema(features: DataType, ids: DataType) =
    new StructType().add("features", features).add("prediction", ids).add("weight", DoubleType)

  private def both(distance: String, isWeighted: Boolean = true): Seq[StockEvaluator] =
    Seq(new ClusteringEvaluator, new StockEvaluator).map { evaluator =>
      if (isWeighted) evaluator.setWeightCol("weight")
      evaluator.setDistanceMeasure(distance)
    }

  private def assertAsStock(evaluators: Seq[StockEvaluator], rows: DataFrame): Unit = {
    val results = evaluators.map(_.evaluate(rows))
    assert((results.head - results.last).abs < 1e-10, results)
  }

  private val Good = Seq(
    Row(Vectors.dense(1, 2), 0.0, 1.0),
    Row(Vectors.dense(2, 2), 0.0, 2.0),
    Row(Vectors.dense(7, 1), 1.0, 1.0),
    Row(Vectors.dense(9, 3), 1.0, 0.5)
  )

  private def table(partitions: Seq[Row]*) = frame(schema(VectorType, DoubleType), partitions)
  private def goodAnd(features: Vector, id: Any, weight: Any) =
    table(Good, Seq(Row(features, id, weight)))

  /** Returns the result, or the class and message of the error's first cause. */
  private def outcome(evaluator: StockEvaluator, rows: DataFrame): String =
    Try(f"${evaluator.evaluate(rows)}%.9f").recover { case error =>
      Iterator.iterate(error)(_.getCause).takeWhile(_ != null).toList.last.toString
    }.get

  /** Each form of row has a column type, and a share of its values that are set. */
  private val Forms = Seq[(String, DataType, Double, Array[Double] => Any)](
    ("dense", VectorType, 1, Vectors.dense(_)),
    ("sparse", VectorType, 0.02, Vectors.dense(_).toSparse),
    ("mixed", VectorType, 0.6, Vectors.dense(_).compressed),
    ("double", ArrayType(DoubleType, containsNull = false), 1, _.toList),
    ("float", ArrayType(FloatType, containsNull = false), 1, _.map(_.toFloat).toList)
  )

  private val Ids = Seq[(DataType, Int => Any)](
    (IntegerType, cluster => cluster),
    (DoubleType, cluster => Seq(-0.1, 1e300, 1.0 / 3)(cluster % 3) * (cluster + 1)),
    // Several of these become the same double.
    (LongType, cluster => Long.MinValue + 600L * cluster)
  )

  for (((name, featuresType, density, convert), form) <- Forms.zipWithIndex) {
    test(s"random $name rows have stock's silhouette") {
      for (variant <- 0 until 4) {
        val random = new Random(4 * form + variant)
        val (idType, id) = Ids((form + variant) % Ids.length)
        val columns = 2 + random.nextInt(if (density < 0.1) 2000 else 40)
        val clusters = 2 + random.nextInt(if (variant % 3 == 0) 150 else 8)
        val rows = Seq.tabulate(100 + random.nextInt(300)) { index =>
          val cluster = index % clusters
          val values = Array.fill(columns)(random.nextGaussian())
          for (at <- values.indices if random.nextDouble() > density) values(at) = 0
          values(cluster % columns) += 4
          val weight = if (index >= clusters && index % 7 == 0) 0.0 else 3 * random.nextDouble()
          Row(convert(values), id(cluster), weight)
        }
        val (first, rest) = rows.splitAt(random.nextInt(rows.length))
        assertAsStock(
          both(if (variant < 2) "squaredEuclidean" else "cosine", isWeighted = variant % 2 == 1),
          frame(schema(featuresType, idType), Seq(first, Nil, rest))
        )
      }
    }
  }

  test("the input is read once") {
    val (rows, reads) = counting(table(Good))
    new ClusteringEvaluator().evaluate(rows)
    assert(reads.value == Good.length)
  }

  test("a lone row, an infinite id and a lone -0.0 are as in stock") {
    val rows = Seq(Row(Vectors.dense(0, 0), Double.NegativeInfinity, 2.0))
    val negated = Good.map(row => Row(row(0), -row.getDouble(1), row(2)))
    assertAsStock(both("squaredEuclidean"), table(negated, rows))
  }

  test("one cluster and a wrong schema get stock's error, even in strict mode") {
    val inputs = Seq(
      table(Good.take(2)),
      table(Good).drop("weight"),
      table(Good).withColumn("prediction", col("prediction").cast(StringType)),
      table(Good).withColumn("features", col("weight"))
    )
    for (rows <- inputs) {
      val errors = both("cosine").map(it => intercept[Throwable](it.evaluate(rows)).toString)
      assert(errors.head == errors.last)
    }
  }

  private val row = Vectors.dense(3, 4)

  private def leftToStock(name: String, reason: String, distance: String = "squaredEuclidean")(
      input: => DataFrame
  ): Unit = test(s"$name is left to stock, unless strict") {
    val (evaluators, rows) = (both(distance), input)
    assert(intercept[Exception](evaluators.head.evaluate(rows)).getMessage.contains(reason))
    val outcomes = withSetting("strict", "false")(evaluators.map(outcome(_, rows)))
    assert(outcomes.head == outcomes.last)
  }

  leftToStock("a NaN value", "NaN or Infinity")(goodAnd(Vectors.dense(Double.NaN, 1), 1.0, 1.0))
  leftToStock("a null row", "Vectors MUST NOT be Null")(goodAnd(null, 1.0, 1.0))
  leftToStock("a null id", "(column prediction, partition 1, row 0)")(goodAnd(row, null, 1.0))
  leftToStock("a NaN id", "Labels MUST NOT be Null or NaN")(goodAnd(row, Double.NaN, 1.0))
  leftToStock("-0.0 beside 0.0", "both 0.0 and -0.0")(goodAnd(row, -0.0, 1.0))
  leftToStock("a negative weight", "(column weight")(goodAnd(row, 1.0, -1.0))
  leftToStock("a zero row", "zero-length", "cosine")(goodAnd(Vectors.zeros(2), 1.0, 1.0))
  leftToStock("a longer row", "same length")(goodAnd(Vectors.dense(1, 2, 3), 1.0, 1.0))
  leftToStock("a huge value", "could overflow")(goodAnd(Vectors.dense(1e200, 1), 1.0, 1.0))
  leftToStock("an empty input", "without rows")(table(Nil))
  leftToStock("a wrong size in the metadata", "metadata says 3") {
    val metadata = new AttributeGroup("features", 3).toMetadata()
    table(Good).select(col("features").as("features", metadata), col("prediction"), col("weight"))
  }

  test("a cluster without weight is skipped where stock skips it, and else left to stock") {
    val (evaluators, rows) = (both("squaredEuclidean"), goodAnd(row, 2.0, 0.0))
    if (!Properties.versionNumberString.startsWith("2.12")) assertAsStock(evaluators, rows)
    else {
      intercept[Unsupported](evaluators.head.evaluate(rows))
      withSetting("strict", "false")(assertAsStock(evaluators, rows))
    }
  }

  test("its switch leaves it to stock, even in strict mode") {
    val rows = goodAnd(row, -0.0, 1.0)
    withSetting("evaluator.enabled", "false")(assertAsStock(both("cosine"), rows))
  }

  test("it copies, and loads what either class saved") {
    val extra = new ClusteringEvaluator()
    assert(extra.copy(ParamMap(extra.featuresCol -> "x")).getFeaturesCol == "x")
    for (saved <- both("cosine")) withDirectory { directory =>
      saved.write.overwrite().save(directory.toString)
      val loaded: ClusteringEvaluator = ClusteringEvaluator.load(directory.toString)
      assert((loaded.uid, loaded.explainParams()) == (saved.uid -> saved.explainParams()))
    }
  }

  test("cross-validation finds k with it") {
    val kmeans = new KMeans().setSeed(1)
    val tuned = new CrossValidator()
      .setEstimator(kmeans)
      .setEstimatorParamMaps(new ParamGridBuilder().addGrid(kmeans.k, Array(2, 3)).build())
      .setEvaluator(new ClusteringEvaluator)
      .setNumFolds(2)
      .setSeed(1)
      .fit(vectors(blobs(90, count = 3)))
    assert(tuned.avgMetrics(0) < tuned.avgMetrics(1) && tuned.avgMetrics(1) > 0.99)
  }
}
