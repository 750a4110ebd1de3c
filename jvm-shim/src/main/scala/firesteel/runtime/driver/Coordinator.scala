package firesteel.runtime.driver

import java.util.UUID

import scala.PartialFunction.cond
import scala.concurrent.Future
import scala.concurrent.duration._
import scala.util.control.NonFatal

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint
import org.apache.spark.rdd.RDD

import firesteel.runtime.conf.{Settings, SparkSettings}
import firesteel.runtime.failure.{NoFallback, RecoverableFailure}
import firesteel.runtime.rpc._

/**
 * Submits the jobs of one load of rows, and hears from their tasks. Other threads only queue events.
 * The thread that called `fit` handles them, so its job group and tags reach every job.
 */
private[runtime] final class Coordinator(
    val context: SparkContext,
    val settings: Settings,
    val cancellation: CancellationWatch,
    heartbeats: Heartbeats
) extends Mailbox.Recipient {
  private val mailbox = Mailbox.get
  private var attempts = 0
  private var lastStopped = 0
  private var closed = false

  val spark: SparkSettings = new SparkSettings(CoreBridge.conf(context))
  val fit: FitRef = FitRef(UUID.randomUUID.toString, mailbox.name, settings)
  val events: EventQueue = new EventQueue
  val executors: ExecutorTracker =
    new ExecutorTracker(context, fit, heartbeats, () => events.post(None))

  mailbox.open(fit.driverRoute, this)

  /** Returns the attempt number that the next job will have. */
  def nextAttempt: Int = attempts + 1

  /** Waits, between two jobs, until each of `watched` has answered a ping or is lost. */
  def awaitHeartbeats(watched: Set[ExecutorRef]): Unit = {
    executors.pingAll()
    while (watched.exists(executors.isSilent)) {
      cancellation.check()
      executors.leaveDecommissioned()
      events.poll(None)
    }
  }

  /** Submits a job, and lets `follow` wait for its reports. If that throws, the job is stopped. */
  def run[T](tasks: RDD[Array[Byte]], partitions: Seq[Int], readsInput: Boolean = false)(
      follow: Job => T
  ): T = {
    cancellation.check()
    attempts += 1
    val timeout = settings.timeout
    val job =
      new Job(attempts, tasks, partitions, readsInput, events, executors, cancellation, timeout)
    try follow(job)
    catch {
      case error: Throwable =>
        val jobFailure =
          try {
            val sparesTasks = cond(error) { case it: RecoverableFailure => it.sparesTasks }
            if (sparesTasks || mayFallBack(error)) windDown(job)
            job.cancel()
          } finally endAttempt()
        // A cancellation by the user makes tasks fail too, and must not lead to a retry.
        throw (error match {
          case _: RecoverableFailure => jobFailure.getOrElse(error)
          case _ if mayFallBack(error) =>
            jobFailure.collect { case it: NoFallback => it }.getOrElse(error)
          case _ => error
        })
    }
  }

  private def mayFallBack(error: Throwable): Boolean = error match {
    case _: RecoverableFailure | _: NoFallback => false
    case _ => NonFatal(error) && !settings.strict
  }

  /** Lets the tasks return, since Spark shows a cancelled job as a failed one. */
  private def windDown(job: Job): Unit = {
    stopTasks(job.attempt)
    job.awaitEnd(settings.timeout.min(10.seconds))
  }

  /** Submits more tasks for the current attempt, and returns their job's id and end. */
  def submitBeside(tasks: RDD[Array[Byte]]): (Int, Future[Unit]) = {
    val job = cancellation.submit(tasks, tasks.partitions.indices, readsInput = false)(_ => ())
    job.id -> job.end
  }

  /** Makes a job's tasks give up their slots. Any thread may call it. */
  def stopTasks(attempt: Int): Unit = {
    synchronized { lastStopped = lastStopped.max(attempt) }
    executors.tellAll(Command.StopTasks(attempt))
  }

  /** Stops the tasks of the current job, and frees what they made. */
  def endAttempt(): Unit = {
    synchronized { lastStopped = attempts }
    executors.tellAll(Command.EndAttempt(attempts))
  }

  override def receive(message: Any, sender: Endpoint): Option[Any] = message match {
    case Register(executor) =>
      synchronized {
        if (!closed) executors.register(executor, sender)
        if (closed) None else Some(lastStopped)
      }
    case report: AttemptReport => Some(events.post(Some(report)))
    case _ => None
  }

  /** Frees the rows on every executor, without waiting for them. */
  override def close(): Unit = {
    synchronized { closed = true }
    mailbox.close(fit.driverRoute)
    executors.tellAll(Command.Release)
    executors.close()
  }
}
