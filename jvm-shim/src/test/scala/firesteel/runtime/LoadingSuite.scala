package firesteel.runtime

import java.util.concurrent.{LinkedBlockingQueue, TimeUnit}

import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.sql.{DataFrame, Observation}
import org.apache.spark.sql.execution.QueryExecution
import org.apache.spark.sql.functions.{count, lit}
import org.apache.spark.sql.util.QueryExecutionListener

import firesteel.ml.SparkSuite
import firesteel.ml.clustering.kmeans.{KMeansLibrary, KMeansOutcome, KMeansSpec}
import firesteel.runtime.conf.Settings
import firesteel.runtime.load.{RowRules, RowSource}
import firesteel.runtime.rpc.Algorithm

/** Tests rows at the edges of a batch. With one centre, the model is the weighted mean of all rows. */
class LoadingSuite extends SparkSuite {
  private def settings = Settings.from(spark.conf.getAll)

  private def mean(rows: DataFrame, weightCol: Option[String] = None): KMeansOutcome = {
    val spec = KMeansSpec(1, 1, 0, "random", 1, "euclidean", 1, None)
    Probes.outcome(rows, weightCol, spec)
  }

  private def numbers(count: Long) = spark.range(0, count, 1, 1)

  test("each row and weight arrives once, around the most rows of a batch") {
    for (count <- Seq(-1, 0, 1).map(_ + (1L << 18)); kind <- Seq("float", "double")) {
      val rows = numbers(count).selectExpr(s"array($kind(id)) as features", "id as weight")
      val outcome = mean(rows, Some("weight"))
      assert(outcome.stats.clusterSizes.toList == List(count))
      assert(math.abs(outcome.centers(0)(0) - (2 * count - 1) / 3.0) < 1e-9)
    }
  }

  test("rows that are wider than a batch, dense and sparse, between narrow ones") {
    val width = (1 << 19) + 3
    val ramp = Array.tabulate(width)(_.toDouble)
    val narrow: Vector = Vectors.sparse(width, Array(width - 1), Array(2.0))
    val full: Vector = Vectors.sparse(width, Array.range(0, width), ramp)
    val center = mean(vectors(Seq(narrow, Vectors.dense(ramp), full, narrow))).centers(0).toArray
    assert(center.init.sameElements(ramp.init.map(_ / 2)))
    assert(center.last == ramp.last / 2 + 1)
  }

  test("a null is found in any word of an array's header") {
    for (index <- Seq(0, 63, 64, 129)) {
      val value = s"if(id = 2 and i = $index, null, 1d)"
      val rows = numbers(5).selectExpr(s"transform(sequence(0, 129), i -> $value) as features")
      val message = intercept[Exception](mean(rows)).getMessage
      assert(message.contains(s"null at index $index (column features, partition 0, row 2)"))
    }
  }

  test("the first bad row is named, whichever side finds it, in whichever batch") {
    val value = "case id when 300000 then array(double('nan')) when 300001 then null " +
      "else array(1d) end"
    val rows = numbers(300005).selectExpr(s"$value as features")
    assert(intercept[Exception](mean(rows)).getMessage.contains("row 300000)"))
  }

  test("an observation of the input completes, and query listeners see the load") {
    val (observation, names) = (Observation(), new LinkedBlockingQueue[String])
    val listener = new QueryExecutionListener {
      override def onSuccess(name: String, query: QueryExecution, nanos: Long) = names.put(name)
      override def onFailure(name: String, query: QueryExecution, error: Exception) = ()
    }
    val rows = spark.range(0, 100, 1, 3).selectExpr("array(double(id)) as features")
    spark.listenerManager.register(listener)
    try {
      val observed = rows.observe(observation, count(lit(1)).as("rows"))
      // A load that fails must not complete the observation with the rows that it has seen.
      intercept[Exception](
        mean(observed.selectExpr("if(features[0] = 70, null, features) features"))
      )
      mean(observed)
      val heard = Iterator.continually(names.poll(30, TimeUnit.SECONDS)).takeWhile(_ != null)
      assert(heard.contains("firesteel.load"))
      mean(rows)
      assert(names.poll(30, TimeUnit.SECONDS) == "firesteel.load")
      assert(observation.get == Map("rows" -> 100L))
    } finally spark.listenerManager.unregister(listener)
  }

  test("one load serves several plans") {
    val rows = numbers(100).selectExpr("array(double(id)) as features")
    val source = RowSource.of(rows, "features", None, RowRules(false, 1, ""))
    val library = KMeansLibrary.get
    val algorithm = new LoadingSuite.KMeans
    val sizes = DistributedRows.using(spark.sparkContext, settings, "test")(source) { loaded =>
      for (centers <- List(Array(0.0, 99.0), Array(0.0, 21.0, 99.0))) yield {
        val start = centers.map(Array(_))
        val plan =
          library.trainKMeans(
            start.length,
            0,
            0,
            false,
            1,
            false,
            0,
            true,
            1,
            start,
            false,
            loaded.partitionStats
          )
        loaded.run(algorithm, plan)(library.sizes(_).toList)
      }
    }
    assert(sizes == List(List(50, 50), List(11, 50, 39)))
  }
}

private object LoadingSuite {
  class KMeans extends Algorithm {
    override def loadPlan(bytes: Long): Long = KMeansLibrary.get.loadPlan(bytes)
  }
}
