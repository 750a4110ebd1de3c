package firesteel.runtime

import java.lang.management.{BufferPoolMXBean, ManagementFactory}
import java.nio.file.{Files, Paths}

import org.apache.spark.{SparkEnv, Storage, TaskContext}
import org.apache.spark.firesteelbridge.{CoreBridge, MemoryBridge}
import org.apache.spark.resource.{ExecutorResourceRequests, ResourceProfileBuilder}
import org.apache.spark.sql.{DataFrame, Dataset}

import firesteel.jni.{Library, Progress, Storm}
import firesteel.ml.clustering.kmeans.{KMeansOutcome, KMeansSpec, KMeansTrainer}
import firesteel.ml.common.{Fallback, FitInput}
import firesteel.runtime.conf.Step
import firesteel.runtime.load.RowSource

/** The cluster tests call these inside executors, through SQL's `java_method`. */
object Probes {
  def executor(): String = SparkEnv.get.executorId

  def held(): String = {
    val use = Library.get.memoryUse()
    s"${use.handles} handles, ${use.used} bytes"
  }

  def localDirectory(): String = CoreBridge.localDirectories(SparkEnv.get).head

  def startStorm(): Int = Storm.start()
  def stopStorm(): Int = Storm.stop()

  def peak(): Long = Library.get.memoryUse().peak

  def offHeapUsed(): Long = MemoryBridge.offHeapUsed(SparkEnv.get)

  def peakResident(): Long = {
    val status = new String(Files.readAllBytes(Paths.get("/proc/self/status")), "US-ASCII")
    """VmHWM:\s*(\d+)""".r.findFirstMatchIn(status).get.group(1).toLong << 10
  }

  def borrowed(): Long = Storage.withoutBlocks()

  /** From now on, this executor of a standalone cluster keeps to a container's limits. */
  def actAsOnYarn(): String = SparkEnv.get.conf.setMaster("yarn").get("spark.master")

  /** Returns the heap and direct memory that a full collection leaves in use. */
  def liveBytes(): Long = synchronized {
    System.gc()
    ManagementFactory.getMemoryMXBean.getHeapMemoryUsage.getUsed + directBytes()
  }

  def directBytes(): Long = {
    var bytes = 0L
    ManagementFactory.getPlatformMXBeans(classOf[BufferPoolMXBean]).forEach { pool =>
      bytes += pool.getMemoryUsed
    }
    bytes
  }

  def failFirstAttempt(): String =
    if (TaskContext.get().attemptNumber() == 0) sys.error("the first attempt fails") else "passed"

  /** Fits without the estimator, whose work on the model would take most of a small fit's time. */
  def train(dataset: Dataset[_], k: Int, maxIter: Int): Double =
    outcome(dataset, None, KMeansSpec(k, maxIter, 0, "random", 1, "euclidean", 1, None)).stats.cost

  private[firesteel] def outcome(
      dataset: Dataset[_],
      weightCol: Option[String],
      spec: KMeansSpec
  ): KMeansOutcome = {
    val spark = dataset.sparkSession
    val nobody = new KMeansTrainer.Listener {
      override def starting(specIndex: Int, run: Int): Unit = ()
      override def reached(progress: Progress): Unit = ()
    }
    Fallback.nativeOrStock(Step.KMeans, spark.conf.getAll) { settings =>
      val input =
        FitInput(spark.sparkContext, settings)(RowSource.of(dataset, "features", weightCol, _))
      KMeansTrainer.train(input, Seq(spec), nobody).head
    }(reason => sys.error(s"the fit fell back: $reason"))
  }

  /** Returns the same rows, from a stage that asks for executors of its own. */
  def withResourceProfile(rows: DataFrame): DataFrame = {
    val executors = new ExecutorResourceRequests().cores(1).memory("600m")
    val profile = new ResourceProfileBuilder().require(executors).build()
    rows.sparkSession.createDataFrame(rows.rdd.withResources(profile), rows.schema)
  }

  def waitAtGate(directory: String): String = Gates.waitAt(Paths.get(directory))
}
