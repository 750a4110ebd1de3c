package firesteel.ml.clustering

import org.apache.spark.sql.types.{ArrayType, FloatType}

import firesteel.ml.SparkSuite

/** Briefly runs everything that links against Spark, for each version of Spark and Java. */
class SmokeSuite extends SparkSuite {
  test("Java configures, copies, saves, loads and fits") {
    val rows = features(ArrayType(FloatType), blobs(30, 3).map(_.toArray.map(_.toFloat)))
    val model = withDirectory(directory => JavaCaller.saveLoadAndFit(rows, s"$directory/saved"))
    assert(model.parent.isInstanceOf[KMeans])
    assert(model.summary.clusterSizes.toSeq == Seq(10L, 10L, 10L))
    assert(model.summary.cluster.distinct().count() == 3)
  }

  test("Java searches, listens, starts from a model and reads its report") {
    val phases = new java.util.ArrayList[String]
    val report = JavaCaller.explore(vectors(blobs(30, 3)), phases)
    assert(report.clusterSizes.toSeq == Seq(10L, 10L, 10L) && report.numIter == 1)
    assert(phases.contains("scoring"))
  }

  test("mixed, weighted rows in several partitions give stock's model") {
    val points = blobs(200, 6).map(row => if (row(0) > 0) row.toSparse else row)
    val rows = weighted(points.map(row => (row, row(1).abs))).repartition(3)
    for (measure <- Seq("euclidean", "cosine")) {
      fitLikeStock(new KMeans().setK(6).setWeightCol("weight").setDistanceMeasure(measure), rows)
    }
  }

  test("a bad row gets its message") {
    val failure = intercept[Exception](new KMeans().fit(vectors(onALine(1, Double.NaN))))
    assert(failure.getMessage.contains("Vector values MUST NOT be NaN or Infinity"))
  }
}
