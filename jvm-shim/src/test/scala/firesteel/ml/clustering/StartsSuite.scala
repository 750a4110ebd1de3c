package firesteel.ml.clustering

import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.linalg.Vectors

import firesteel.ml.{Fitted, SparkSuite}

/** Tests initial centres that the user gives, and restarts. */
class StartsSuite extends SparkSuite {
  private lazy val rows = vectors(blobs(90, 9))

  private def bits(model: KMeansModel) = (model.clusterCenters.toSeq, model.summary.trainingCost)

  test("a fit from an earlier model goes on where that stopped") {
    val line = vectors(onALine((0 until 60).map(x => x * x / 7.0): _*))
    val estimator = new KMeans().setK(3).setTol(0).setInitialCenters(onALine(0, 1, 2).toArray)
    val (early, whole) = (estimator.setMaxIter(2).fit(line), estimator.setMaxIter(5).fit(line))
    assert(whole.summary.numIter == 5 && bits(early) != bits(whole))
    assert(bits(estimator.setMaxIter(3).setInitialCenters(early).fit(line)) == bits(whole))
  }

  test("wrong centres are refused by name, natively or not") {
    def refusal(centers: Seq[Double]*)(change: KMeans => KMeans) = {
      val estimator = change(new KMeans().setInitialCenters(centers.map(_.toArray).toArray))
      intercept[IllegalArgumentException](estimator.fit(rows)).getMessage
    }
    val (good, short) = (Seq(1.0, 2, 3), Seq(1.0, 2))
    for (enabled <- Seq("true", "false")) withSetting("enabled", enabled) {
      assert(refusal(good)(identity).contains("k = 2 initial centers, but there are 1"))
      assert(refusal(good, short)(identity).contains("center 1 has length 2"))
      assert(refusal(good, Seq(1, Double.NaN, 3))(identity).contains("center 1 holds NaN"))
      assert(refusal(good, good)(_.setNumRestarts(2)).contains("numRestarts is 2"))
      assert(refusal(good, Seq(0, 0, 0))(_.setDistanceMeasure("cosine")).contains("center 1 is"))
      assert(refusal(short, short)(identity).contains("length 2, but the rows have length 3"))
    }
    assertThrows[IllegalArgumentException](new KMeans().setNumRestarts(0))
  }

  test("restarts keep the run of lowest cost, start with the seed itself, and read rows once") {
    val estimator = new KMeans().setK(9).setInitMode("random")
    val single = (5 until 9).map(seed => estimator.setSeed(seed.toLong).fit(rows))
    val costs = single.map(_.summary.trainingCost)
    assert(costs.min < costs.head && costs.min < costs.last)

    val (counted, reads) = counting(rows)
    val best = estimator.setSeed(5).setNumRestarts(4).fit(counted)
    assert(bits(best) == bits(single.minBy(_.summary.trainingCost)))
    assert(FitReport.of(best).runCosts.toSeq == costs)
    assert(reads.value == 90)
  }

  test(
    "a hierarchical start is another than MLlib's, about as good, and the same by any exchange"
  ) {
    val (many, estimator) = (vectors(blobs(3000, 9)), new KMeans().setK(100).setMaxIter(3))
    val mllibs = estimator.fit(many)
    val model = estimator.setSeeding("hierarchical").fit(many)
    assert(model.clusterCenters.distinct.length == 100 && bits(model) != bits(mllibs))
    assert(model.summary.trainingCost < 1.1 * mllibs.summary.trainingCost)
    assert(bits(withSetting("exchange", "driver")(estimator.fit(many))) == bits(model))
    assertThrows[IllegalArgumentException](estimator.setSeeding("quick"))
  }

  test("MLlib honours both params where it has to train") {
    val points = weighted(blobs(40, 4).map(row => (row, row(0).abs)))
    val start = Array(Vectors.dense(1, 0, 0), Vectors.sparse(3, Array(1), Array(2.0)))
    val estimators = Seq(
      new KMeans().setInitialCenters(start).setWeightCol("weight").setDistanceMeasure("cosine"),
      new KMeans().setK(4).setInitMode("random").setSeed(2).setNumRestarts(3)
    )
    for (estimator <- estimators.map(_.setMaxIter(2).setSolver("row"))) {
      val stock = withSetting("enabled", "false")(estimator.fit(points))
      assert(FitReport.of(stock).exchange == "mllib" && stock.parent == estimator)
      assert(Fitted(estimator.fit(points)).differenceFrom(Fitted(stock)).isEmpty)
    }
  }

  test("our own params survive saving, to the bit") {
    val centers = Array(Array(0.1, -1e-300), Array(1.0 / 3, 5e300))
    withDirectory { directory =>
      val estimator = new KMeans().setInitialCenters(centers).setSeeding("hierarchical")
      estimator.setNumRestarts(3).save(s"$directory/saved")
      val loaded = KMeans.load(s"$directory/saved")
      assert(loaded.getInitialCenters.map(_.toSeq).toSeq == centers.map(_.toSeq).toSeq)
      assert(loaded.getNumRestarts == 3 && loaded.getSeeding == "hierarchical")
    }
  }
}
