package firesteel.runtime.driver

import java.util.concurrent.{CountDownLatch, TimeUnit}

import scala.concurrent.Await
import scala.concurrent.duration._

import org.apache.spark.{Partition, SparkException, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.scheduler.{SparkListener, SparkListenerJobEnd}
import org.apache.spark.sql.Row

import firesteel.ml.SparkSuite
import firesteel.ml.clustering.KMeans
import firesteel.runtime.conf.Settings

/** Tests cancellations that arrive while none of the fit's own jobs is running. */
class CancellationSuite extends SparkSuite {
  private lazy val rows = vectors(onALine(0, 1, 2, 6), onALine(7, 20))
  private def estimator = new KMeans().setInitialCenters(onALine(0, 1).toArray)
  private def context = spark.sparkContext

  /** Runs `fit`, which gets a function that cancels it and returns once Spark has acted on that. */
  private def assertCancelled(by: String)(fit: (() => Unit) => Any): Unit = {
    val failed = new CountDownLatch(1)
    val listener = new SparkListener {
      override def onJobEnd(job: SparkListenerJobEnd): Unit =
        if (job.jobResult.toString.contains("mine")) failed.countDown()
    }
    def cancel(): Unit = {
      if (by == "group") context.cancelJobGroup("mine") else context.cancelJobsWithTag("mine")
      assert(failed.await(10, TimeUnit.SECONDS))
    }
    context.addSparkListener(listener)
    if (by == "group") context.setJobGroup("mine", "") else context.addJobTag("mine")
    // Strict mode is off, so that a cancellation which fell back to stock would give a model.
    try {
      val error = intercept[SparkException](withSetting("strict", "false")(fit(() => cancel())))
      assert(error.getMessage.contains(s"cancelled job $by"))
    } finally {
      context.clearJobGroup()
      context.clearJobTags()
      context.removeSparkListener(listener)
    }
  }

  for (by <- Seq("group", "tag")) {
    test(s"while the input is planned, by $by") {
      assertCancelled(by) { cancel =>
        val slow = new CancellationSuite.WhilePlanned(rows.rdd, cancel)
        estimator.fit(spark.createDataFrame(slow, rows.schema))
      }
    }

    test(s"between two rounds of the driver exchange, by $by") {
      assertCancelled(by) { cancel =>
        val listened = estimator.setProgressListener(step => if (step.iteration == 2) cancel())
        withSetting("exchange", "driver")(listened.fit(rows))
      }
    }
  }

  test("the waiting task gives its slot to a listener's job, and no job fails") {
    context.setJobGroup("patient", "")
    try {
      val slots = context.parallelize(0 until 2, 2)
      val listened = estimator.setProgressListener { step =>
        // Neither task ends before both have started, so this job needs every slot.
        if (step.iteration == 2)
          assert(slots.map(CancellationSuite.meet).collect().forall(identity))
      }
      assert(withSetting("exchange", "driver")(listened.fit(rows)).summary.numIter == 5)
      val jobs = context.statusTracker.getJobIdsForGroup("patient").toSeq
      assert(!jobs.flatMap(context.statusTracker.getJobInfo(_)).exists(_.status.name == "FAILED"))
    } finally context.clearJobGroup()
  }

  test("a barrier stage that needs every slot is not kept waiting for ever") {
    context.setJobGroup("barrier", "")
    try {
      val stage = context.parallelize(0 until 2, 2).barrier().mapPartitions(identity)
      val listened = estimator.setProgressListener { step =>
        if (step.phase == "loading") assert(Await.result(stage.countAsync(), 1.minute) == 2)
      }
      assert(listened.fit(rows).summary.numIter == 5)
    } finally context.clearJobGroup()
  }

  test("an interrupt during the clean-up leaves Spark's listeners working") {
    val settings = Settings.from(Map.empty)
    val watch = new CancellationWatch(context, settings.timeout)
    val coordinator =
      Heartbeats.during(context, settings.timeout)(new Coordinator(context, settings, watch, _))
    Thread.currentThread.interrupt()
    try coordinator.close()
    finally watch.close()
    assert(Thread.interrupted())
    assertCancelled("group")(cancel => estimator.setProgressListener(_ => cancel()).fit(rows))
  }

  test("an interrupt ends the fit, and is not left to stock") {
    val listened = estimator.setProgressListener { step =>
      if (step.iteration == 2) Thread.currentThread.interrupt()
    }
    withSetting("strict", "false") {
      intercept[InterruptedException](withSetting("exchange", "driver")(listened.fit(rows)))
    }
    assert(estimator.fit(rows).summary.numIter == 5)
  }
}

private object CancellationSuite {
  private val started = new CountDownLatch(2)

  val meet: Int => Boolean = _ => {
    started.countDown()
    started.await(30, TimeUnit.SECONDS)
  }

  /** Has the rows of `parent`, and calls `action` when Spark first asks for its partitions. */
  class WhilePlanned(parent: RDD[Row], @transient private val action: () => Unit)
      extends RDD[Row](parent) {
    override protected def getPartitions: Array[Partition] = {
      action()
      firstParent[Row].partitions
    }

    override def compute(partition: Partition, task: TaskContext): Iterator[Row] =
      firstParent[Row].iterator(partition, task)
  }
}
