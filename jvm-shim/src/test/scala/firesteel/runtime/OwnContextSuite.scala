package firesteel.runtime

import java.util.concurrent.{CountDownLatch, FutureTask, TimeUnit}

import scala.util.Try

import org.apache.spark.{Partition, SPARK_VERSION, SparkContext, TaskContext}
import org.apache.spark.ml.clustering.FiresteelBridge
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.SparkSession
import org.scalatest.DoNotDiscover
import org.scalatest.funsuite.AnyFunSuite

import firesteel.doctor.Examination
import firesteel.ml.clustering.{FitReport, KMeans}

/** These tests start and stop a context. They must run before the suites that share one. */
@DoNotDiscover
class OwnContextSuite extends AnyFunSuite {
  private def withSession(settings: (String, String)*)(body: SparkSession => Any): Unit = {
    val builder = SparkSession.builder().config("spark.ui.enabled", "false")
    val spark = builder.config(settings.toMap).getOrCreate()
    try body(spark)
    finally spark.stop()
  }

  private def rows(spark: SparkSession) =
    spark.range(0, 100, 1, 4).selectExpr("array(double(id)) as features")

  test("a fit ends when the context stops, though the scheduler drops its job unseen") {
    withSession("spark.firesteel.exchange" -> "driver") { spark =>
      val stuck = new CountDownLatch(1)
      val estimator = new KMeans().setTol(0).setProgressListener { step =>
        // The fit's next job queues behind this one.
        if (step.iteration == 1) new OwnContextSuite.Stuck(spark.sparkContext, stuck).countAsync()
      }
      val fit = new FutureTask(() => Try(estimator.fit(rows(spark))))
      val thread = new Thread(fit)
      thread.setDaemon(true)
      thread.start()
      assert(stuck.await(1, TimeUnit.MINUTES))
      while (!thread.getStackTrace.exists(_.getMethodName == "poll")) Thread.sleep(10)
      spark.stop()
      assert(fit.get(30, TimeUnit.SECONDS).failed.get.getMessage.contains("was shut down"))
    }
  }

  test("the extension makes transform fast in a session that has fitted nothing") {
    withSession("spark.sql.extensions" -> "firesteel.Extensions") { spark =>
      val centers = Array.tabulate(200)(center => Vectors.dense(center.toDouble))
      val predicted = FiresteelBridge.model(new KMeans(), centers, 0, 0).transform(rows(spark))
      assert(predicted.collect().map(_.getInt(1)).toSeq == (0 until 100))
      assert(predicted.queryExecution.executedPlan.toString.contains("FiresteelPredict"))
    }
  }

  // Earlier releases take only whole numbers.
  private val (cpus, slots) = if (SPARK_VERSION >= "4.3") ("0.5", 4) else ("2", 1)

  test(s"with spark.task.cpus=$cpus, fits and the doctor use the two cores that there are") {
    withSession("spark.task.cpus" -> cpus, "spark.firesteel.strict" -> "true") { spark =>
      val (centers, threads) = Seq("auto", "driver").map { exchange =>
        spark.conf.set("spark.firesteel.exchange", exchange)
        val model = new KMeans().setMaxIter(2).fit(rows(spark))
        (model.clusterCenters.toSeq, FitReport.of(model).numThreads)
      }.unzip
      assert(centers.distinct.length == 1)
      // The rank starts with the slots that it has so far. A task cannot have half a thread.
      assert(Set(1, 2)(threads.head) && threads.last == slots.max(2))
      val text = new Examination(spark.sparkContext).run().map(_.text).mkString
      assert(text.contains("2 from Spark"))
    }
  }
}

private object OwnContextSuite {

  /** Holds up the scheduler's thread, until stopping the context interrupts that. */
  class Stuck(context: SparkContext, @transient private val stuck: CountDownLatch)
      extends RDD[Int](context, Nil) {
    override protected def getPartitions: Array[Partition] =
      Array(new Partition { override def index = 0 })

    override protected def getPreferredLocations(partition: Partition): Seq[String] = {
      stuck.countDown()
      Thread.sleep(Long.MaxValue)
      Nil
    }

    override def compute(partition: Partition, task: TaskContext): Iterator[Int] = Iterator.empty
  }
}
