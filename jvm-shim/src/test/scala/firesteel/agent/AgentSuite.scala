package firesteel.agent

import java.util.concurrent.atomic.AtomicInteger

import org.apache.spark.SparkException
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.ml.{Pipeline, PipelineStage}
import org.apache.spark.ml.clustering.{
  BisectingKMeans,
  GaussianMixture,
  KMeans,
  PowerIterationClustering
}
import org.apache.spark.ml.evaluation.ClusteringEvaluator
import org.apache.spark.ml.feature.{PCA, StandardScaler}
import org.apache.spark.ml.linalg.{Matrix, Vectors}
import org.apache.spark.ml.stat.Correlation
import org.apache.spark.mllib.clustering.{KMeans => RddKMeans, KMeansModel => RddKMeansModel}
import org.apache.spark.mllib.linalg.{Vector => RddVector, Vectors => RddVectors}
import org.apache.spark.mllib.linalg.distributed.RowMatrix
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.types.{ArrayType, DoubleType, IntegerType}
import org.scalatest.DoNotDiscover

import firesteel.ml.{Fitted, SparkSuite}
import firesteel.ml.clustering.FitReport
import firesteel.ml.common.Fallback

/**
 * This runs in a JVM of its own, because under `-javaagent` the other suites would have no stock
 * MLlib.
 */
@DoNotDiscover
class AgentSuite extends SparkSuite {
  private lazy val points = blobs(240, count = 4)
  private lazy val rows = vectors(points.take(100), points.drop(100))

  private def rdd(partitions: Seq[RddVector]*): RDD[RddVector] = SparkSuite.partitioned(partitions)

  private lazy val rddRows: RDD[RddVector] = {
    val (dense, sparse) = points.map(RddVectors.fromML).splitAt(100)
    rdd(dense, Nil, sparse.map(_.toSparse))
  }

  private def nativeFits[T](expected: Int)(body: => T): T = {
    val before = Fallback.takenOver
    val result = body
    assert(Fallback.takenOver - before == expected)
    result
  }

  private def without[T](flag: String)(body: => T): T = {
    spark.conf.set(s"spark.firesteel.$flag", "false")
    try body
    finally spark.conf.set(s"spark.firesteel.$flag", "true")
  }

  private def runsLikeStock(kmeans: RddKMeans): Unit = {
    def run() = {
      val model = kmeans.run(rddRows)
      assert(model.distanceMeasure == kmeans.getDistanceMeasure)
      val numIter = classOf[RddKMeansModel].getMethod("numIter").invoke(model).asInstanceOf[Int]
      Fitted(model.clusterCenters.map(_.toArray).toVector, model.trainingCost, numIter, Nil)
    }
    val stock = without("enabled")(nativeFits(0)(run()))
    assert(nativeFits(1)(run()).differenceFrom(stock).isEmpty)
  }

  test("ml's KMeans gives stock's model, with stock's parent and params") {
    val kmeans = new KMeans().setK(6).setMaxIter(3).setSolver("row").setPredictionCol("cluster")
    val model = nativeFits(1)(kmeans.fit(rows))
    val stock = without("enabled")(nativeFits(0)(kmeans.fit(rows)))
    assert(Fitted(model).differenceFrom(Fitted(stock)).isEmpty)
    assert(FitReport.of(stock).fallbackReason == "spark.firesteel.enabled is false")
    assert(model.parent eq kmeans)
    assert(model.uid == stock.uid)
    assert(model.explainParams() == stock.explainParams())
  }

  test("ClusteringEvaluator gives stock's silhouette, and so do its metrics") {
    val predictions = rows.selectExpr("features", "hash(features) % 3 as prediction")
    def evaluate() = new ClusteringEvaluator().evaluate(predictions)
    val stock = without("evaluator.enabled")(nativeFits(0)(evaluate()))
    assert((nativeFits(1)(evaluate()) - stock).abs < 1e-12)
    val metrics = new ClusteringEvaluator().getMetrics(predictions)
    assert(nativeFits(1)(metrics.silhouette()) == evaluate())
  }

  test("a pipeline's stage is taken too") {
    nativeFits(1)(new Pipeline().setStages(Array(new KMeans())).fit(rows))
  }

  test("transform is taken in a session that has fitted nothing") {
    val model = new KMeans().setK(50).setMaxIter(1).fit(rows)
    val other = spark.newSession()
    other.conf.set("spark.firesteel.predict.enabled", "true")
    val predicted = model.transform(other.createDataFrame(rows.rdd, rows.schema))
    assert(predicted.collect().toSeq == model.transform(rows).collect().toSeq)
    assert(predicted.queryExecution.executedPlan.toString.contains("FiresteelPredict"))
  }

  test("mllib's KMeans gives stock's model") {
    def kmeans = new RddKMeans().setK(6).setSeed(3).setMaxIterations(3)
    runsLikeStock(kmeans.setInitializationSteps(1))
    runsLikeStock(kmeans.setInitializationMode("random").setDistanceMeasure("cosine"))
    runsLikeStock(kmeans.setInitializationMode("random").setK(1).setEpsilon(1e9))
  }

  test("mllib's model predicts and adds up its cost as stock's does, on a bad row too") {
    val model = new RddKMeansModel(blobs(60, count = 60).map(RddVectors.fromML).toArray)
    def results = (model.predict(rddRows).collect().toSeq, model.computeCost(rddRows))
    val (labels, cost) = nativeFits(0)(results)
    withSetting("predict.enabled", "true") {
      val ours = nativeFits(2)(results)
      assert(ours._1 == labels && (ours._2 / cost - 1).abs < 1e-12)
      val short = model.predict(rdd(Seq(RddVectors.dense(1, 2, 3), RddVectors.dense(1))))
      assert(short.take(1).toSeq == Seq(model.predict(RddVectors.dense(1, 2, 3))))
      assert(
        intercept[SparkException](short.count()).getMessage.contains("should have same length")
      )
    }
  }

  test("mllib's KMeans starts from its initial model") {
    val centers = Seq(0, 4, 1).map(index => RddVectors.fromML(points(index)).toSparse: RddVector)
    runsLikeStock(new RddKMeans().setK(3).setInitialModel(new RddKMeansModel(centers.toArray)))
  }

  test("power iteration clustering ends in a native fit") {
    val edges = spark.createDataFrame(Seq(0L -> 1L, 1L -> 2L, 3L -> 4L)).toDF("src", "dst")
    val clustering = new PowerIterationClustering().setMaxIter(1)
    assert(nativeFits(1)(clustering.assignClusters(edges)).count() == 5)
  }

  private def pca = new PCA().setK(2).setInputCol("features")

  private val moments = Seq[(String, String, () => Array[Double])](
    ("PCA", "pca", () => pca.fit(rows).pc.values),
    ("scaler", "scaler", () => new StandardScaler().setInputCol("features").fit(rows).std.toArray),
    (
      "correlation",
      "correlation",
      () => Correlation.corr(rows, "features").head().getAs[Matrix](0).toArray
    ),
    ("covariance", "rowMatrix", () => new RowMatrix(rddRows).computeCovariance().toArray),
    ("Gramian", "rowMatrix", () => new RowMatrix(rddRows).computeGramianMatrix().toArray),
    ("SVD", "rowMatrix", () => new RowMatrix(rddRows).computeSVD(2).V.toArray)
  )

  for ((name, key, compute) <- moments) test(s"the $name is stock's, and all stock's if off") {
    val stock = without(s"$key.enabled")(nativeFits(0)(compute()))
    val ours = nativeFits(1)(compute())
    assert(ours.length == stock.length)
    for ((a, b) <- ours.zip(stock)) assert((a - b).abs <= 1e-9 * b.abs)
  }

  test("stock's own calls to RowMatrix stay stock's, in strict mode too") {
    nativeFits(0)(Correlation.corr(rows, "features", "spearman"))
    val withNaN = vectors(points :+ Vectors.dense(1, 2, Double.NaN))
    intercept[Exception](Correlation.corr(withNaN, "features"))
    without("strict")(nativeFits(0)(Correlation.corr(withNaN, "features")))
    without("pca.enabled")(
      nativeFits(0)(new firesteel.ml.feature.PCA().setK(1).setInputCol("features").fit(rows))
    )
    nativeFits(1)(pca.fit(rows))
  }

  test("a RowMatrix that states another width than its rows have is left to stock") {
    val misstated = new RowMatrix(rdd(Seq(RddVectors.dense(1, 2))), 1, 64)
    intercept[UnsupportedOperationException](misstated.computeGramianMatrix())
    assert(without("strict")(nativeFits(0)(misstated.computeGramianMatrix())).numCols == 64)
  }

  test("outside strict mode, stock keeps a narrow Gramian and a small model of the RDD API") {
    val wide = rdd(blobs(70, count = 5, columns = 64).map(RddVectors.fromML))
    def cost(rows: RDD[RddVector]) = new RddKMeansModel(rows.take(40)).computeCost(rows)
    for ((rows, expected) <- Seq(rddRows -> 0, wide -> 1)) without("strict") {
      nativeFits(expected)(new RowMatrix(rows).computeGramianMatrix())
      withSetting("predict.enabled", "true")(nativeFits(expected)(cost(rows)))
    }
  }

  test("the switch belongs to one session") {
    val other = spark.newSession()
    other.conf.set("spark.firesteel.enabled", "false")
    val kmeans = new KMeans().setInitMode("random").setMaxIter(1).setSolver("row")
    nativeFits(0)(kmeans.fit(other.createDataFrame(rows.rdd, rows.schema)))
    nativeFits(1)(kmeans.fit(rows))
  }

  test("what Firesteel refuses goes to stock, unless strict") {
    val huge = rdd(Seq(1e200, 2e200, 3e200).map(RddVectors.dense(_)))
    def train() = RddKMeans.train(huge, 1, 1, "random", 1L)
    nativeFits(0)(intercept[Exception](train()))
    assert(without("strict")(nativeFits(0)(train())).k == 1)
  }

  test("a failure of the input's own is not tried again") {
    val failing = rdd(Seq(RddVectors.dense(1))).map(AgentSuite.countAndFail)
    without("strict")(intercept[SparkException](RddKMeans.train(failing, 1, 1)))
    assert(AgentSuite.failures.get == 1)
  }

  test("a failure that nobody foresaw goes to stock, unless strict") {
    val two = rdd(Seq(RddVectors.dense(1), RddVectors.dense(3)))
    val context = spark.sparkContext
    def train() = RddKMeans.train(two, 1, 1, "random", 1L)
    // Firesteel reads this setting of Spark's for the driver exchange, and stock's k-means never.
    CoreBridge.conf(context).set("spark.driver.cores", "many")
    try
      withSetting("exchange", "driver") {
        intercept[IllegalArgumentException](train())
        assert(without("strict")(nativeFits(0)(train())).clusterCenters.head(0) == 2)
      }
    finally CoreBridge.conf(context).remove("spark.driver.cores")
  }

  test("the switch works beside a bad value") {
    withSetting("memory", "lots") {
      intercept[IllegalArgumentException](RddKMeans.train(rddRows, 1, 1))
      without("enabled")(nativeFits(0)(RddKMeans.train(rddRows, 1, 1)))
    }
  }

  test("a distance that stock does not know gets stock's error") {
    val error = intercept[IllegalArgumentException] {
      new RddKMeans().setDistanceMeasure("Cosine").run(rddRows)
    }
    assert(error.getMessage.contains("distanceMeasure must be one of"))
  }

  test("an input that is marked for a checkpoint gets it") {
    val marked = rddRows.map(identity).localCheckpoint()
    nativeFits(1)(RddKMeans.train(marked, 1, 1))
    assert(marked.isCheckpointed)
  }

  test("an array whose type allows nulls works in stock's own classes, and a null is named") {
    val arrays = features(ArrayType(DoubleType), points.map(_.toArray))
    def labels(rows: DataFrame) = rows.select("prediction").collect().toList
    for (estimator <- Seq[PipelineStage](new KMeans, new BisectingKMeans, new GaussianMixture)) {
      val pipeline =
        new Pipeline().setStages(Array(estimator.set(estimator.getParam("maxIter"), 2)))
      val model = nativeFits(1)(pipeline.fit(arrays))
      assert(model.stages.head.getClass.getName == s"${estimator.getClass.getName}Model")
      val stock = without("enabled")(nativeFits(0)(pipeline.fit(vectors(points))))
      val (ours, theirs) = (model.transform(arrays), stock.transform(vectors(points)))
      assert(labels(ours) == labels(theirs))
      val evaluator = new ClusteringEvaluator()
      assert(nativeFits(2)(evaluator.evaluate(ours) == evaluator.evaluate(theirs)))
    }
    val holed = features(ArrayType(DoubleType), Seq(Seq[Any](1.0, null)))
    val error = withSetting("strict", "false")(intercept[Exception](new KMeans().fit(holed)))
    assert(error.getMessage.contains("null at index 1 (column features, partition 0, row 0)"))
    intercept[IllegalArgumentException](new KMeans().fit(features(ArrayType(IntegerType), Nil)))
  }

  test("a subclass is left alone") {
    val subclass = new KMeans() {}
    nativeFits(0)(subclass.setInitMode("random").setMaxIter(1).setSolver("row").fit(rows))
  }
}

private object AgentSuite {
  val failures = new AtomicInteger

  val countAndFail: RddVector => RddVector = _ =>
    sys.error(s"failure ${failures.incrementAndGet()}")
}
