package firesteel.runtime.gang

import scala.concurrent.Future
import scala.concurrent.duration._

import org.apache.spark.firesteelbridge.SchedulerBridge
import org.apache.spark.firesteelbridge.SchedulerBridge.WaitingStage

import firesteel.Logging.Log
import firesteel.runtime.driver.{Coordinator, Job, PlacedRDD}
import firesteel.runtime.executor.ExecutorState
import firesteel.runtime.rpc.{Command, ExecutorRef, FitRef, Report, Waiting}

/**
 * Manages the slots that a running gang holds only for its threads, beyond one for each rank.
 *
 * To share them, it queues a new *shift* of tasks to hold them, and then lets the last shift go. So
 * it is Spark that gives each slot to the new shift or to another pool, by its own weights. Tasks
 * that still wait when the gang ends get the slots that it frees, and return at once.
 */
private[gang] final class SpareSlots(coordinator: Coordinator, gang: Gang, ranks: Job) {
  private val executors = gang.groups.map(_.executor)
  private var shift = 0
  private var relieved = 0
  private var jobs = Map.empty[Int, Future[Unit]]
  private var nextClaim = Deadline.now

  def jobIds: Set[Int] = jobs.keySet + ranks.id

  def hasShared: Boolean = shift > 0

  def share(): Unit = if (gang.slots.exists(_.count > 1)) {
    Log.debug("Sharing task slots with another job")
    shift += 1
    claim(gang.slots.map(_.count - 1))
  }

  /**
   * Lets the last shift go, and claims slots that have come free. It must be called often, and not
   * straight after `share`, whose tasks must first reach Spark's queue.
   */
  def tend(waiting: List[WaitingStage]): Unit =
    if (relieved < shift) {
      relieved = shift
      executors.foreach(coordinator.executors.tell(_, Command.BeginShift(gang.attempt, shift)))
    } else if (hasShared && waiting.isEmpty && nextClaim.isOverdue()) {
      // Spark sends a task that has waited for long to any executor, where it may be of no use.
      val running = SchedulerBridge.runningTasks(coordinator.context)
      claim(executors.zip(gang.slots).map { case (it, slots) =>
        running.get(it.id).fold(0)(slots.count - _)
      })
    }

  def awaitEnd(deadline: Deadline): Unit = for (end <- jobs.values) {
    Waiting.until(end, deadline.timeLeft)(coordinator.cancellation.verdict.nonEmpty)
  }

  private def claim(counts: Vector[Int]): Unit = {
    nextClaim = SpareSlots.ClaimInterval.fromNow
    if (counts.exists(_ > 0)) {
      val task = new SpareSlots.Task(coordinator.fit, gang.attempt, executors.toSet, shift)
      val tasks = PlacedRDD.inSlots(coordinator.context, executors, counts, task)
      jobs += coordinator.submitBeside(tasks.setName("Firesteel threads"))
    }
  }
}

private object SpareSlots {
  private val ClaimInterval = 1.second

  private final class Task(fit: FitRef, attemptNumber: Int, members: Set[ExecutorRef], shift: Int)
      extends (ExecutorRef => Report)
      with Serializable {

    override def apply(preferred: ExecutorRef): Report = {
      for {
        state <- if (members(ExecutorState.here)) ExecutorState.of(fit) else None
        attempt <- state.attempt(attemptNumber)
      } attempt.join(_ => attempt.awaitEndOfShift(shift))
      Report.Exited
    }
  }
}
