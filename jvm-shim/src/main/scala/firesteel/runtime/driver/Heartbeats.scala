package firesteel.runtime.driver

import java.util.concurrent.{CountDownLatch, TimeUnit}

import scala.collection.mutable
import scala.concurrent.{ExecutionContext, Future, blocking}
import scala.concurrent.duration._
import scala.util.control.NonFatal

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.CoreBridge

import firesteel.Logging.Log
import firesteel.runtime.rpc.Mailbox

/**
 * Pings the executors during a step, and replaces any that is silent for `timeout`. The step may depend
 * on any of them, if only for a shuffle's output or a cached block. This has a thread of its own, so it
 * keeps the time-out whatever the step's thread is waiting for.
 */
private[firesteel] final class Heartbeats private (context: SparkContext, timeout: FiniteDuration) {
  import Heartbeats._

  private val ended = new CountDownLatch(1)
  private val tick = (timeout / 20).max(1.milli).min(1.second)
  @volatile private var holders: Option[Holders] = None

  /** This says how long each executor has left a ping unanswered. It is also the lock for `replaced`. */
  private val silence = mutable.Map.empty[String, FiniteDuration]
  private val replaced = mutable.Set.empty[String]

  /** Watches the executors of a new load, in place of those of any earlier one. */
  private[driver] def watch(next: Holders): Unit = holders = Some(next)

  /** After this, `isSilent` holds for each executor until it has answered or is replaced. */
  private[driver] def pingAll(): Unit = if (!context.isLocal) {
    val own = holders.fold(Map.empty[String, () => Future[Any]])(_.pings)
    val registered = CoreBridge.executors(context).keySet
    val watched = silence.synchronized {
      val watched = (own.keySet ++ registered).filterNot(replaced)
      // An executor that has died is no longer among them, and Spark's own event says why it died.
      silence --= silence.keys.filterNot(watched).toList
      watched.foreach(silence.getOrElseUpdate(_, Duration.Zero))
      watched
    }
    for (executor <- watched) {
      val reply = own.get(executor).fold(CoreBridge.ping(context, executor, timeout))(_())
      reply.foreach { _ =>
        silence.synchronized(silence -= executor)
        holders.foreach(_.answered())
      }(Mailbox.SameThread)
    }
  }

  private[driver] def isSilent(executor: String): Boolean =
    silence.synchronized(silence.contains(executor))

  private def beat(): Unit = {
    var nextPing = (timeout / 4).fromNow
    while (!ended.await(tick.toNanos, TimeUnit.NANOSECONDS) && !context.isStopped) {
      try {
        countSilence().foreach(replace)
        if (nextPing.isOverdue()) {
          nextPing = (timeout / 4).fromNow
          pingAll()
        }
      } catch { case NonFatal(error) => Log.debug("Cannot ping the executors", error) }
    }
  }

  /**
   * Returns the executors whose time is up. It counts ticks and not the clock's time, since a pause of
   * the driver says nothing about them.
   */
  private def countSilence(): List[String] = silence.synchronized {
    for ((executor, time) <- silence.toList) silence(executor) = time + tick
    silence.toList.collect { case (executor, time) if time > timeout => executor }
  }

  private def replace(executor: String): Unit = {
    val reason = s"silent for ${timeout.toCoarsest}, the limit in spark.firesteel.timeout"
    // The loss comes first, so that nobody who waits on `isSilent` takes this for an answer.
    holders.foreach(_.fellSilent(executor, reason))
    silence.synchronized {
      replaced += executor
      silence -= executor
    }
    Future(blocking(CoreBridge.replaceExecutor(context, executor, reason)))(ExecutionContext.global)
  }
}

private[firesteel] object Heartbeats {

  /**
   * Stands for the executors that hold a step's rows. They are pinged at their mailboxes, because
   * Spark forgets the block manager of a dead executor and of some live ones alike. Any thread may
   * call the methods.
   */
  private[driver] trait Holders {

    /** Returns a way to ping each holder that is not lost, by its id. */
    def pings: Map[String, () => Future[Any]]
    def answered(): Unit
    def fellSilent(executor: String, reason: String): Unit
  }

  def during[T](context: SparkContext, timeout: FiniteDuration)(body: Heartbeats => T): T = {
    val heartbeats = new Heartbeats(context, timeout)
    try {
      if (!context.isLocal) {
        val thread = new Thread(() => heartbeats.beat(), "Firesteel heartbeats")
        thread.setDaemon(true)
        thread.start()
      }
      body(heartbeats)
    } finally heartbeats.ended.countDown()
  }
}
