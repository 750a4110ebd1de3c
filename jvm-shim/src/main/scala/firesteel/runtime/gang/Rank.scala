package firesteel.runtime.gang

import scala.concurrent.duration._

import firesteel.Logging.Log
import firesteel.jni.{Library, Link, Progress}
import firesteel.runtime.executor.{Attempt, ExecutorState}
import firesteel.runtime.rpc.{RemoteBytes, Report}

/** Takes its own copy of the plan to the end, in step with the other ranks. */
private[gang] final class Rank(state: ExecutorState, attempt: Attempt, gang: Gang, rank: Int) {
  import Rank._

  private val library = Library.get
  private var pool = 0L
  private var poolTasks = 0
  private var phase = ""
  private var rounds = 0L
  private var unreported = Vector.empty[Progress]
  private var nextProgress = Deadline.now
  private var nextCheckpoint = state.fit.settings.checkpointInterval.fromNow
  private var checkpoint: Option[RemoteBytes] = None

  def run(openLink: () => Option[Link]): Unit = {
    report(Report.Started(state.here))
    val (plan, worker) = state.planAndWorker(attempt, gang.savedPlan, gang.groups(rank).handles)
    openLink().fold(train(plan, worker, NoLink)) { link =>
      report(Report.Listening(state.here, link.address))
      attempt.awaitAddresses().foreach { addresses =>
        report(Report.Connected(state.here, link.connect(rank, addresses, attempt.cancel)))
        train(plan, worker, link.handle)
        link.finish()
      }
    }
  }

  private def train(plan: Long, worker: Long, link: Long): Unit = {
    attempt.awaitTasks(gang.slots(rank).count, TaskWait)
    state.beginRounds()
    var progress = library.progress(plan)
    while (!progress.isDone) {
      Attempt.stopIfKilled()
      if (rank == 0) keepDriverInformed(plan, progress)
      Log.trace(
        s"Rank $rank begins round $rounds: ${progress.phase}, iteration ${progress.iteration}"
      )
      library.step(plan, worker, currentPool(), link)
      rounds += 1
      progress = library.progress(plan)
    }
    if (unreported.nonEmpty) report(Report.Reached(unreported))
    val result = if (rank == 0) Some(save(plan)) else None
    report(Report.Finished(state.here, attempt.taskCount, state.metrics(plan, worker), result))
  }

  /** Resizes the thread pool as tasks arrive late or give their slots to other jobs. */
  private def currentPool(): Long = {
    val tasks = attempt.taskCount
    if (tasks != poolTasks) {
      attempt.scope.free(pool)
      val threads = gang.slots(rank).threads(tasks)
      pool = attempt.scope.own(library.newComputePool(threads, attempt.cancel))
      poolTasks = tasks
    }
    pool
  }

  private def keepDriverInformed(plan: Long, progress: Progress): Unit = {
    val isCheckpointDue = rounds > 0 && (attempt.wantsCheckpoint() || nextCheckpoint.isOverdue())
    unreported :+= progress
    // A recovery does not repeat the steps before its checkpoint, so they must arrive first.
    if (isCheckpointDue || progress.phase != phase || nextProgress.isOverdue()) {
      report(Report.Reached(unreported))
      unreported = Vector.empty
      phase = progress.phase
      nextProgress = ProgressInterval.fromNow
    }
    if (isCheckpointDue) {
      val start = Deadline.now
      checkpoint.foreach(RemoteBytes.discard(_, attempt.scope))
      checkpoint = Some(save(plan))
      val spent = Deadline.now - start
      report(Report.Checkpoint(checkpoint.get))
      nextCheckpoint = state.fit.settings.checkpointInterval.max(spent * 20).fromNow
    }
  }

  private def save(plan: Long): RemoteBytes = RemoteBytes(library.savePlan(plan), attempt.scope)

  private def report(report: Report): Unit = state.report(attempt, report)
}

private object Rank {
  private val NoLink = 0L
  private val ProgressInterval = 100.millis

  /** A rank waits this long for the other tasks' slots, since the first round is a heavy one. */
  private val TaskWait = 20.millis
}
