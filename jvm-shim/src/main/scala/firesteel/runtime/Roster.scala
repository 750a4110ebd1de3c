package firesteel.runtime

import scala.collection.concurrent.TrieMap
import scala.concurrent.{ExecutionContext, Future, blocking}
import scala.concurrent.duration.Deadline
import scala.util.control.NonFatal

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint
import org.apache.spark.scheduler.{SparkListener, SparkListenerExecutorRemoved}

/**
 * The executors that hold something for a fit, and which of them are lost. It calls `changed`, from
 * any thread, when one is lost or answers a ping.
 */
private[runtime] final class Roster(context: SparkContext, fit: FitRef, changed: () => Unit)
    extends SparkListener {
  private val mailbox = Mailbox.get
  private val timeout = fit.settings.timeout
  private val endpoints = TrieMap.empty[Holder, Endpoint]
  private val unanswered = TrieMap.empty[Holder, Deadline]
  @volatile private var losses = Vector.empty[(Holder, String)]
  private var nextPing = (timeout / 4).fromNow

  def enlist(holder: Holder, endpoint: Endpoint): Unit = endpoints(holder) = endpoint
  def endpoint(holder: Holder): Endpoint = endpoints(holder)
  def isLost(holder: Holder): Boolean = losses.exists(_._1 == holder)

  /** Describes the earliest loss among the holders that `matter`. */
  def firstLoss(matter: Holder => Boolean): Option[String] =
    losses.collectFirst { case (holder, why) if matter(holder) => s"$holder was lost ($why)" }

  def tell(holder: Holder, order: Order): Unit =
    try if (!isLost(holder)) mailbox.tell(endpoints(holder), fit.holderRoute, order)
    catch { case NonFatal(error) => Log.debug(s"Cannot reach $holder", error) }

  def tellAll(order: Order): Unit = endpoints.keys.foreach(tell(_, order))

  /** After this, `isSilent` holds for each holder until it has answered or is lost. */
  def pingAll(): Unit = for ((holder, endpoint) <- endpoints if !isLost(holder)) {
    // A dead executor's ping fails at once, but Spark's own news says why it died, so we wait.
    if (!context.isLocal && unanswered.putIfAbsent(holder, timeout.fromNow).isEmpty) {
      val reply = mailbox.ask[Unit](endpoint, fit.holderRoute, Order.Ping, timeout)
      reply.foreach { _ =>
        unanswered -= holder
        changed()
      }(Mailbox.SameThread)
    }
  }

  def isSilent(holder: Holder): Boolean = unanswered.contains(holder)

  /** Pings holders, gives up on those that stay silent, and says when to call again. */
  def watch(): Deadline = {
    if (nextPing.isOverdue()) {
      nextPing = (timeout / 4).fromNow
      pingAll()
    }
    for ((holder, deadline) <- unanswered if deadline.isOverdue()) {
      val reason = s"silent for ${timeout.toCoarsest}, the limit in spark.firesteel.timeout"
      lose(holder, reason)
      Future(blocking(CoreBridge.replaceExecutor(context, holder.id, reason)))(
        ExecutionContext.global
      )
    }
    (nextPing :: unanswered.values.toList).min
  }

  override def onExecutorRemoved(removed: SparkListenerExecutorRemoved): Unit =
    endpoints.keys.filter(_.id == removed.executorId).foreach(lose(_, removed.reason))

  private def lose(holder: Holder, reason: String): Unit = {
    synchronized(if (!isLost(holder)) losses :+= (holder -> reason))
    unanswered -= holder
    changed()
  }
}
