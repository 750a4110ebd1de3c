package firesteel.runtime

import java.util.concurrent.LinkedBlockingQueue

import org.apache.spark.EventLog
import org.apache.spark.firesteelbridge.MonitoringBridge
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.feature.Normalizer
import org.apache.spark.ml.functions.vector_to_array
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.scheduler._
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd
import org.apache.spark.sql.functions.{col, input_file_name, when}

import firesteel.StepEvent
import firesteel.ml.clustering.KMeans
import firesteel.ml.evaluation.ClusteringEvaluator
import firesteel.ml.functions.nearest_centers
import firesteel.sql.QuerySuite

/** Tests what an administrator sees of each step. */
class MonitoringSuite extends QuerySuite {
  private lazy val rows = vectors(blobs(40, count = 4))
  private def kmeans = new KMeans().setK(4).setInitMode("random").setMaxIter(1).setSolver("row")

  private def eventsOf(body: => Any): List[SparkListenerEvent] = {
    val events = new LinkedBlockingQueue[SparkListenerEvent]
    val listener = new SparkListener {
      override def onJobStart(event: SparkListenerJobStart): Unit = events.put(event)
      override def onJobEnd(event: SparkListenerJobEnd): Unit = events.put(event)
      override def onOtherEvent(event: SparkListenerEvent): Unit = events.put(event)
    }
    EventLog.awaitListeners(spark.sparkContext)
    spark.sparkContext.addSparkListener(listener)
    try {
      body
      EventLog.awaitListeners(spark.sparkContext)
    } finally spark.sparkContext.removeSparkListener(listener)
    Iterator.continually(events.poll()).takeWhile(_ != null).toList
  }

  private def stepsOf(body: => Any) = eventsOf(body).collect { case event: StepEvent => event }
  private def outcomes(body: => Any) = stepsOf(body).map(it => (it.step, it.outcome, it.reason))

  private def metrics = {
    assert(!spark.sparkContext.isStopped)
    MonitoringBridge.metrics("firesteel").get
  }

  test("a native step reaches the event log and the metrics, with its time") {
    val before = (metrics.counter("kmeans.native").getCount, metrics.timer("kmeans.time").getCount)
    val steps = stepsOf(kmeans.fit(rows))
    assert(steps.map(_.copy(durationMs = 0)) == List(StepEvent("kmeans", "native", 0, "", "")))
    assert(steps.head.durationMs > 0)
    assert(metrics.counter("kmeans.native").getCount == before._1 + 1)
    assert(metrics.timer("kmeans.time").getCount == before._2 + 1)
    val json = EventLog.toJson(steps.head)
    assert(
      json.startsWith("""{"Event":"firesteel.StepEvent","step":"kmeans","outcome":"native",""")
    )
    assert(EventLog.fromJson(json) == steps.head)
  }

  test("a step that is switched off, or that fails, is on record too") {
    val before = metrics.counter("kmeans.fallback.Disabled").getCount
    val off = outcomes(withSetting("kmeans.enabled", "false")(kmeans.fit(rows)))
    assert(off.head == (("kmeans", "fallback", "Disabled")))
    assert(metrics.counter("kmeans.fallback.Disabled").getCount == before + 1)
    val failed = outcomes(intercept[Exception](kmeans.fit(vectors(Nil))))
    assert(failed.map(_._2) == List("failed"))
  }

  test("transform says whether it is ours, and why not") {
    val model: KMeansModel = kmeans.setK(40).fit(vectors(blobs(80, count = 40, columns = 5)))
    val input = numbered(points(20, 5))
    assert(outcomes(fast(model.transform(input).collect())) == List(("predict", "native", "")))
    val Seq(cluster, features) = Seq("prediction", "features").map(col)
    def predicted = model.transform(input)
    for (
      (query, cause) <- Seq(
        model.transform(input.sort("id")).limit(3) -> "between a Sort and a Limit",
        predicted.select(cluster, input_file_name()) -> "the query has input_file_name",
        input.sort(nearest_centers(model, features)(0)("distance")) -> "in the operator Sort",
        input.select(when(col("id") > 3, nearest_centers(model, vector_to_array(features)))) ->
          "of casewhen in the operator Project"
      )
    ) {
      val steps = stepsOf(fast(query.collect()))
      assert(steps.map(it => (it.outcome, it.reason)) == List(("fallback", "Unsupported")))
      assert(steps.head.message.contains(cause))
    }

    val unit = new Normalizer().setInputCol("features").setOutputCol("unit")
    def both = unit.transform(model.transform(input)).collect()
    val once = List(("predict", "fallback", "Disabled"), ("features", "native", ""))
    assert(outcomes(fast(withSetting("predict.enabled", "false")(both))) == once)
    def nearest = input.select(nearest_centers(model, input("features"), 2)).collect()
    assert(outcomes(fast(nearest)) == List(("predict", "native", "")))
  }

  test("a fall-back fails no job and no query, in the load or in the rounds") {
    val withNaN = vectors(Seq(Vectors.dense(Double.NaN, 1, 1)) +: Seq.fill(12)(blobs(9, 3)): _*)
    val wide = vectors(blobs(12, 4, columns = 40000))
    val events = eventsOf {
      withSetting("strict", "false") {
        new ClusteringEvaluator().evaluate(withNaN.selectExpr("*", "hash(features) % 2 prediction"))
        withSetting("memory", "1m")(kmeans.fit(wide))
      }
    }
    val reasons = events.collect { case it: StepEvent if it.step != "predict" => it.reason }
    assert(reasons.length == 2 && reasons.head == "InputRefused" && reasons.last.nonEmpty)
    assert(events.collect { case end: SparkListenerJobEnd =>
      end.jobResult
    }.toSet == Set(JobSucceeded))
    val errors = events.collect { case end: SparkListenerSQLExecutionEnd => end.errorMessage }
    assert(errors.nonEmpty && errors.flatten.forall(_.isEmpty))
  }

  test("jobs are named after the step and the caller") {
    val events = eventsOf(withClue("")(kmeans.fit(rows)))
    val names = events.collect { case job: SparkListenerJobStart => job.stageInfos.map(_.name) }
    // This suite's own frames count as Firesteel's, so the caller is ScalaTest.
    assert(
      names.flatten.toSet.map((_: String).takeWhile(_ != ':')) == Set(
        "KMeans.fit at Assertions.scala"
      )
    )
  }
}
