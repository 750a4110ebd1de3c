package firesteel.ml.feature

import java.util.concurrent.atomic.AtomicInteger

import scala.util.{Random, Try}

import org.apache.spark.SparkException
import org.apache.spark.ml.{Pipeline, PipelineModel, feature => stock}
import org.apache.spark.ml.linalg.{Matrix, Vector, Vectors}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.stat.{Correlation => StockCorrelation}
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.types.{ArrayType, DoubleType}

import firesteel.ml.SparkSuite
import firesteel.ml.common.Fallback
import firesteel.ml.stat.Correlation

/** Compares Firesteel's own PCA, scaler and correlation with stock's. */
class MomentsSuite extends SparkSuite {
  private def pca(k: Int, estimator: stock.PCA = new PCA) =
    estimator.setK(k).setInputCol("features").setOutputCol("reduced")

  private def scaler(estimator: stock.StandardScaler = new StandardScaler) =
    estimator.setInputCol("features").setOutputCol("scaled")

  private def numbers(model: stock.PCAModel) = model.pc.values ++ model.explainedVariance.values
  private def numbers(model: stock.StandardScalerModel) = model.mean.toArray ++ model.std.toArray
  private def numbers(result: DataFrame) = result.head().getAs[Matrix](0).toArray

  /** This has each step's switch, and how to run it with Firesteel's class and with stock's. */
  private def steps(rows: DataFrame) = Seq[(String, () => Array[Double], () => Array[Double])](
    ("pca", () => numbers(pca(1).fit(rows)), () => numbers(pca(1, new stock.PCA).fit(rows))),
    (
      "scaler",
      () => numbers(scaler().fit(rows)),
      () => numbers(scaler(new stock.StandardScaler).fit(rows))
    ),
    (
      "correlation",
      () => numbers(Correlation.corr(rows, "features")),
      () => numbers(StockCorrelation.corr(rows, "features"))
    )
  )

  private def assertClose(found: Array[Double], expected: Array[Double], floor: Double): Unit = {
    assert(found.length == expected.length)
    for (((a, b), at) <- found.zip(expected).zipWithIndex if !(a.isNaN && b.isNaN)) {
      assert((a - b).abs <= 1e-9 * b.abs + floor, s"at $at")
    }
  }

  /** Returns a result's bits, or the class of the error and of its cause. */
  private def outcome(step: () => Array[Double]) = Try(step()).fold(
    error => Left(error.getClass -> Option(error.getCause).map(_.getClass)),
    values => Right(values.map(java.lang.Double.doubleToLongBits).toList)
  )

  private lazy val plain = vectors(blobs(60, count = 4))

  for (seed <- 1 to 12) test(s"random rows give stock's results, with seed $seed") {
    val random = new Random(seed * 7919L)
    val columns = Seq(3, 9, 40, 130)(seed % 4)
    val density = Seq(1.0, 0.4, 0.08)(seed % 3)
    val offsets = Array.fill(columns)(if (random.nextInt(8) == 0) 1000.0 else 0.0)
    val constant = random.nextInt(columns)
    val points = Seq.fill(300 + random.nextInt(600)) {
      val common = random.nextGaussian()
      val row = Vectors.dense(Array.tabulate(columns) { column =>
        if (column == constant) (if (density == 1) 0.1 else 0)
        else if (random.nextDouble() >= density) offsets(column)
        else offsets(column) + common * (column % 5 - 1.5) + random.nextGaussian()
      })
      if (random.nextInt(20) == 0) row else row.compressed
    }
    val (first, rest) = points.splitAt(random.nextInt(300))
    val rows = vectors(first, Nil, rest)

    val k = 1 + random.nextInt(2)
    assertClose(numbers(pca(k).fit(rows)), numbers(pca(k, new stock.PCA).fit(rows)), 1e-8)

    val (ours, theirs) = (scaler().fit(rows), scaler(new stock.StandardScaler).fit(rows))
    assertClose(numbers(ours), numbers(theirs), 1e-13)
    assert(ours.std(constant) == 0 && ours.mean(constant) == points.head(constant))
    assert((ours.std.getClass, ours.mean.getClass) == (theirs.std.getClass -> theirs.mean.getClass))

    val correlations = Correlation.corr(rows, "features")
    val stockCorrelations = StockCorrelation.corr(rows, "features")
    assert(correlations.schema == stockCorrelations.schema)
    assertClose(numbers(correlations), numbers(stockCorrelations), 1e-8)
  }

  test("the scaler takes one row, and wide sparse rows") {
    def wide(entries: (Int, Double)*) = Vectors.sparse(20000, entries)
    val sparse = vectors(Seq(wide(5 -> 1, 19999 -> 2), wide()), Seq(wide(4096 -> 3, 19999 -> 5)))
    for (rows <- Seq(vectors(onALine(3)), sparse)) {
      val expected = numbers(scaler(new stock.StandardScaler).fit(rows))
      assertClose(numbers(scaler().fit(rows)), expected, 0)
    }
  }

  private val (a, b) = (Vectors.dense(1, 2), Vectors.dense(4, 3))
  private val refused = Seq[(String, Seq[Seq[Vector]], String)](
    ("a NaN", Seq(Seq(a, b, Vectors.dense(Double.NaN, 1))), "NaN"),
    ("an infinity", Seq(Seq(a, b, Vectors.dense(1, Double.PositiveInfinity))), "(?i)infinit"),
    ("a null", Seq(Seq(a, null, b)), "(?i)null"),
    ("ragged rows", Seq(Seq(a, Vectors.dense(1))), "length"),
    ("ragged partitions", Seq(Seq(a, b), onALine(1)), "length"),
    ("no rows", Seq(Nil), "rows"),
    ("no columns", Seq(Seq.fill(2)(Vectors.zeros(0))), "columns")
  )

  for ((name, partitions, reason) <- refused) test(s"input with $name is stock's, unless strict") {
    for ((step, ours, theirs) <- steps(vectors(partitions: _*))) withClue(step) {
      assert(reason.r.findFirstIn(intercept[Exception](ours()).getMessage).nonEmpty)
      assert(withSetting("strict", "false")(outcome(ours)) == outcome(theirs))
    }
  }

  // Stock's PCA is left out, since LAPACK never returns from an infinite covariance.
  test("values whose squares overflow are stock's, unless strict") {
    val huge = vectors(Seq(a, Vectors.dense(1e200, 1), Vectors.dense(-1e200, 2)))
    for ((step, ours, theirs) <- steps(huge)) withClue(step) {
      assert("overflow|squares".r.findFirstIn(intercept[Exception](ours()).getMessage).nonEmpty)
      if (step != "pca") assert(withSetting("strict", "false")(outcome(ours)) == outcome(theirs))
    }
  }

  test("one row, a k above the columns, and arrays get stock's errors") {
    def message(body: => Any) =
      withSetting("strict", "false")(intercept[Exception](body).getMessage)
    assert(message(pca(1).fit(vectors(Seq(a)))).contains("Cannot compute the covariance"))
    assert(message(pca(4).fit(plain)).contains("must be no less than k=4"))
    val arrays = features(ArrayType(DoubleType, containsNull = false), Seq(Seq(1.0), Seq(2.0)))
    assert(message(Correlation.corr(arrays, "features")).contains("MatchError"))
    assert(message(pca(1).fit(arrays)) == message(pca(1, new stock.PCA).fit(arrays)))
  }

  test("a matrix that cannot fit is refused before it is computed") {
    def wide(columns: Int) = vectors(Seq.fill(2)(Vectors.sparse(columns, Seq(0 -> 1.0))))
    def refusal(columns: Int) = intercept[Exception](pca(1).fit(wide(columns))).getMessage
    assert(refusal(17515).contains("at most 17514 columns"))
    assert(refusal(17514).contains("Raise spark.driver.memory"))
    assert(withSetting("memory", "4m")(refusal(1000)).contains("Set spark.firesteel.memory to"))
  }

  test("a failure of the input's own is not left to stock") {
    val failing = spark.createDataFrame(plain.rdd.map(MomentsSuite.countAndFail), plain.schema)
    for ((_, ours, _) <- steps(failing)) {
      MomentsSuite.failures.set(0)
      withSetting("strict", "false")(intercept[SparkException](ours()))
      assert(MomentsSuite.failures.get == 1)
    }
  }

  test("each step has its own switch, and reads the input once") {
    val (rows, reads) = counting(plain)
    for ((key, ours, _) <- steps(rows)) {
      val before = Fallback.takenOver
      withSetting(s"$key.enabled", "false")(ours())
      reads.reset()
      ours()
      assert((Fallback.takenOver - before, reads.value.toLong) == (1L -> 60L))
    }
  }

  test(
    "Spearman's correlation is stock's even in strict mode, and so is an unknown method's error"
  ) {
    val expected = numbers(StockCorrelation.corr(plain, "features", "spearman"))
    assertClose(numbers(Correlation.corr(plain, "features", "spearman")), expected, 1e-12)
    val error = intercept[IllegalArgumentException](Correlation.corr(plain, "features", "Pearson"))
    assert(error.getMessage.contains("Unrecognized method name"))
  }

  test("a pipeline copies, saves and loads, and its models are stock's") {
    val stages = Array(scaler().setWithMean(true), pca(2).setInputCol("scaled"))
    withDirectory { directory =>
      new Pipeline().setStages(stages).copy(ParamMap.empty).save(s"$directory/pipeline")
      val loaded = Pipeline.load(s"$directory/pipeline")
      assert(loaded.getStages.map(_.getClass).toSeq == Seq(classOf[StandardScaler], classOf[PCA]))
      val model: PipelineModel = loaded.fit(plain)
      val twins = stages.map(_.copy(ParamMap.empty))
      val expected = withSetting("enabled", "false")(new Pipeline().setStages(twins).fit(plain))
      for ((ours, theirs) <- model.stages.zip(expected.stages)) {
        assert((ours.getClass, ours.uid) == (theirs.getClass -> theirs.uid))
        assert(ours.explainParams() == theirs.explainParams())
      }
      def reduced(model: PipelineModel) = model.transform(plain).head().getAs[Vector]("reduced")
      assertClose(reduced(model).toArray, reduced(expected).toArray, 1e-9)
    }
  }

  test("Java loads what stock saved, and calls each step") {
    withDirectory { directory =>
      pca(2, new stock.PCA).save(s"$directory/pca")
      scaler(new stock.StandardScaler).save(s"$directory/scaler")
      intercept[ClassCastException](PCA.load(s"$directory/scaler"))
      val estimator = JavaFeatureCaller.pca(s"$directory/pca")
      assert(estimator.fit(plain).parent eq estimator)
      assert(JavaFeatureCaller.scaler(s"$directory/scaler").fit(plain).getOutputCol == "scaled")
      assert(numbers(JavaFeatureCaller.correlations(plain)).length == 9)
    }
  }
}

private object MomentsSuite {
  val failures = new AtomicInteger

  val countAndFail: Row => Row = _ => sys.error(s"failure ${failures.incrementAndGet()}")
}
