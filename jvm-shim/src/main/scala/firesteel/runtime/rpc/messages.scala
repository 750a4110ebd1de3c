package firesteel.runtime.rpc

import firesteel.jni.{Effort, Progress, Site}
import firesteel.runtime.load.BadRow

private[runtime] final case class ExecutorRef(id: String, host: String) {
  override def toString: String = s"executor $id on $host"
}

/** Describes one partition in an executor's native memory. `stats` includes a hash of its rows. */
private[runtime] final case class LoadedPartition(
    index: Int,
    executor: ExecutorRef,
    site: Site,
    handle: Long,
    rows: Long,
    columns: Int,
    stats: Array[Byte]
)

/** Says what a native worker has cost so far. */
private[runtime] final case class WorkerMetrics(
    worker: Long,
    effort: Effort,
    peakBytes: Long,
    spilledBytes: Long
)

/** An executor asks to be told when the fit ends. The reply is the last attempt that has stopped. */
private[runtime] final case class Register(executor: ExecutorRef)

/** Each Spark job of a fit is an attempt with a number. Reports of earlier attempts are dropped. */
private[runtime] final case class AttemptReport(attempt: Int, report: Report)

/** A task sends these to the driver, as its result or as a message. */
private[runtime] sealed trait Report

private[runtime] object Report {
  // Any task may send this.
  final case class Failed(executor: ExecutorRef, error: Throwable) extends Report

  // Tasks that load or answer send these.
  final case class Loaded(partition: LoadedPartition, answer: Option[Report]) extends Report
  final case class Refused(partition: Int, row: BadRow) extends Report
  final case class Answered(
      executor: ExecutorRef,
      partitions: Vector[Int],
      answer: RemoteBytes,
      metrics: WorkerMetrics
  ) extends Report

  /** Spark ran the task on an executor that does not have its partitions. */
  case object Misplaced extends Report

  // The tasks of a gang send these, in this order.
  final case class Started(executor: ExecutorRef) extends Report
  final case class Listening(executor: ExecutorRef, address: Array[Byte]) extends Report
  final case class Connected(executor: ExecutorRef, transport: String) extends Report
  final case class Reached(steps: Vector[Progress]) extends Report
  final case class Checkpoint(plan: RemoteBytes) extends Report
  final case class Finished(
      executor: ExecutorRef,
      tasks: Int,
      metrics: WorkerMetrics,
      plan: Option[RemoteBytes]
  ) extends Report
  case object Exited extends Report

  // The driver posts this itself when Spark ends the job.
  final case class JobEnded(failure: Option[Throwable]) extends Report
}

/** The driver sends these to executors. */
private[runtime] sealed trait Command

private[runtime] object Command {
  case object Ping extends Command
  final case class Connect(attempt: Int, addresses: Array[Array[Byte]]) extends Command

  /** Makes the tasks of earlier shifts return, if they only hold a slot. */
  final case class BeginShift(attempt: Int, shift: Int) extends Command

  /** Asks rank 0 for a checkpoint at the end of this round. */
  final case class Checkpoint(attempt: Int) extends Command

  /** Makes the attempt's tasks return. What they have offered can still be fetched. */
  final case class StopTasks(attempt: Int) extends Command

  /** Stops the tasks of this attempt and of all before it, and frees what they made. */
  final case class EndAttempt(attempt: Int) extends Command

  /** Frees partitions that are now held elsewhere. */
  final case class Drop(handles: Vector[Long]) extends Command

  /** Frees everything of the fit. */
  case object Release extends Command
}
