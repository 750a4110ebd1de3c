package firesteel.runtime.gang

import scala.concurrent.duration._

import org.apache.spark.firesteelbridge.SchedulerBridge

import firesteel.Logging.Log
import firesteel.runtime.driver.{Coordinator, Job}
import firesteel.runtime.rpc.{Command, Waiting}

/** Watches the fair scheduler's queue for one gang, and carries out what [[FairShare]] decides. */
private[gang] final class Preemption(
    coordinator: Coordinator,
    share: FairShare,
    gang: Gang,
    job: Job
) {
  private val context = coordinator.context
  private val spare = new SpareSlots(coordinator, gang, job)
  private var look =
    Some(Waiting.CheckInterval.fromNow).filter(_ => SchedulerBridge.isFair(context))
  private var stopBy: Option[Deadline] = None
  private var hasCheckpoint = false

  /** Says when to call `mustStop` next. It is empty unless Spark's scheduler is the fair one. */
  def nextLook: Option[Deadline] = look

  def checkpointKept(): Unit = {
    share.roundKept()
    hasCheckpoint = stopBy.nonEmpty
  }

  /** Shares the spare slots as needed, and tells whether the gang must give up the others now. */
  def mustStop(hasStarted: Boolean): Boolean = {
    if (look.exists(_.isOverdue())) lookAtQueue(hasStarted)
    val isOverdue = stopBy.exists(_.isOverdue())
    val mustStop = hasCheckpoint || isOverdue && (!hasStarted || share.mayAbandonRound)
    if (mustStop) {
      Log.info("Giving up all task slots for a moment, since a job of another pool has none")
      share.stopped(inMidRound = hasStarted && !hasCheckpoint)
    }
    mustStop
  }

  def hasShared: Boolean = spare.hasShared

  /**
   * Waits for all tasks of a stopped gang, those in Spark's queue too. Otherwise the next gang would
   * get the slots that those return, ahead of the job for which they were given up.
   */
  def awaitFreeSlots(): Unit = {
    val deadline = Preemption.LeaveWait.fromNow
    job.awaitEnd(deadline.timeLeft)
    spare.awaitEnd(deadline)
  }

  private def lookAtQueue(hasStarted: Boolean): Unit = {
    look = Some(Waiting.CheckInterval.fromNow)
    val waiting = SchedulerBridge.waitingStages(context, spare.jobIds)
    spare.tend(waiting)
    if (!waiting.exists(stage => stage.isAhead && stage.isStarved)) stopBy = None
    share.judge(waiting, Deadline.now) match {
      case FairShare.Share if hasStarted => spare.share()
      case FairShare.Stop if !hasStarted => stopBy = Some(Deadline.now)
      case FairShare.Stop if stopBy.isEmpty =>
        stopBy = Some(Preemption.RoundWait.fromNow)
        coordinator.executors.tell(gang.groups.head.executor, Command.Checkpoint(gang.attempt))
      case _ =>
    }
  }
}

private object Preemption {

  /** The round that is under way gets this long to end before the gang stops. */
  private val RoundWait = 1500.millis

  /** The gang's tasks get this long to leave their slots, which is enough even on a busy machine. */
  private val LeaveWait = 10.seconds
}
