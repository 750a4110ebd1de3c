package firesteel.ml.clustering

import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.sql.types.{ArrayType, FloatType}

import firesteel.ml.SparkSuite

/** Tests inputs on which other k-means libraries have gone wrong. */
class SmallCasesSuite extends SparkSuite {
  private val modes = Seq("k-means||", "random")

  test("fewer distinct rows than k give fewer centres") {
    val points = onALine(Seq.fill(100)(Seq(1.0, 5.0, 9.0)).flatten: _*)
    for (rows <- Seq(points, points.map(_.toSparse)); k <- Seq(5, 400)) {
      val model = fitLikeStock(new KMeans().setK(k), vectors(rows))
      assert(model.clusterCenters.map(_(0)).sorted.toSeq == Seq(1.0, 5.0, 9.0))
      assert(model.summary.trainingCost == 0)
      assert(model.summary.clusterSizes.toSeq == Seq(100L, 100L, 100L).padTo(k, 0L))
    }
  }

  test("identical rows give one centre at once") {
    for (mode <- modes; row <- Seq(Vectors.dense(3, -2), Vectors.zeros(2).toSparse)) {
      val estimator = new KMeans().setK(4).setTol(0).setInitMode(mode)
      val model = fitLikeStock(estimator, vectors(Seq.fill(1000)(row)))
      assert(model.clusterCenters.toSeq == Seq(row) && model.summary.numIter == 1)
    }
  }

  test("one row") {
    for (mode <- modes) {
      val model = fitLikeStock(new KMeans().setInitMode(mode), vectors(onALine(7)))
      assert(model.clusterCenters.toSeq == onALine(7))
    }
  }

  test("a large offset does not drown the distances") {
    val values = Seq(0.0, 1.0, 10.0, 11.0)
    val inputs = Seq(
      vectors(onALine(values.map(_ + 1e12): _*)),
      vectors(onALine(values.map(_ - 1e12): _*).map(_.toSparse)),
      features(ArrayType(FloatType, containsNull = false), values.map(v => Array(v.toFloat + 1e6f)))
    )
    for (rows <- inputs) assert(fitLikeStock(new KMeans(), rows).summary.trainingCost == 1)
  }

  test("a centre without rows stays where it is") {
    val estimator = new KMeans().setK(3).setInitialCenters(onALine(0, 12, 500).toArray)
    val model = estimator.fit(vectors(onALine(0, 2, 10, 12)))
    assert(model.clusterCenters.toSeq == onALine(1, 11, 500))
    assert(model.summary.clusterSizes.toSeq == Seq(2L, 2L, 0L))
  }

  test("a centre whose rows weigh nothing stays where it is") {
    for (weights <- Seq(Seq(1.0, 1.0, 0.0, 0.0), Seq.fill(4)(0.0))) {
      val rows = weighted(onALine(0, 2, 100, 102).zip(weights))
      val start = new KMeans().setMaxIter(0).fit(rows).clusterCenters.maxBy(_(0))
      val model = fitLikeStock(new KMeans().setWeightCol("weight"), rows)
      assert(model.clusterCenters.maxBy(_(0)) == start)
    }
  }

  test("a row midway between two centres goes to the first") {
    for (start <- Seq(Seq(0.0, 4.0), Seq(4.0, 0.0))) {
      val estimator = new KMeans().setMaxIter(0).setInitialCenters(start.map(Array(_)).toArray)
      assert(estimator.fit(vectors(onALine(0, 2, 4))).summary.clusterSizes.toSeq == Seq(2L, 1L))
    }
  }

  test("197 of 200 partitions are empty") {
    val filled = Seq(0, 77, 198).zip(blobs(60, 4).grouped(20).toSeq).toMap
    val rows = vectors(Seq.tabulate(200)(filled.getOrElse(_, Seq())): _*)
    val estimator = new KMeans().setK(4).setInitSteps(1).setMaxIter(1)
    assert(fitLikeStock(estimator, rows).summary.clusterSizes.sum == 60)
  }

  test("magnitudes from 1e-30 to 1e30, in different columns") {
    val units = Array(1e-30, 1.0, 1e30)
    // The last column gives cosine a second large one, and so directions to tell apart.
    val rows =
      blobs(80, 4).map(row => Vectors.dense(Array.tabulate(3)(i => row(i) * units(i)) :+ 1e32))
    for (measure <- Seq("euclidean", "cosine")) {
      fitLikeStock(new KMeans().setK(4).setDistanceMeasure(measure), vectors(rows))
    }
  }

  test("magnitudes from 1e-30 to 1e30 in one column, and the small centres stay accurate") {
    val rows =
      vectors(onALine((-30 to 30 by 10).flatMap(e => Seq(1, 1.5).map(_ * math.pow(10, e))): _*))
    val estimator = new KMeans().setK(14).setInitMode("random").setTol(0)
    assert(fitLikeStock(estimator, rows).summary.clusterSizes.toSeq == Seq.fill(14)(1L))
    for (mode <- modes) fitLikeStock(new KMeans().setK(7).setInitSteps(5).setInitMode(mode), rows)
  }

  test("values that overflow or vanish as floats") {
    for (unit <- Seq(1e-100, 1e100)) {
      val rows = vectors(blobs(80, 4).map(row => Vectors.dense(row.toArray.map(_ * unit))))
      fitLikeStock(new KMeans().setK(4).setTol(unit / 1e4), rows)
    }
  }
}
