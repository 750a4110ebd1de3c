package firesteel.runtime.driver

import scala.collection.mutable
import scala.concurrent.duration.Deadline

import org.apache.spark.SparkException

import firesteel.Logging.Log
import firesteel.jni.{Effort, Progress}
import firesteel.runtime.failure.{ExecutorTakenAway, OutOfRetries, RecoverableFailure}
import firesteel.runtime.rpc.{ExecutorRef, WorkerMetrics}

/** Records what has happened to one fit so far. It also bounds the retries, and tells `listener`. */
private[runtime] final class ExecutionRecorder(maxRetries: Int, listener: Progress => Unit) {
  private val phaseSeconds = mutable.LinkedHashMap.empty[String, Double]
  private var phase = ""
  private var phaseStart = Deadline.now
  private val failures = mutable.Buffer.empty[(String, Throwable)]
  private val exchanges = mutable.LinkedHashSet.empty[String]
  private val workers = mutable.Map.empty[(ExecutorRef, Long), WorkerMetrics]
  private var retries = 0
  private var transport = "none"
  private var ranks = 0
  private var threads = 0

  // Earlier reports have covered these.
  private var oldFailures = 0
  private var oldEfforts = List.empty[Effort]

  def enter(next: String): Unit = if (next != phase) {
    Log.debug(s"Now $next")
    addPhaseTime()
    phase = next
  }

  def loading(): Unit = reached(Progress("loading", 0, Double.NaN, isDone = false))

  def reached(progress: Progress): Unit = {
    enter(progress.phase)
    if (progress.iteration > 0) Log.debug(s"Iteration ${progress.iteration}, cost ${progress.cost}")
    listener(progress)
  }

  def ranOn(exchange: String, transport: String, ranks: Int, threads: Int): Unit = {
    exchanges += exchange
    this.transport = transport
    this.ranks = ranks
    this.threads = threads
  }

  def record(executor: ExecutorRef, metrics: WorkerMetrics): Unit =
    workers((executor, metrics.worker)) = metrics

  /** Throws if the fit may not try again. */
  def countRetry(failure: RecoverableFailure): Unit = {
    failures += s"${failure.getMessage} while $phase" -> failure.getCause
    val counts = !failure.isInstanceOf[ExecutorTakenAway]
    if (counts) retries += 1
    if (retries > maxRetries) {
      val end = s"Giving up, because spark.firesteel.maxRetries is $maxRetries"
      throw new SparkException(s"$history. $end.", new OutOfRetries(failures.head._2))
    }
    val cost = if (counts) s"$retries of at most $maxRetries" else "not counted as a retry"
    Log.warn(s"Recovering ($cost): ${failures.last._1}")
  }

  /** Spark names the last failure of a job that it gave up on; this puts the first in front. */
  def explain(error: Throwable, loss: Option[String]): Throwable = {
    val earlier = if (failures.nonEmpty) Some(history) else loss.map(_ + s" while $phase")
    earlier
      .filter(_ => Job.isAbort(error))
      .fold(error)(first => new SparkException(s"$first. Then: ${error.getMessage}", error))
  }

  /** The next report leaves out the time, work and failures up to now. */
  def startNewReport(): Unit = {
    enter("planning")
    phaseSeconds.clear()
    exchanges.clear()
    oldFailures = failures.length
    oldEfforts = efforts
  }

  def report: ExecutionReport = {
    addPhaseTime()
    val spills = workers.toList.groupBy(_._1._1).values.map(_.map(_._2.spilledBytes).max)
    ExecutionReport(
      exchange = exchanges.mkString("+"),
      transport = transport,
      ranks = ranks,
      threads = threads,
      instructionSet = efforts.map(_.instructionSet).distinct.sorted.mkString("+"),
      phaseSeconds = phaseSeconds.toList,
      recoveries = failures.drop(oldFailures).map(_._1).toList,
      workDone = efforts.map(_.done).sum - oldEfforts.map(_.done).sum,
      workPossible = efforts.map(_.possible).sum - oldEfforts.map(_.possible).sum,
      peakBytes = workers.values.map(_.peakBytes).foldLeft(0L)(_ max _),
      spilledBytes = spills.sum
    )
  }

  private def efforts: List[Effort] = workers.values.map(_.effort).toList

  private def history: String = failures.map(_._1).mkString(". Then ")

  private def addPhaseTime(): Unit = {
    val now = Deadline.now
    val spent = (now - phaseStart).toNanos / 1e9
    if (phase.nonEmpty) phaseSeconds(phase) = phaseSeconds.getOrElse(phase, 0.0) + spent
    phaseStart = now
  }
}
