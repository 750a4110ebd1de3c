package firesteel.runtime

import scala.util.control.NonFatal

import org.apache.spark.TaskContext

import firesteel.jni.Link

/** The ranks of one attempt, in order, with the task slots of each. Only they know the token. */
private[runtime] final case class Gang(
    attempt: Int,
    shares: Vector[Share],
    slots: Vector[Int],
    token: Array[Byte],
    request: Request
)

/**
 * One slot of a gang. The first task on a holder is its [[Rank]]; the others lend it their cores.
 * All stay until the driver dismisses them.
 */
private[runtime] final class GangTask(fit: FitRef, gang: Gang)
    extends (Holder => Report)
    with Serializable {

  override def apply(preferred: Holder): Report = {
    for (holding <- Holding.of(fit); attempt <- holding.attempt(gang.attempt)) {
      val rank = gang.shares.indexWhere(_.holder == holding.here)
      if (rank >= 0) attempt.join { isFirst =>
        if (isFirst) lead(holding, attempt, rank) else attempt.awaitEnd()
      }
      // Spark would kill the original if a speculative copy returned first.
      else if (TaskContext.get().attemptNumber() > 0) attempt.awaitEnd()
    }
    Report.Left
  }

  private def lead(holding: Holding, attempt: Attempt, rank: Int): Unit = {
    var link: Option[Link] = None
    def openLink(): Link = {
      val settings = fit.settings
      val host = holding.here.host
      link = Some(Link.open(settings.ucx, host, gang.token, gang.attempt, settings.timeout))
      link.get
    }
    try {
      try new Rank(holding, attempt, gang, rank).run(() => openLink())
      catch {
        case error: Throwable =>
          if (!attempt.isOver) holding.report(attempt, Report.Failed(holding.here, error))
          if (!NonFatal(error)) throw error
      }
      // Closing the link now would make peers fail, and their news could overtake the cause.
      attempt.awaitEnd()
    } finally link.foreach(_.close())
  }
}
