package firesteel.ml.clustering

import org.apache.spark.ml.evaluation.ClusteringEvaluator
import org.apache.spark.ml.linalg.Vectors

import firesteel.ml.SparkSuite

class SearchSuite extends SparkSuite {
  private lazy val rows = vectors(blobs(120, 4))

  test("each model is the one that fit returns, and the rows are read once") {
    val estimator = new KMeans().setNumRestarts(2).setPredictionCol("y")
    val (counted, reads) = counting(rows)
    val search = estimator.searchK(counted, Array(6, 2, 4))
    assert(reads.value == 120)
    assert(search.ks.toSeq == Seq(6, 2, 4) && search.bestModel.getK == 4 && estimator.getK == 2)
    for ((model, cost) <- search.models.zip(search.costs)) {
      val alone = estimator.fit(rows, estimator.k -> model.getK)
      assert(model.clusterCenters.toSeq == alone.clusterCenters.toSeq)
      assert(cost == alone.summary.trainingCost && model.getPredictionCol == "y")
      val Seq(ours, its) = Seq(model, alone).map(FitReport.of)
      assert(ours.movedRows.toSeq == its.movedRows.toSeq && ours.runCosts.length == 2)
    }
    val loaded = search.models.map(FitReport.of(_).phases.contains("loading"))
    assert(loaded.toSeq == Seq(true, false, false))
    assert(search.toString.contains("The highest silhouette is at k = 4"))
    assert(search.toString.contains("from squared distances, and reads higher than scikit-learn's"))
  }

  for (measure <- Seq("euclidean", "cosine"); isSparse <- Seq(false, true)) {
    test(s"the silhouette is ClusteringEvaluator's: $measure, sparse $isSparse") {
      val random = new java.util.Random(1)
      val points = Seq.tabulate(150) { row =>
        val values = Array.fill(3)(random.nextGaussian() + row % 3)
        val columns = Array(0, 1 + random.nextInt(4), 5 + random.nextInt(80))
        val vector = if (isSparse) Vectors.sparse(90, columns, values) else Vectors.dense(values)
        // The last row is a cluster of its own.
        (if (row == 149) Vectors.dense(Array.fill(vector.size)(-40.0)) else vector, row % 4 * 0.7)
      }
      val estimator = new KMeans().setDistanceMeasure(measure).setMaxIter(2)
      val evaluator = new ClusteringEvaluator()
      if (measure == "cosine") evaluator.setDistanceMeasure(measure)
      if (isSparse == (measure == "cosine")) {
        estimator.setWeightCol("weight")
        evaluator.setWeightCol("weight")
      }
      val search = estimator.searchK(weighted(points), Array(5))
      val expected = evaluator.evaluate(search.bestModel.summary.predictions)
      assert((search.silhouettes(0) - expected).abs < 1e-12)
    }
  }

  test("MLlib searches where it has to train") {
    val points = weighted(blobs(40, 4).map(row => (row, row(0).abs)))
    val estimator =
      new KMeans().setInitMode("random").setMaxIter(1).setSolver("row").setWeightCol("weight")
    for (measure <- Seq("euclidean", "cosine")) {
      def scores() = {
        val search = estimator.setDistanceMeasure(measure).searchK(points, Array(3))
        search.silhouettes ++ search.daviesBouldinScores ++ search.calinskiHarabaszScores
      }
      for ((stock, ours) <- withSetting("enabled", "false")(scores()).zip(scores())) {
        assert((stock / ours - 1).abs < 1e-9)
      }
    }
  }

  // These rows form three segments of 100. The models isolate first the outliers, and then each of
  // them.
  private val segments = onALine(Seq.tabulate(300)(row => row % 3 * 100 + row / 300.0): _*)
  private val outliers = onALine(1e6, 1e6 + 30)

  test("a k that only isolates outliers wins with a warning, or is passed over") {
    val (table, estimator) = (vectors(segments ++ outliers), new KMeans().setNumRestarts(3))
    val search = estimator.searchK(table, Array(2, 3, 4, 5))
    assert(search.smallestSizes.toSeq == Seq(2, 2, 2, 1))
    assert(search.outlierSplits.toSeq == Seq(true, false, false, true))
    assert(
      search.bestModel.getK == 2 && search.toString.contains(s"Warning: ${search.warnings(0)}")
    )
    assert(search.warnings(0).startsWith("k = 2 only isolates a few outliers: 2 of the 302 rows"))
    assert(search.warnings(0).endsWith("k = 4 scores highest."))

    val skipping = estimator.searchK(table, Array(2, 3, 4, 5), skipOutlierSplits = true)
    assert(skipping.bestModel.getK == 4 && skipping.warnings.isEmpty)
    assert(skipping.toHtml.contains("Passing over those marked *"))
    val only = estimator.searchK(table, Array(2), skipOutlierSplits = true)
    assert(only.bestModel.getK == 2 && only.warnings(0).contains("No k of this search does more"))
  }

  test("a few rows that stand for many are no outliers") {
    val table = weighted(segments.map((_, 1.0)) ++ outliers.map((_, 50.0)))
    val search = new KMeans().setWeightCol("weight").searchK(table, Array(2))
    assert(search.smallestSizes(0) == 2 && !search.outlierSplits(0) && search.warnings.isEmpty)
  }

  test("rows that are all equal have no silhouette") {
    val search = new KMeans().searchK(vectors(onALine(3, 3, 3)), Array(2, 3))
    assert(search.silhouettes.forall(_.isNaN) && search.bestModel.getK == 2)
    assert((search.daviesBouldinScores ++ search.calinskiHarabaszScores).forall(_.isNaN))
    assert(search.smallestSizes.toSeq == Seq(3, 3) && search.warnings.isEmpty)
    assert(search.toHtml.contains("No model has two clusters"))
  }

  test("a search that cannot work is refused before any row is read") {
    val (counted, reads) = counting(rows)
    def refusal(estimator: KMeans, ks: Int*) =
      intercept[IllegalArgumentException](estimator.searchK(counted, ks.toArray)).getMessage
    assert(refusal(new KMeans()).contains("at least one value of k"))
    assert(refusal(new KMeans(), 3, 1).contains("parameter k given invalid value 1"))
    assert(refusal(new KMeans(), 3, 65537).contains("limited to k = 65536"))
    assert(refusal(new KMeans().setInitialCenters(blobs(2, 2).toArray), 2).contains("only one k"))
    assert(reads.value == 0)
  }
}
