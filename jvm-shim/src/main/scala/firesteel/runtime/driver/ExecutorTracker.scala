package firesteel.runtime.driver

import scala.collection.concurrent.TrieMap
import scala.concurrent.Future
import scala.concurrent.duration._
import scala.util.control.NonFatal

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.SchedulerBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint

import firesteel.Logging.Log
import firesteel.runtime.failure.{ExecutorTakenAway, RecoverableFailure}
import firesteel.runtime.rpc.{Command, ExecutorRef, FitRef, Mailbox}

/**
 * Knows the executors that hold something for a fit, and which of them are lost. It calls
 * `changed`, from any thread, when one is lost or answers a ping.
 */
private[runtime] final class ExecutorTracker(
    context: SparkContext,
    fit: FitRef,
    heartbeats: Heartbeats,
    changed: () => Unit
) extends Heartbeats.Holders
    with AutoCloseable {
  import ExecutorTracker._

  private val mailbox = Mailbox.get
  private val endpoints = TrieMap.empty[ExecutorRef, Endpoint]

  /** These executors are being decommissioned, and so are lost to the fit, but they still run. */
  private val leaving = TrieMap.empty[ExecutorRef, Unit]
  @volatile private var losses = Vector.empty[Loss]
  @volatile private var isClosed = false
  private var nextLook = Deadline.now

  private val subscription = ExecutorRemovals.of(context).subscribe { removed =>
    for (executor <- endpoints.keys if executor.id == removed.executorId) {
      leaving -= executor
      lose(Loss(executor, removed.reason, LossReasons.isTakenAway(removed.reason)))
    }
  }

  heartbeats.watch(this)

  def register(executor: ExecutorRef, endpoint: Endpoint): Unit = endpoints(executor) = endpoint
  def endpoint(executor: ExecutorRef): Endpoint = endpoints(executor)
  def isLost(executor: ExecutorRef): Boolean = losses.exists(_.executor == executor)

  /** Describes the earliest loss among `executors`. */
  def firstLoss(executors: Set[ExecutorRef]): Option[String] =
    losses.find(loss => executors(loss.executor)).map(_.toString)

  /** Returns the earliest loss among `executors`, and prefers one that counts as a retry. */
  def lossAmong(executors: Set[ExecutorRef]): Option[RecoverableFailure] = {
    val (takenAway, failed) =
      losses.filter(loss => executors(loss.executor)).partition(_.isTakenAway)
    failed.headOption
      .map(loss => new RecoverableFailure(loss.toString))
      .orElse(takenAway.headOption.map(loss => new ExecutorTakenAway(loss.toString)))
  }

  def throwIfLost(executors: Set[ExecutorRef]): Unit = lossAmong(executors).foreach(throw _)

  def tell(executor: ExecutorRef, command: Command): Unit =
    try {
      if (!isLost(executor) || leaving.contains(executor))
        mailbox.tell(endpoints(executor), fit.executorRoute, command)
    } catch { case NonFatal(error) => Log.debug(s"Cannot reach $executor", error) }

  def tellAll(command: Command): Unit = endpoints.keys.foreach(tell(_, command))

  /** After this, `isSilent` holds for each executor until it has answered or is lost. */
  def pingAll(): Unit = heartbeats.pingAll()

  def isSilent(executor: ExecutorRef): Boolean =
    heartbeats.isSilent(executor.id) && !isLost(executor)

  override def pings: Map[String, () => Future[Any]] = {
    def ping(endpoint: Endpoint): () => Future[Any] =
      () => mailbox.ask[Unit](endpoint, fit.executorRoute, Command.Ping, fit.settings.timeout)
    endpoints.toMap.collect {
      case (it, endpoint) if !isClosed && !isLost(it) => it.id -> ping(endpoint)
    }
  }

  override def answered(): Unit = changed()

  override def fellSilent(id: String, reason: String): Unit =
    for (executor <- endpoints.keys if executor.id == id)
      lose(Loss(executor, reason, isTakenAway = false))

  override def close(): Unit = {
    subscription.close()
    isClosed = true
  }

  /** Treats decommissioned executors as lost, since a running rank would keep them from exiting. */
  def leaveDecommissioned(): Unit = if (nextLook.isOverdue()) {
    nextLook = LookInterval.fromNow
    for (executor <- endpoints.keys if !isLost(executor)) {
      if (SchedulerBridge.isDecommissioned(context, executor.id)) {
        leaving(executor) = ()
        lose(Loss(executor, "Spark is decommissioning it", isTakenAway = true))
      }
    }
  }

  private def lose(loss: Loss): Unit = {
    synchronized(if (!isLost(loss.executor)) losses :+= loss)
    changed()
  }
}

private object ExecutorTracker {

  /** The scheduler is polled this often, because Spark sends no event when decommissioning begins. */
  private val LookInterval = 500.millis

  private final case class Loss(executor: ExecutorRef, reason: String, isTakenAway: Boolean) {
    override def toString: String = s"$executor was lost ($reason)"
  }
}
