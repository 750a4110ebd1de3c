package firesteel.ml.clustering

import org.apache.spark.SparkThrowable
import org.scalatest.DoNotDiscover

import firesteel.ml.SparkSuite
import firesteel.ml.feature.ProductQuantizer

/** These tests need executor processes, so run them on a `local-cluster` master. */
@DoNotDiscover
class ExecutorsSuite extends SparkSuite {

  /** Returns the host and port of each executor, and of the driver. */
  private def executors =
    spark.sparkContext.statusTracker.getExecutorInfos.map(info => (info.host, info.port)).toSet

  private def fiveRows = vectors(onALine(0, 1), onALine(7), onALine(20, 22))

  for (exchange <- Seq("ucx", "driver")) test(s"5 rows on several executors, by $exchange") {
    withSetting("exchange", exchange) {
      val model = fitLikeStock(new KMeans().setK(3).setInitSteps(3), fiveRows)
      assert(model.summary.clusterSizes.sum == 5)

      val report = FitReport.of(model)
      assert(report.exchange == exchange && report.numExecutors == executors.size - 1)
    }
  }

  test("a product quantizer has the same bits by every exchange, and on every CPU") {
    val rows = vectors(blobs(900, 7, columns = 10).grouped(200).toList: _*)
    val quantizer = new ProductQuantizer().setNumSubspaces(5).setMaxRowsPerCenter(2)
    quantizer.setCoarseModel(new KMeans().setK(3).fit(rows))
    def codebooks(exchange: String) = withSetting("exchange", exchange) {
      quantizer.fit(rows).codebooks.toSeq
    }
    val expected = withSetting("instructionSet", "portable")(codebooks("driver"))
    assert(codebooks("ucx") == expected && codebooks("tls") == expected)
  }

  test("bad input leaves the executors alive, and the next fit works") {
    spark.range(1).count()
    val before = executors
    for (bad <- Seq(Seq(null), onALine(Double.NaN), blobs(1, 1))) {
      assertThrows[SparkThrowable](
        new KMeans().fit(vectors(onALine(1), onALine(2) ++ bad, onALine(3)))
      )
    }
    assertThrows[IllegalArgumentException](new KMeans().fit(vectors(Seq(), Seq(), Seq())))
    assert(new KMeans().fit(fiveRows).summary.clusterSizes.sum == 5)
    assert(before.size > 2 && executors == before)
  }
}
