package firesteel.runtime

import java.security.SecureRandom
import java.util.concurrent.Semaphore
import java.util.concurrent.atomic.{AtomicInteger, AtomicReference}

import scala.collection.mutable
import scala.concurrent.Future
import scala.concurrent.duration.{Deadline, FiniteDuration}

import org.apache.spark.firesteelbridge.CoreBridge

import firesteel.jni.{Link, LinkException}

/**
 * Runs all remaining rounds as one Spark job, with one rank on each holder. The ranks talk over
 * UCX; the driver introduces them, and keeps their checkpoints.
 */
private[runtime] final class GangExchange(run: Run) {
  import GangExchange._

  private val coordinator = run.rows.coordinator
  private val journal = run.rows.journal
  private val settings = coordinator.settings
  private val shares = run.rows.byHolder.map(Share.of)
  private val holders = shares.map(_.holder)
  private val needed = holders.toSet
  private val slots = holders.map(holder => CoreBridge.slots(coordinator.context, holder.id))

  private val ban = new JobBan(coordinator.context)
  private val arrived = mutable.Set.empty[Holder]
  private val addresses = mutable.Map.empty[Holder, Array[Byte]]
  private val transports = mutable.Map.empty[Holder, String]
  private val taskCounts = mutable.Map.empty[Holder, Int]
  private var connectBy: Option[Deadline] = None
  private var isMustering = false

  /** Leaves the run with a finished plan, or throws and leaves it with the last checkpoint. */
  def finish(): Unit = run.withRequest { request =>
    journal.enter("meeting")
    val token = new Array[Byte](Link.TokenBytes)
    random.nextBytes(token)
    val gang = Gang(coordinator.nextAttempt, shares, slots, token, request)
    val places = holders.zip(slots).flatMap { case (holder, n) => Seq.fill(n)(holder -> holder) }
    val tasks = new PlacedRDD(coordinator.context, places, new GangTask(coordinator.fit, gang))
    muster.acquire()
    isMustering = true
    try {
      coordinator.context.addSparkListener(ban)
      coordinator.run(tasks.setName("Firesteel ranks"), places.indices)(follow)
    } finally {
      if (isMustering) muster.release() else running.decrementAndGet()
      if (!coordinator.context.isStopped) coordinator.context.removeSparkListener(ban)
    }
  }

  private def follow(job: Job): Unit = {
    val arriveBy = settings.slotWait.fromNow
    while (taskCounts.size < holders.length) {
      job.next(needed, if (isMustering) Some(arriveBy) else connectBy) match {
        case Some(report) => handle(job, report)
        case None if isMustering => throw slotsBusy(job)
        case None =>
          job.rollCall(needed)
          val late = holders.filterNot(transports.contains).mkString(", ")
          val limit = settings.connectTimeout.toCoarsest
          throw new UcxUnusable(s"UCX did not connect $late within $limit", mayPass = true)
      }
    }
    coordinator.dismiss()
    leaving.set(job.end)
    // Tasks that are still waiting for a slot would keep the job alive.
    if (taskCounts.values.sum < slots.sum) job.cancel()
  }

  private def noteHowItRan(): Unit = {
    val threads = taskCounts.values.sum * Mailbox.get.env.conf.getInt("spark.task.cpus", 1)
    val transport = transports.values.toList.distinct.sorted.mkString(",")
    if (holders.length == 1) journal.ranOn("none", "none", 1, threads)
    else journal.ranOn("ucx", transport, holders.length, threads)
  }

  private def handle(job: Job, report: Report): Unit = report match {
    case Report.Arrived(holder) =>
      arrived += holder
      if (arrived == needed) {
        isMustering = false
        running.incrementAndGet()
        muster.release()
      }
    case Report.Listening(holder, address) =>
      addresses(holder) = address
      if (addresses.size == holders.length) {
        val order = Order.Connect(job.attempt, holders.map(addresses).toArray)
        holders.foreach(coordinator.roster.tell(_, order))
        connectBy = Some(settings.connectTimeout.fromNow)
      }
    case Report.Connected(holder, transport) =>
      transports(holder) = transport
      if (transports.size == holders.length) connectBy = None
    case Report.Reached(steps) => ban.within(steps.foreach(journal.reached))
    case Report.Checkpoint(plan) =>
      try job.open(plan, holders.head)(run.resumeFrom)
      catch { case _: Parcel.Withdrawn => Log.debug("A newer checkpoint is on its way") }
    case Report.Finished(holder, tasks, usage, plan) =>
      plan.foreach(job.open(_, holder)(run.resumeFrom))
      journal.used(holder, usage)
      taskCounts(holder) = tasks
      noteHowItRan()
    case Report.Failed(holder, error: LinkException) =>
      job.rollCall(needed)
      throw linkFailure(holder, error)
    case failure: Report.Failed => job.fail(failure, needed)
    // Spark has put every task somewhere else.
    case Report.JobEnded(_) if isMustering => throw slotsBusy(job)
    case _ =>
  }

  private def slotsBusy(job: Job): Setback = {
    // This fit will fail if it stays busy, so a frozen executor must not pass for a busy one.
    if (settings.exchange.contains("ucx")) job.rollCall(needed)
    val absent = holders.filterNot(arrived).mkString(", ")
    new SlotsBusy(s"no task slot was free on $absent")
  }

  private def linkFailure(holder: Holder, error: LinkException): Setback =
    holders.lift(error.peer) match {
      case None =>
        new UcxUnusable(s"UCX cannot start on $holder: ${error.getMessage}", mayPass = false, error)
      case Some(peer) =>
        val what = s"$holder could not reach $peer over UCX (${error.getMessage})"
        if (transports.contains(holder)) new Setback(what, error)
        else new UcxUnusable(what, mayPass = true, error)
    }
}

private[runtime] object GangExchange {

  /** Some holder got no task slot in time. */
  final class SlotsBusy(what: String) extends Setback(what)

  /** The ranks could not connect, though all are alive. */
  final class UcxUnusable(what: String, val mayPass: Boolean, cause: Throwable = null)
      extends Setback(what, cause)

  /**
   * One gang gathers at a time, so two never hold slots that the other waits for. A gang that is
   * complete needs nothing more, and ends by itself.
   */
  private val muster = new Semaphore(1, true)
  private val running = new AtomicInteger
  private val leaving = new AtomicReference(Future.unit)
  private val random = new SecureRandom

  def isAnyRunning: Boolean = running.get > 0

  /**
   * A fit returns before its tasks have left their slots. A load that starts meanwhile would pass
   * those executors over, and they would idle for the whole of its fit.
   */
  def awaitLastGang(atMost: FiniteDuration): Unit =
    Job.await(leaving.getAndSet(Future.unit), atMost)
}
