package firesteel.runtime.gang

import scala.util.control.NonFatal

import org.apache.spark.TaskContext

import firesteel.jni.Link
import firesteel.runtime.executor.{Attempt, ExecutorState}
import firesteel.runtime.rpc.{ExecutorRef, FitRef, Report}

/**
 * Fills one task slot of a gang. The first task on an executor is its [[Rank]]. The others only
 * hold their slots, whose cores the rank's threads use. All stay until the driver stops them, or
 * shares their slots with other jobs.
 */
private[gang] final class GangTask(fit: FitRef, gang: Gang)
    extends (ExecutorRef => Report)
    with Serializable {

  override def apply(preferred: ExecutorRef): Report = {
    for (state <- ExecutorState.of(fit); attempt <- state.attempt(gang.attempt)) {
      val rank = gang.groups.indexWhere(_.executor == state.here)
      // Spark would kill the original if a speculative copy returned first.
      val isCopy = TaskContext.get().attemptNumber() > 0
      if (rank >= 0) attempt.join { isFirst =>
        if (isFirst) runRank(state, attempt, rank)
        else if (isCopy) attempt.awaitStop()
        else attempt.awaitEndOfShift(0)
      }
      else if (isCopy) attempt.awaitStop()
    }
    Report.Exited
  }

  private def runRank(state: ExecutorState, attempt: Attempt, rank: Int): Unit = {
    var link: Option[Link] = None
    def openLink(): Option[Link] = {
      val timeout = fit.settings.timeout
      link = gang.transport.map(Link.open(_, state.here.host, gang.token, gang.attempt, timeout))
      link
    }
    try {
      try new Rank(state, attempt, gang, rank).run(() => openLink())
      catch {
        case error: Throwable =>
          if (!attempt.isStopped) state.report(attempt, Report.Failed(state.here, error))
          // Spark would end the executor for a LinkageError.
          if (!NonFatal(error) && !error.isInstanceOf[LinkageError]) throw error
      }
      // Closing the link now would make peers fail, and their reports could overtake the cause.
      attempt.awaitStop()
    } finally link.foreach(_.close())
  }
}
