package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{KMeans => StockKMeans}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.mllib.linalg.{VectorUDT => RddVectorType, Vectors => RddVectors}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.types._

import firesteel.ml.SparkSuite

/** Bad input gets stock's message and the place of the fault. */
class BadInputSuite extends SparkSuite {
  private val good = Seq.tabulate(4)(i => Vectors.dense(i + 1.0, 2.0))
  private val doubles = ArrayType(DoubleType, containsNull = false)
  private val floats = ArrayType(FloatType, containsNull = false)

  private val forms = Seq[(DataType, Vector => Any)](
    VectorType -> (row => row),
    VectorType -> (_.toSparse),
    doubles -> (_.toArray),
    floats -> (_.toArray.map(_.toFloat))
  )

  /** Returns rows in each form of storage, with `bad` as row 3 of partition 1. */
  private def around(bad: Option[Vector]): Seq[DataFrame] = forms.map { case (dataType, convert) =>
    val second = good.take(3).map(convert) ++ Seq(bad.map(convert).orNull, convert(good.last))
    features(dataType, good.map(convert), second).toDF("pixels")
  }

  private def onPixels = new KMeans().setFeaturesCol("pixels")

  private def assertMentions(failure: Throwable, parts: String*): Unit =
    for (part <- parts) assert(failure.getMessage.contains(part))

  private def assertBadRow(estimator: KMeans, rows: DataFrame, column: String, message: String) = {
    val failure = intercept[Exception](estimator.fit(rows))
    assertMentions(failure, message, column, "partition 1", "row 3")
    failure
  }

  test("null features") {
    for (rows <- around(None)) assertBadRow(onPixels, rows, "pixels", "Vectors MUST NOT be Null")
  }

  test("NaN and infinite values") {
    for {
      value <- Seq(Double.NaN, Double.PositiveInfinity, Double.NegativeInfinity)
      rows <- around(Some(Vectors.dense(1, value)))
    } assertBadRow(onPixels, rows, "pixels", "Vector values MUST NOT be NaN or Infinity")
  }

  private val badWeights = Seq[(Any, String)](
    (null, "Weights MUST NOT be Null or NaN"),
    (Double.NaN, "Weights MUST NOT be Null or NaN"),
    (-1e-300, "Weights MUST NOT be Negative or Infinity"),
    (Double.PositiveInfinity, "Weights MUST NOT be Negative or Infinity"),
    (Double.NegativeInfinity, "Weights MUST NOT be Negative or Infinity")
  )
  for ((weight, message) <- badWeights) test(s"a weight of $weight") {
    val schema = new StructType().add("features", VectorType).add("mass", DoubleType)
    val first = good.map(Row(_, 1.0))
    val rows = frame(schema, Seq(first, first.updated(3, Row(good.head, weight))))
    assertBadRow(new KMeans().setWeightCol("mass"), rows, "mass", message)
  }

  test("a zero vector with cosine, as the same kind of exception as stock's") {
    val message = "Cosine distance is not defined for zero-length vectors."
    for (rows <- around(Some(Vectors.dense(0, -0.0)))) {
      val cause =
        assertBadRow(onPixels.setDistanceMeasure("cosine"), rows, "pixels", message).getCause
      assert(cause.isInstanceOf[AssertionError])
      assertMentions(cause, message)
    }
  }

  test("each kind of bad row gets the classes of exception that this Spark's MLlib throws") {
    def classes(estimator: StockKMeans, rows: DataFrame) = {
      val failure = intercept[Exception](estimator.fit(rows))
      (failure.getClass, Option(failure.getCause).map(_.getClass))
    }
    def withBad(row: Vector) = vectors(good :+ row)
    val cases = Seq(
      new KMeans() -> withBad(null),
      new KMeans() -> withBad(Vectors.dense(1, Double.NaN)),
      new KMeans().setK(5) -> withBad(Vectors.dense(1, 2, 3)),
      new KMeans().setDistanceMeasure("cosine") -> withBad(Vectors.dense(0, 0)),
      new KMeans().setWeightCol("weight") -> weighted(good.map(_ -> -1.0))
    )
    for ((estimator, rows) <- cases) {
      assert(classes(estimator, rows) == classes(SparkSuite.stockTwin(estimator), rows))
    }
  }

  test("centres that the driver's heap cannot hold are refused before the training") {
    val width = 1 << 22
    val rows = vectors(Seq.tabulate(64)(row => Vectors.sparse(width, Array(row), Array(1.0))))
    var phases = Set.empty[String]
    // A search keeps every model, and two such take 4 GiB.
    val estimator = new KMeans().setProgressListener(phases += _.phase)
    val refusal = intercept[IllegalArgumentException](estimator.searchK(rows, Array(63, 64)))
    assertMentions(refusal, s"127 centers of $width columns", "spark.driver.memory")
    assert(phases == Set("loading"))
  }

  test("a row that is longer or shorter than the rows before it") {
    for (length <- Seq(0, 1, 17); rows <- around(Some(Vectors.dense(Array.fill(length)(1.0))))) {
      assertBadRow(onPixels, rows, "pixels", "length")
    }
  }

  test("partitions whose rows differ in length") {
    val rows = vectors(good, Seq(), Seq(Vectors.dense(Array.fill(17)(1.0))))
    assertMentions(intercept[IllegalArgumentException](new KMeans().fit(rows)), "length", "17")
  }

  test("no rows: empty partitions, or no partitions") {
    for (rows <- Seq(vectors(Seq(), Seq()), vectors(good).limit(0), vectors(good).where("false"))) {
      assertMentions(intercept[IllegalArgumentException](new KMeans().fit(rows)), "no rows")
    }
  }

  test("a column of the wrong type, with its cure") {
    val mistakes = Seq(
      features(DoubleType, Seq(1.0)) -> "is double. VectorAssembler",
      features(StringType, Seq("[1,2]")) -> "is string.",
      features(ArrayType(LongType), Seq(Seq(1L))) -> "is array<bigint>. Replace it with",
      features(new RddVectorType, Seq(RddVectors.dense(1))) -> "convertVectorColumnsToML"
    )
    for ((rows, cure) <- mistakes) {
      val failure = intercept[IllegalArgumentException](new KMeans().fit(rows))
      assertMentions(failure, "Column features must be of type", cure)
    }
  }

  test("a missing column, and a prediction column that exists") {
    val rows = vectors(good)
    assertMentions(intercept[IllegalArgumentException](onPixels.fit(rows)), "pixels")
    assertMentions(intercept[Exception](new KMeans().setWeightCol("mass").fit(rows)), "mass")
    val overwriting = new KMeans().setPredictionCol("features")
    assertMentions(intercept[IllegalArgumentException](overwriting.fit(rows)), "already exists")
  }
}
