package firesteel.runtime.driver

import java.util.concurrent.{LinkedBlockingQueue, TimeUnit}

import scala.concurrent.duration.Deadline

import firesteel.runtime.rpc.{AttemptReport, Waiting}

/** Carries reports from any thread to the one that called `fit`. An empty event only wakes it. */
private[runtime] final class EventQueue {
  private val events = new LinkedBlockingQueue[Option[AttemptReport]]()
  @volatile private var observer: Option[Option[AttemptReport] => Unit] = None

  def post(event: Option[AttemptReport]): Unit = {
    events.add(event)
    observer.foreach(_(event))
  }

  /** Waits only briefly, so that the caller can look for a cancellation. */
  def poll(deadline: Option[Deadline]): Option[AttemptReport] = {
    val atMost = deadline.fold(Waiting.CheckInterval)(_.timeLeft.min(Waiting.CheckInterval))
    Option(events.poll(atMost.toNanos, TimeUnit.NANOSECONDS)).flatten
  }

  /** During `body`, shows each event to `observe` on the thread that posts it. */
  def observing[T](observe: Option[AttemptReport] => Unit)(body: => T): T = {
    observer = Some(observe)
    try body
    finally observer = None
  }
}
