package firesteel.runtime

import scala.concurrent.{Await, ExecutionContext, Future, TimeoutException, blocking}
import scala.concurrent.duration._

/** A task that only waits. Spark cancels jobs, so a fit without one would miss its cancellation. */
private[runtime] final class Sentinel private (fit: FitRef, attemptNumber: Int)
    extends (Holder => Report)
    with Serializable {

  override def apply(preferred: Holder): Report = {
    for (holding <- Holding.of(fit); attempt <- holding.attempt(attemptNumber)) {
      holding.report(attempt, Report.Arrived(holding.here))
      attempt.awaitEnd()
    }
    Report.Left
  }
}

private[runtime] object Sentinel {
  private val NotWorthAJob = 200.millis

  /** Does `work` on the driver. If the fit is cancelled first, throws and leaves it running. */
  def guard(rows: LoadedRows)(work: => Unit): Unit = {
    val working = Future(blocking(work))(ExecutionContext.global)
    try Await.ready(working, NotWorthAJob)
    catch { case _: TimeoutException => keepAJob(rows, working) }
    Await.result(working, Duration.Inf)
  }

  private def keepAJob(rows: LoadedRows, working: Future[Unit]): Unit = {
    val coordinator = rows.coordinator
    val holder = rows.ticket(0).holder
    val sentinel = new Sentinel(coordinator.fit, coordinator.nextAttempt)
    val tasks = new PlacedRDD(coordinator.context, Seq(holder -> holder), sentinel)
    coordinator.run(tasks.setName("Firesteel works on the driver"), Seq(0)) { job =>
      Log.debug("Working on the driver")
      working.onComplete(_ => coordinator.post(News(job.attempt, Report.Left)))(Mailbox.SameThread)
      var hasSlot = false
      while (!working.isCompleted) {
        hasSlot |= job.next(needed = Set.empty).exists(_.isInstanceOf[Report.Arrived])
      }
      coordinator.dismiss()
      if (!hasSlot) job.cancel().foreach(error => throw error)
    }
  }
}
