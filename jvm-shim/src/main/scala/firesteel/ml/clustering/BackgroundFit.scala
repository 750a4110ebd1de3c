package firesteel.ml.clustering

import java.util.UUID
import java.util.concurrent.{CancellationException, LinkedBlockingQueue, Semaphore}

import scala.concurrent.duration._

import org.apache.spark.ml.{Estimator, Model}
import org.apache.spark.ml.param.{ParamMap, Params}
import org.apache.spark.sql.Dataset

import firesteel.runtime.driver.CancellationWatch

/**
 * Runs a fit on a thread of its own, because Python cannot interrupt a call into the JVM. It is not
 * part of Firesteel's API.
 *
 * The thread inherits the local properties, job tags and active session of the one that constructs
 * this. Any thread may call the methods.
 */
private[firesteel] final class BackgroundFit[E <: Params with ReportsProgress, Result] private (
    estimator: E,
    dataset: Dataset[_],
    reportsProgress: Boolean
)(train: E => Result) {
  private val context = dataset.sparkSession.sparkContext
  private val tag = s"${CancellationWatch.OwnTagPrefix}${UUID.randomUUID}"
  // None marks the end.
  private val events = new LinkedBlockingQueue[Option[FitProgress]]
  private val mayContinue = new Semaphore(0)
  @volatile private var outcome: Either[Throwable, Result] = _
  @volatile private var isClosed = false

  private val thread = new Thread(() => run(), "Firesteel fit")
  thread.setDaemon(true)

  def start(): Unit = synchronized(if (!isClosed) thread.start())

  /** Waits for progress, and gives null at the end. The fit then pauses until [[resume]]. */
  def awaitProgress(): FitProgress = events.take().orNull

  def resume(): Unit = mayContinue.release()

  /** Returns the fit's result or throws its error. Call it only once the fit has ended. */
  def result(): Result = outcome.fold(error => throw error, identity)

  /** Ends the fit if it is still running, and waits for that. */
  def close(): Unit = {
    synchronized { isClosed = true }
    mayContinue.release()
    // An interrupt is the last resort, since one that strikes in a clean-up can break Spark itself.
    val patience = 2.seconds.fromNow
    while (isRunning && patience.hasTimeLeft()) {
      cancelJobs()
      thread.join(20)
    }
    if (isRunning) {
      thread.interrupt()
      thread.join()
      // Neither MLlib nor Spark SQL cancels the job that an interrupted thread was waiting for.
      cancelJobs()
    }
    thread.join()
    // The thread may never have started.
    events.offer(None)
  }

  /** A fit that has returned may have tasks that are still leaving, and their job must not fail. */
  private def isRunning: Boolean = thread.isAlive && outcome == null

  private def cancelJobs(): Unit = if (!context.isStopped) context.cancelJobsWithTag(tag)

  private def run(): Unit = {
    outcome =
      try {
        context.addJobTag(tag)
        Right(if (reportsProgress) fitWithProgress() else train(estimator))
      } catch { case error: Throwable => Left(error) }
    events.offer(None)
  }

  private def fitWithProgress(): Result = {
    val copy = estimator.copy(ParamMap.empty).asInstanceOf[E]
    copy.setProgressListener { progress =>
      if (!isClosed) {
        events.offer(Some(progress))
        mayContinue.acquire()
      }
      if (isClosed) throw new CancellationException("Python has ended the fit")
    }
    // The model refers to its estimator, which must not keep this listener.
    try train(copy)
    finally copy.setProgressListener(null)
  }
}

private[firesteel] object BackgroundFit {
  def fit[M <: Model[M]](
      estimator: Estimator[M] with ReportsProgress,
      dataset: Dataset[_],
      reportsProgress: Boolean
  ): BackgroundFit[_, M] = new BackgroundFit(estimator, dataset, reportsProgress)(_.fit(dataset))

  /** Runs `searchK` without logging its warnings, since Python raises them. */
  def searchK(
      estimator: KMeans,
      dataset: Dataset[_],
      ks: Array[Int],
      skipOutlierSplits: Boolean,
      reportsProgress: Boolean
  ): BackgroundFit[_, KSearch] = new BackgroundFit(estimator, dataset, reportsProgress)(
    _.searchWithoutWarning(dataset, ks, skipOutlierSplits)
  )
}
