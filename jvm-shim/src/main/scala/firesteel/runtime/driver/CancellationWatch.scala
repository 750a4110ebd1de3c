package firesteel.runtime.driver

import java.util.UUID

import scala.collection.mutable
import scala.concurrent.{ExecutionContext, Future, blocking}
import scala.concurrent.duration._

import org.apache.spark.{SparkContext, SparkException}
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint
import org.apache.spark.rdd.RDD

import firesteel.Logging.Log
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.rpc.{Mailbox, Waiting}

/**
 * Tells whether a fit has been cancelled, or its context stopped.
 *
 * Spark cancels only the jobs that are running, and remembers nothing. So if the caller has a job
 * group or tag, a [[CancellationJob]] fills each gap between the fit's own jobs. Without either,
 * only cancelling all jobs can reach the fit, and only long steps on the driver get such a job.
 */
private[runtime] final class CancellationWatch(context: SparkContext, timeout: FiniteDuration)
    extends Mailbox.Recipient {
  import CancellationWatch._

  private val mailbox = Mailbox.get
  private val route = s"${UUID.randomUUID}/cancellation"
  private val submitter = CoreBridge.jobSubmitter(context)
  private val hasGroupOrTag =
    context.getLocalProperty("spark.jobGroup.id") != null ||
      context.getJobTags().exists(!_.startsWith(OwnTagPrefix))

  private var jobCount = 0

  /** This maps each of the fit's jobs to its unfinished partitions, until it is about to end. */
  private val running = mutable.Map.empty[Int, mutable.Set[Int]]

  /** This is the number of the cancellation job that is queued or running, if there is one. */
  private var waiting: Option[Int] = None
  private var leaveBy: Option[Deadline] = None
  private var gapStart = Deadline.now
  private var isInLongStep = false
  private var isMakingWay = false
  private var isClosed = false
  @volatile private var cancellation: Option[Throwable] = None

  mailbox.open(route, this)
  update(())

  /** Returns the error that ends the fit, if the user has cancelled it or stopped Spark. */
  def verdict: Option[NoFallback] =
    if (context.isStopped) Some(contextStopped(cause = null))
    else cancellation.map(new NoFallback(_))

  def check(): Unit = verdict.foreach(error => throw error)

  /**
   * Submits one of the fit's own jobs, with the calling thread's properties.
   *
   * @param readsInput whether its tasks run the user's query, which may not stand an interrupt
   */
  private[driver] def submit(tasks: RDD[Array[Byte]], partitions: Seq[Int], readsInput: Boolean)(
      receive: Array[Byte] => Unit
  ): Submitted = synchronized {
    val ref = nextRef()
    val watched = if (hasGroupOrTag) tasks.map(new AskBeforeReturning(ref)) else tasks
    val ownSubmitter = CoreBridge.jobSubmitter(context)
    // Spark may fetch a task's code from a frozen executor. Only an interrupt frees that task's slot.
    if (!readsInput) ownSubmitter.interruptOnCancel()
    val (id, end) = ownSubmitter.submit(watched, partitions)(receive)
    isMakingWay = false
    running(ref.job) = mutable.Set(partitions: _*)
    whenEnded(end)(markEnding(ref.job))
    def cancel(): Unit = {
      update(markEnding(ref.job))
      context.cancelJob(id, OwnReason)
    }
    new Submitted(id, end, () => cancel())
  }

  /** Does `work` on the driver. A cancellation makes this throw, and leaves the work running. */
  def during(work: => Unit): Unit = {
    val working = Future(blocking(work))(ExecutionContext.global)
    Waiting.until(working, LongStep)(verdict.nonEmpty)
    if (!working.isCompleted) {
      update { isInLongStep = true }
      Log.debug("Working on the driver")
      try Waiting.until(working, Duration.Inf)(verdict.nonEmpty)
      finally update { isInLongStep = false }
    }
    check()
    working.value.get.get
  }

  override def receive(message: Any, sender: Endpoint): Option[Any] = synchronized {
    message match {
      case WatchRef.MayReturn(job, partition) =>
        update(if (running.get(job).exists(left => (left -= partition).isEmpty)) markEnding(job))
        Some(())
      case WatchRef.IsNeeded(job) if waiting.contains(job) =>
        // Another job may need the slot, so a cancellation job ends after a while and a new one
        // queues.
        val stay = (Deadline.now - gapStart).max(ShortestStay).min(LongestStay)
        leaveBy = leaveBy.orElse(Some(stay.fromNow))
        if (!needsJob || leaveBy.exists(_.isOverdue())) update {
          waiting = None
          // After a long gap none queues while another job is active. The fit's listener may be
          // waiting for that job, and a barrier stage starts only with every slot.
          isMakingWay = running.isEmpty && Deadline.now - gapStart > LongestStay &&
            context.statusTracker.getActiveJobIds().length > 1
        }
        waiting.filter(_ == job).map(_ => ())
      case _ => None
    }
  }

  override def close(): Unit = {
    update { isClosed = true }
    mailbox.close(route)
  }

  private def needsJob: Boolean =
    (hasGroupOrTag && !isMakingWay || isInLongStep) && running.isEmpty && !isClosed && verdict.isEmpty

  private def markEnding(job: Int): Unit = running.remove(job).foreach(_ => gapStart = Deadline.now)

  private def update(change: => Unit): Unit = synchronized {
    change
    if (needsJob && waiting.isEmpty) {
      val ref = nextRef()
      val tasks = new CancellationJob(context, ref).setName("Firesteel waits for the driver")
      val (_, end) = submitter.submit(tasks, Seq(0))(_ => ())
      waiting = Some(ref.job)
      leaveBy = None
      // If it fails it gets no successor, which would fail too. The fit's own jobs name the cause.
      whenEnded(end)(())
    }
  }

  private def nextRef(): WatchRef = {
    jobCount += 1
    WatchRef(mailbox.name, route, jobCount, timeout)
  }

  private def whenEnded(end: Future[Unit])(change: => Unit): Unit = end.onComplete { outcome =>
    update {
      cancellation = cancellation.orElse(outcome.failed.toOption.filter(isByUser))
      change
    }
  }(Mailbox.SameThread)
}

private[firesteel] object CancellationWatch {

  private[driver] final class Submitted(val id: Int, val end: Future[Unit], val cancel: () => Unit)

  /** Firesteel gives this reason when it cancels a job of its own. */
  private val OwnReason = "because Firesteel no longer needs it"

  /** Users cannot know a tag that Firesteel has added, and so cannot cancel by it. */
  val OwnTagPrefix: String = "firesteel-internal-"

  private val LongStep = 200.millis
  private val ShortestStay = 500.millis
  private val LongestStay = 5.seconds

  /** Spark 3.5 has neither a class nor an error class for a cancelled job. */
  private val Cancelled = """(\[\w+\] )?Job \d+ cancelled""".r

  def contextStopped(cause: Throwable): NoFallback =
    new NoFallback(new SparkException("Fit cancelled because SparkContext was shut down", cause))

  def isByFiresteel(failure: Throwable): Boolean =
    String.valueOf(failure.getMessage).contains(OwnReason)

  def isByUser(failure: Throwable): Boolean =
    Cancelled.findPrefixOf(String.valueOf(failure.getMessage)).nonEmpty && !isByFiresteel(failure)
}
