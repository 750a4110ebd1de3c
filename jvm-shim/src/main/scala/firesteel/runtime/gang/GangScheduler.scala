package firesteel.runtime.gang

import java.util.concurrent.{Semaphore, TimeUnit}
import java.util.concurrent.atomic.{AtomicInteger, AtomicReference}

import scala.concurrent.duration.FiniteDuration

import firesteel.runtime.driver.{CancellationWatch, Job}
import firesteel.runtime.rpc.Waiting

/**
 * Keeps the gangs of concurrent fits out of each other's way. Only one at a time waits for slots, so
 * two never hold slots that the other needs. A gang that has all its ranks ends by itself.
 */
private[runtime] object GangScheduler {
  private val starting = new Semaphore(1, true)
  private val running = new AtomicInteger
  private val leaving = new AtomicReference[Option[Job]](None)

  /** Holds a gang's permission to wait for slots, and then counts it among the running gangs. */
  private[gang] final class Turn private[GangScheduler] () extends AutoCloseable {
    private var started = false

    def hasStarted: Boolean = started

    def markStarted(): Unit = if (!started) {
      started = true
      running.incrementAndGet()
      starting.release()
    }

    override def close(): Unit = if (started) running.decrementAndGet() else starting.release()
  }

  private[gang] def awaitTurn(cancellation: CancellationWatch): Turn = {
    val interval = Waiting.CheckInterval.toNanos
    while (!starting.tryAcquire(interval, TimeUnit.NANOSECONDS)) cancellation.check()
    new Turn
  }

  private[gang] def markLeaving(job: Job): Unit = {
    val entry = Some(job)
    leaving.set(entry)
    job.whenEnded(leaving.compareAndSet(entry, None))
  }

  def isAnyRunning: Boolean = running.get > 0

  /**
   * A fit returns before its tasks have left their slots. A load that starts meanwhile would pass
   * those executors over, and they would idle for the whole of its fit.
   */
  def awaitLastGang(atMost: FiniteDuration): Unit =
    leaving.getAndSet(None).foreach(_.awaitEnd(atMost))
}
