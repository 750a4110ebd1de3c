package firesteel.runtime.rpc

import scala.concurrent.{Await, Future, TimeoutException}
import scala.concurrent.duration._

/**
 * A Spark that stops drops the jobs and replies that are on their way, and fails none of their
 * futures. So a fit's thread that waits for one must check now and then whether to give up.
 */
private[runtime] object Waiting {
  val CheckInterval: FiniteDuration = 100.millis

  /** Waits until `future` is complete, `atMost` has passed or `giveUp` holds. */
  def until(future: Future[_], atMost: Duration)(giveUp: => Boolean): Unit = {
    val start = Deadline.now
    def left = atMost - (Deadline.now - start)
    while (!future.isCompleted && left > Duration.Zero && !giveUp) {
      try Await.ready(future, left.min(CheckInterval))
      catch { case _: TimeoutException => }
    }
  }
}
