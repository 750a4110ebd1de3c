package firesteel.runtime.driver

import scala.annotation.tailrec
import scala.concurrent.Future
import scala.concurrent.duration.{Deadline, FiniteDuration}
import scala.util.control.NonFatal

import org.apache.spark.{SparkContext, SparkException}
import org.apache.spark.rdd.RDD

import firesteel.jni.{NativeException, NativeUnavailableException}
import firesteel.runtime.failure.{NoFallback, RecoverableFailure}
import firesteel.runtime.rpc._

/**
 * Follows one running Spark job of a fit from the driver. Each task yields one encoded report.
 *
 * @param readsInput whether its tasks run the user's query
 */
private[runtime] final class Job(
    val attempt: Int,
    tasks: RDD[Array[Byte]],
    partitions: Seq[Int],
    readsInput: Boolean,
    events: EventQueue,
    executors: ExecutorTracker,
    cancellation: CancellationWatch,
    timeout: FiniteDuration
) {
  private val context: SparkContext = tasks.sparkContext
  private val mailbox = Mailbox.get

  private val submitted =
    cancellation.submit(tasks, partitions, readsInput)(report =>
      post(mailbox.decode[Report](report))
    )
  private val end: Future[Unit] = submitted.end

  val id: Int = submitted.id

  end.onComplete(outcome => post(Report.JobEnded(outcome.failed.toOption)))(Mailbox.SameThread)

  /**
   * Returns the next report, or `None` after `deadline`. It throws if the job fails or the fit is
   * cancelled, and throws a `RecoverableFailure` if one of the `needed` executors is lost.
   */
  @tailrec def next(needed: Set[ExecutorRef], deadline: Option[Deadline] = None): Option[Report] = {
    executors.throwIfLost(needed)
    poll(deadline) match {
      case None if !deadline.exists(_.isOverdue()) => next(needed, deadline)
      case report => report
    }
  }

  /** Throws if any of `needed` is dead or frozen, which would explain other failures. */
  def checkAlive(needed: Set[ExecutorRef]): Unit = {
    executors.pingAll()
    while (needed.exists(executors.isSilent) && !needed.exists(executors.isLost)) poll(None)
    executors.throwIfLost(needed)
  }

  /** Lends `use` a copy of bytes from `executor`. Returns `None` if that has freed them. */
  def fetch[T](bytes: RemoteBytes, executor: ExecutorRef)(use: Long => T): Option[T] =
    try RemoteBytes.fetch(bytes, executors.endpoint(executor), timeout)(use)
    catch {
      case error: NativeException => throw error
      case NonFatal(error) => fail(Report.Failed(executor, error), Set(executor))
    }

  /** Fetches bytes that only a failure can have freed. */
  def fetchOrFail[T](bytes: RemoteBytes, executor: ExecutorRef)(use: Long => T): T =
    fetch(bytes, executor)(use).getOrElse {
      throw new RecoverableFailure(s"$executor freed its result before the driver had read it")
    }

  /** Throws what a task's failure means for the fit. */
  def fail(failure: Report.Failed, needed: Set[ExecutorRef]): Nothing = failure.error match {
    case error: NativeUnavailableException =>
      throw new NativeUnavailableException(s"${failure.executor}: ${error.getMessage}", error)
    case error: NativeException =>
      throw new SparkException(s"${error.getMessage} (${failure.executor})", error)
    case error =>
      checkAlive(needed)
      throw new RecoverableFailure(s"${failure.executor} failed ($error)", error)
  }

  /** Cancels what is left of the job. Returns its failure, if that came first. */
  def cancel(): Option[Throwable] = {
    if (!end.isCompleted && !context.isStopped) {
      submitted.cancel()
      awaitEnd(timeout)
    }
    val failure = end.value.flatMap(_.failed.toOption)
    failure.filterNot(CancellationWatch.isByFiresteel).map(classify)
  }

  def whenEnded(action: => Any): Unit = end.onComplete(_ => action)(Mailbox.SameThread)

  /** Waits for the job to end, but not for ever, since a frozen executor can hold it up. */
  def awaitEnd(atMost: FiniteDuration): Unit =
    Waiting.until(end, atMost)(cancellation.verdict.nonEmpty)

  private def post(report: Report): Unit = events.post(Some(AttemptReport(attempt, report)))

  private def poll(deadline: Option[Deadline]): Option[Report] = {
    cancellation.check()
    executors.leaveDecommissioned()
    events.poll(deadline).collect {
      case AttemptReport(`attempt`, Report.JobEnded(Some(error))) => throw classify(error)
      case AttemptReport(`attempt`, report) => report
    }
  }

  private def classify(failure: Throwable): Throwable = OwnJar.explain(failure).getOrElse {
    // A job that fails with no exception from a task has lost too many executors, perhaps to us.
    val isFromTask = failure.getCause != null || !Job.isAbort(failure)
    val isUsers = CancellationWatch.isByUser(failure) || (readsInput && isFromTask)
    if (isUsers) new NoFallback(failure) else failure
  }
}

private[driver] object Job {

  /** Tells whether Spark gave up on a job because one of its tasks failed too often. */
  def isAbort(failure: Throwable): Boolean =
    String.valueOf(failure.getMessage).startsWith("Job aborted")
}
