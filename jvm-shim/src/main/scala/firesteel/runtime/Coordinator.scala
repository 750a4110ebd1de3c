package firesteel.runtime

import java.util.UUID
import java.util.concurrent.{LinkedBlockingQueue, TimeUnit}

import scala.concurrent.duration.Deadline

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint
import org.apache.spark.rdd.RDD

/**
 * The driver's side of one load of rows. Other threads only queue events; the thread that called
 * `fit` handles them, so it needs no locks, and its job group and tags reach every job.
 */
private[runtime] final class Coordinator(val context: SparkContext, val settings: Settings)
    extends Mailbox.Recipient {
  private val mailbox = Mailbox.get
  private val events = new LinkedBlockingQueue[Event]
  private var attempts = 0
  private var lastOver = 0
  private var closed = false

  val fit: FitRef = FitRef(UUID.randomUUID.toString, mailbox.name, settings)
  val roster: Roster = new Roster(context, fit, () => events.add(RosterChanged))

  mailbox.open(fit.driverRoute, this)
  context.addSparkListener(roster)

  /** The number that the next job will have. */
  def nextAttempt: Int = attempts + 1

  /**
   * Submits a job whose tasks each yield one encoded report, and lets `follow` wait for its news.
   * If that throws, the job's tasks are stopped.
   */
  def run[T](tasks: RDD[Array[Byte]], partitions: Seq[Int])(follow: Job => T): T = {
    attempts += 1
    val job = new Job(this, attempts, tasks, partitions)
    try follow(job)
    catch {
      case error: Throwable =>
        // A cancellation by the user makes tasks fail too, and must not be taken for a setback.
        val verdict =
          try job.cancel()
          finally dismiss()
        throw (if (error.isInstanceOf[Setback]) verdict.getOrElse(error) else error)
    }
  }

  /** Ends the tasks of the current job that wait or compute. */
  def dismiss(): Unit = {
    synchronized { lastOver = attempts }
    roster.tellAll(Order.Dismiss(attempts))
  }

  def post(event: Event): Unit = events.add(event)

  /** The next event, or `None` after `deadline` or a look at the roster. */
  def nextEvent(deadline: Option[Deadline]): Option[Event] = {
    val wake = (roster.watch() :: deadline.toList).min
    Option(events.poll(wake.timeLeft.toNanos, TimeUnit.NANOSECONDS))
  }

  override def receive(message: Any, sender: Endpoint): Option[Any] = message match {
    case Enlist(holder) =>
      synchronized {
        if (!closed) roster.enlist(holder, sender)
        if (closed) None else Some(lastOver)
      }
    case event: Event => Some(post(event))
    case _ => None
  }

  /** Frees the rows on every executor, without waiting for them. */
  override def close(): Unit = {
    synchronized { closed = true }
    mailbox.close(fit.driverRoute)
    roster.tellAll(Order.Release)
    if (!context.isStopped) context.removeSparkListener(roster)
  }
}
