package firesteel.runtime

import scala.util.control.NonFatal

import org.apache.spark.SparkContext

import firesteel.jni.{Library, Progress}
import firesteel.runtime.conf.Settings
import firesteel.runtime.driver._
import firesteel.runtime.failure.{NoFallback, RecoverableFailure}
import firesteel.runtime.gang.GangScheduler
import firesteel.runtime.load.RowSource
import firesteel.runtime.rpc.{Algorithm, OwnJar}

/** Stands for a data set in the executors' native memory. Any number of plans can run on it. */
private[firesteel] final class DistributedRows private (rows: LoadedRows, val featuresCol: String) {
  private val runner = new PlanRunner(rows)

  def partitionRows: Seq[Long] = rows.partitions.map(_.rows).toList
  def rowCount: Long = partitionRows.sum
  def columns: Int = rows.partitions.map(_.columns).foldLeft(0)(_ max _)

  /** Returns the library's statistics of each partition, from which an algorithm makes its plan. */
  def partitionStats: Array[Array[Byte]] = rows.partitions.map(_.stats).toArray

  override def toString: String = s"rows=$rowCount columns=$columns"

  def report: ExecutionReport = rows.recorder.report

  /** The next report leaves out the time, work and failures up to now. */
  def startNewReport(): Unit = rows.recorder.startNewReport()

  /** Runs `plan` to its end, lets `read` look at the finished plan, and frees it. */
  def run[T](algorithm: Algorithm, plan: Long)(read: Long => T): T = {
    val current = new CurrentPlan(algorithm, plan, rows.coordinator.settings)
    try {
      runner.finish(current)
      read(current.handle)
    } finally current.close()
  }
}

private[firesteel] object DistributedRows {

  /**
   * Loads `source`, lends it to `use`, and frees it on every path. If a lost partition comes back
   * with other rows, everything starts again from a new load.
   *
   * @param step names the jobs in Spark's UI, such as `KMeans.fit`
   * @param listener hears each step on the calling thread; if it throws, the work ends
   * @param source is evaluated only once a cancellation can be noticed, since it may take a while
   */
  def using[T](
      context: SparkContext,
      settings: Settings,
      step: String,
      listener: Progress => Unit = _ => ()
  )(source: => RowSource)(use: DistributedRows => T): T = CallSite.named(context, step) {
    watching(context, settings) { (cancellation, heartbeats) =>
      Library.get
      val input = source
      GangScheduler.awaitLastGang(settings.slotWait)
      val recorder = new ExecutionRecorder(settings.maxRetries, listener)
      def restart(failure: RecoverableFailure): Option[T] = {
        cancellation.check()
        recorder.countRetry(failure)
        None
      }
      def once(): Option[T] = {
        recorder.loading()
        val coordinator = new Coordinator(context, settings, cancellation, heartbeats)
        try Some(loadAndUse(new LoadedRows(input, coordinator, recorder), input.featuresCol, use))
        catch {
          case changed: InputChanged => restart(new RecoverableFailure(changed.getMessage))
          case failure: RecoverableFailure => restart(failure)
        } finally coordinator.close()
      }
      Iterator.continually(once()).collectFirst { case Some(result) => result }.get
    }
  }

  /** Once the user has ended the fit, that is its outcome, whatever else failed because of it. */
  private def watching[T](context: SparkContext, settings: Settings)(
      body: (CancellationWatch, Heartbeats) => T
  ): T =
    try {
      OwnJar.ship(context)
      val cancellation = new CancellationWatch(context, settings.timeout)
      try {
        val result = Heartbeats.during(context, settings.timeout)(body(cancellation, _))
        cancellation.check()
        result
      } catch {
        case NonFatal(error) if !error.isInstanceOf[NoFallback] =>
          // An algorithm may run plain Spark jobs too, which the watch does not follow.
          val own = if (CancellationWatch.isByUser(error)) new NoFallback(error) else error
          throw cancellation.verdict.getOrElse(own)
      } finally cancellation.close()
    } catch {
      case NonFatal(error) if context.isStopped && !error.isInstanceOf[NoFallback] =>
        throw CancellationWatch.contextStopped(error)
    }

  private def loadAndUse[T](rows: LoadedRows, featuresCol: String, use: DistributedRows => T): T = {
    def explained(error: Throwable) =
      rows.recorder.explain(error, rows.coordinator.executors.firstLoss(rows.executors))
    try {
      rows.loadAll()
      use(new DistributedRows(rows, featuresCol))
    } catch {
      case failure: NoFallback => throw new NoFallback(explained(failure.error))
      case NonFatal(error) => throw explained(error)
    } finally rows.close()
  }
}
