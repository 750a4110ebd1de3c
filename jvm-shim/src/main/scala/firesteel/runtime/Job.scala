package firesteel.runtime

import scala.annotation.tailrec
import scala.concurrent.{Await, Future, TimeoutException}
import scala.concurrent.duration.{Deadline, FiniteDuration}
import scala.util.control.NonFatal

import org.apache.spark.SparkException
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.rdd.RDD

import firesteel.jni.{NativeException, NativeUnavailableException}

/** One running Spark job of a fit, as the driver follows it. */
private[runtime] final class Job(
    coordinator: Coordinator,
    val attempt: Int,
    tasks: RDD[Array[Byte]],
    partitions: Seq[Int]
) {
  private val roster = coordinator.roster
  private val mailbox = Mailbox.get

  private val (id, completion) =
    CoreBridge.submitJob(tasks, partitions)(report => post(mailbox.decode[Report](report)))

  val end: Future[Unit] = completion
  end.onComplete(outcome => post(Report.JobEnded(outcome.failed.toOption)))(Mailbox.SameThread)

  /**
   * The next report, or `None` after `deadline`. Throws if the job fails, and a [[Setback]] if one
   * of the `needed` holders is lost.
   */
  @tailrec def next(needed: Set[Holder], deadline: Option[Deadline] = None): Option[Report] = {
    throwIfLost(needed)
    poll(deadline) match {
      case None if !deadline.exists(_.isOverdue()) => next(needed, deadline)
      case report => report
    }
  }

  /** Throws a [[Setback]] if any of `holders` is dead or frozen, which explains other failures. */
  def rollCall(holders: Set[Holder]): Unit = {
    roster.pingAll()
    while (holders.exists(roster.isSilent) && !holders.exists(roster.isLost)) poll(None)
    throwIfLost(holders)
  }

  /** Lends `use` the bytes of a parcel from `holder`. */
  def open[T](parcel: Parcel, holder: Holder)(use: Long => T): T =
    try Parcel.open(parcel, roster.endpoint(holder), coordinator.settings.timeout)(use)
    catch {
      case error @ (_: NativeException | _: Parcel.Withdrawn) => throw error
      case NonFatal(error) => fail(Report.Failed(holder, error), Set(holder))
    }

  /** Throws what a task's failure means for the fit. */
  def fail(failure: Report.Failed, needed: Set[Holder]): Nothing = failure.error match {
    case error: NativeUnavailableException =>
      throw new NativeUnavailableException(s"${failure.holder}: ${error.getMessage}", error)
    case error: NativeException =>
      throw new SparkException(s"${error.getMessage} (${failure.holder})", error)
    case error =>
      rollCall(needed)
      throw new Setback(s"${failure.holder} failed ($error)", error)
  }

  /** Cancels what is left of the job. Returns its failure, if that came first. */
  def cancel(): Option[Throwable] = {
    val reason = s"because Firesteel ended its attempt $attempt"
    if (!end.isCompleted && !coordinator.context.isStopped) {
      coordinator.context.cancelJob(id, reason)
      Job.await(end, coordinator.settings.timeout)
    }
    val failure = end.value.flatMap(_.failed.toOption)
    failure.filterNot(error => String.valueOf(error.getMessage).contains(reason))
  }

  private def post(report: Report): Unit = coordinator.post(News(attempt, report))

  private def poll(deadline: Option[Deadline]): Option[Report] =
    coordinator.nextEvent(deadline).collect {
      case News(`attempt`, Report.JobEnded(Some(error))) => throw OwnJar.explain(error)
      case News(`attempt`, report) => report
    }

  private def throwIfLost(needed: Set[Holder]): Unit =
    roster.firstLoss(needed).foreach(loss => throw new Setback(loss))
}

private[runtime] object Job {

  /** Waits for a job's `end`, which a frozen executor can put off for long. */
  def await(end: Future[Unit], atMost: FiniteDuration): Unit =
    try Await.ready(end, atMost)
    catch { case _: TimeoutException => }
}
