package firesteel.runtime.gang

import scala.collection.concurrent.TrieMap
import scala.collection.mutable
import scala.concurrent.duration.Deadline

import org.apache.spark.firesteelbridge.SchedulerBridge

import firesteel.Logging.Log
import firesteel.jni.{Link, LinkException, Transport}
import firesteel.runtime.conf.TaskSlots
import firesteel.runtime.driver.{CurrentPlan, Job, LoadedRows, PlacedRDD}
import firesteel.runtime.executor.PartitionGroup
import firesteel.runtime.failure.RecoverableFailure
import firesteel.runtime.rpc.{AttemptReport, Command, ExecutorRef, Report}

/**
 * Runs all remaining rounds as one Spark job, with one rank on each executor that has rows. The ranks
 * talk over `transport`, which only a lone rank can do without. The driver passes their addresses
 * around, and keeps their checkpoints.
 */
private[runtime] final class GangExchange(
    rows: LoadedRows,
    plan: CurrentPlan,
    transport: Option[Transport],
    fairShare: FairShare
) {
  import GangExchange._

  private val coordinator = rows.coordinator
  private val settings = coordinator.settings
  private val groups = rows.byExecutor.map(PartitionGroup.of)
  private val executors = groups.map(_.executor)
  private val needed = executors.toSet
  private val slots = executors.map(executor => TaskSlots.of(coordinator.context, executor.id))

  private val used = transport.filter(_ => executors.length > 1)

  private val started = mutable.Set.empty[ExecutorRef]
  private val addresses = mutable.Map.empty[ExecutorRef, Array[Byte]]

  /** Each rank that has connected is kept with the name of what it uses, such as `tls/tcp`. */
  private val connected = mutable.Map.empty[ExecutorRef, String]
  private val taskCounts = mutable.Map.empty[ExecutorRef, Int]
  private var connectBy: Option[Deadline] = None

  /** Finishes the plan, or leaves its last checkpoint if it throws or makes way for other jobs. */
  def run(): Unit = plan.saved { savedPlan =>
    rows.recorder.enter("meeting")
    val gang = Gang(coordinator.nextAttempt, groups, slots, used, Link.newToken(), savedPlan)
    val task = new GangTask(coordinator.fit, gang)
    val tasks = PlacedRDD.inSlots(coordinator.context, executors, slots.map(_.count), task)
    val turn = GangScheduler.awaitTurn(coordinator.cancellation)
    try
      coordinator.events.observing(stopWhenOver(gang.attempt)) {
        coordinator.run(tasks.setName("Firesteel ranks"), tasks.partitions.indices) { job =>
          follow(job, turn, new Preemption(coordinator, fairShare, gang, job))
        }
      }
    finally turn.close()
  }

  /**
   * The slots must come free even while the thread of the fit is held up in the user's listener,
   * because that may be waiting for a job of its own.
   */
  private def stopWhenOver(attempt: Int): Option[AttemptReport] => Unit = {
    val unfinished = TrieMap(executors.map(_ -> (())): _*)
    event => {
      val isOver = event match {
        case Some(AttemptReport(`attempt`, report: Report.Finished)) =>
          (unfinished -= report.executor).isEmpty
        case Some(AttemptReport(`attempt`, _: Report.Failed)) => true
        case _ => needed.exists(coordinator.executors.isLost)
      }
      if (isOver) coordinator.stopTasks(attempt)
    }
  }

  private def follow(job: Job, turn: GangScheduler.Turn, preemption: Preemption): Unit = {
    val slotsBy = settings.slotWait.fromNow
    var startBy = slotsBy
    var isMakingWay = false
    while (taskCounts.size < executors.length && !isMakingWay) {
      val limit = if (turn.hasStarted) connectBy else Some(startBy)
      job.next(needed, (limit.toList ++ preemption.nextLook).sorted.headOption) match {
        case None if !limit.exists(_.isOverdue()) =>
        // A task that has its slot may still be slow to start, and trying again would not speed it up.
        case None if startBy == slotsBy && !turn.hasStarted && hasSlots(job) =>
          startBy = settings.timeout.fromNow
        // If the job has ended, Spark has put every task somewhere else.
        case None | Some(Report.JobEnded(_)) if !turn.hasStarted => throw slotsBusy(job)
        case None => throw connectTimedOut(job)
        case Some(report) => handle(job, report, preemption)
      }
      if (started == needed) turn.markStarted()
      isMakingWay = started.nonEmpty && taskCounts.isEmpty && preemption.mustStop(turn.hasStarted)
    }
    if (!turn.hasStarted) throw slotsBusy(job)
    coordinator.endAttempt()
    if (isMakingWay) {
      if (connected.nonEmpty || used.isEmpty) recordHowItRan()
      preemption.awaitFreeSlots()
    } else {
      GangScheduler.markLeaving(job)
      // Tasks that are still waiting for a slot would keep the job alive.
      if (taskCounts.values.sum < slots.map(_.count).sum && !preemption.hasShared) job.cancel()
    }
  }

  private def handle(job: Job, report: Report, preemption: Preemption): Unit = report match {
    case Report.Started(executor) => started += executor
    case Report.Listening(executor, address) =>
      addresses(executor) = address
      if (addresses.size == executors.length) {
        val connect = Command.Connect(job.attempt, executors.map(addresses).toArray)
        executors.foreach(coordinator.executors.tell(_, connect))
        connectBy = Some(settings.connectTimeout.fromNow)
      }
    case Report.Connected(executor, name) =>
      connected(executor) = name
      if (connected.size == executors.length) connectBy = None
    case Report.Reached(steps) => steps.foreach(rows.recorder.reached)
    case Report.Checkpoint(bytes) if !plan.hasRoomFor(bytes) =>
      Log.debug("The driver has no room for a checkpoint")
    case Report.Checkpoint(bytes) =>
      if (job.fetch(bytes, executors.head)(plan.replace).nonEmpty) preemption.checkpointKept()
      else Log.debug("A newer checkpoint is on its way")
    case Report.Finished(executor, tasks, metrics, bytes) =>
      bytes.foreach(job.fetchOrFail(_, executor)(plan.replace))
      rows.recorder.record(executor, metrics)
      taskCounts(executor) = tasks
      recordHowItRan()
    case Report.Failed(executor, error: LinkException) =>
      job.checkAlive(needed)
      throw linkFailure(executor, error)
    case failure: Report.Failed => job.fail(failure, needed)
    case _ =>
  }

  private def recordHowItRan(): Unit = {
    val threads = executors.zip(slots).flatMap { case (executor, slots) =>
      taskCounts.get(executor).map(slots.threads)
    }
    val names = connected.values.toList.distinct.sorted.mkString(",")
    if (used.isEmpty) rows.recorder.ranOn("none", "none", 1, threads.sum)
    else rows.recorder.ranOn(used.get.name, names, executors.length, threads.sum)
  }

  private def hasSlots(job: Job): Boolean = {
    val running = SchedulerBridge.executorsOfJob(coordinator.context, job.id)
    executors.forall(executor => running(executor.id))
  }

  private def slotsBusy(job: Job): RecoverableFailure = {
    // This fit will fail if it stays busy, so a frozen executor must not pass for a busy one.
    if (settings.exchange.nonEmpty) job.checkAlive(needed)
    new SlotsBusy(s"no task slot was free on ${executors.filterNot(started).mkString(", ")}")
  }

  private def connectTimedOut(job: Job): RecoverableFailure = {
    job.checkAlive(needed)
    val late = executors.filterNot(connected.contains).mkString(", ")
    val limit = settings.connectTimeout.toCoarsest
    new CannotConnect(s"${used.get.title} did not connect $late within $limit")
  }

  private def linkFailure(executor: ExecutorRef, error: LinkException): RecoverableFailure =
    executors.lift(error.peer) match {
      case None =>
        new CannotStart(s"${used.get.title} cannot start on $executor: ${error.getMessage}", error)
      case Some(peer) =>
        val what = s"$executor could not reach $peer over ${used.get.title} (${error.getMessage})"
        if (connected.contains(executor)) new RecoverableFailure(what, error)
        else new CannotConnect(what, error)
    }
}

private[runtime] object GangExchange {

  /** Some executor got no task slot in time. */
  final class SlotsBusy(what: String) extends RecoverableFailure(what)

  /** Some executor lacks what the transport needs, and will still lack it next time. */
  final class CannotStart(what: String, cause: Throwable) extends RecoverableFailure(what, cause) {
    override def sparesTasks: Boolean = true
  }

  /** The ranks could not connect, though all are alive. */
  final class CannotConnect(what: String, cause: Throwable = null)
      extends RecoverableFailure(what, cause) {
    override def sparesTasks: Boolean = true
  }
}
