package firesteel.runtime.executor

import scala.concurrent.duration._
import scala.util.control.NonFatal

import org.apache.spark.SparkEnv

import firesteel.Logging.Log
import firesteel.jni.{Lender, Library}
import firesteel.runtime.conf.Collector

/**
 * Tells the library its budget. In a container, that grows by a [[Balloon]] when the library runs short,
 * and shrinks again once the library has freed the memory.
 */
private[executor] object GrowingBudget extends Lender {

  /** Large steps also make the JVM grow, by the buffers that carry their centres. */
  private val Margin = 64L << 20

  /** A step keeps what it has used within this time, since its next round will want it again. */
  private val Patience = 5.seconds
  private val TickMillis = 200L

  /** The budget without the balloon. */
  private var own = 0L

  /** So much of the balloon's room goes to the JVM. */
  private var withheld = 0L
  private var balloon: Option[Balloon] = None
  private var mayGrow = false
  private var isIdle = true
  private var isWatched = false
  private var wasWatched = false

  /** How much of the heap is not resident. */
  def borrowed: Long = synchronized(balloon.fold(0L)(_.bytes))

  /**
   * @param overrun is how far `bytes` go beyond what a container has room for. It is empty if the
   *   budget must not grow.
   */
  def set(env: SparkEnv, bytes: Long, overrun: Option[Long]): Unit = synchronized {
    own = bytes
    withheld = Margin + overrun.getOrElse(0L)
    mayGrow = overrun.nonEmpty && Collector.sparesLargeArrays
    if (mayGrow && borrowed == 0 && !balloon.exists(_.env eq env)) {
      balloon = Some(new Balloon(env))
      Library.get.setLender(this)
    }
    publish()
  }

  /** If so, some of the heap may not be resident, although the JVM has used it. */
  def hasEverBorrowed: Boolean = synchronized(wasWatched)

  def setIdle(idle: Boolean): Unit = synchronized { isIdle = idle }

  override def lend(wanted: Long, needed: Long): Unit = synchronized {
    try
      for (it <- growing) {
        it.inflate(roomFor(needed), isNeeded = true)
        it.inflate(roomFor(wanted).min(optional(it)), isNeeded = false)
      }
    catch { case NonFatal(error) => Log.warn(s"Firesteel cannot borrow from the heap: $error") }
    finally {
      if (borrowed > 0 && !isWatched) watch()
      publish()
    }
  }

  private def growing: Option[Balloon] = balloon.filter(_ => mayGrow)
  private def limitWith(room: Long): Long = own + (room - withheld).max(0)
  private def roomFor(bytes: Long): Long = if (bytes > own) bytes - own + withheld else 0

  /** A driver's program may want all of its heap, and Spark keeps no account of that. */
  private def optional(it: Balloon): Long = if (it.env.executorId == "driver") 0 else it.mostUnused

  private def publish(): Unit = Library.get.setBudget(
    limitWith(borrowed),
    growing.fold(0L)(it => limitWith(optional(it))),
    growing.fold(0L)(it => limitWith(it.most))
  )

  /** A cancelled step frees its memory some time after it has closed, so a thread waits for that. */
  private def watch(): Unit = {
    val thread = new Thread(() => shrinkUntilEmpty(), "Firesteel heap returner")
    thread.setDaemon(true)
    thread.start()
    isWatched = true
    wasWatched = true
  }

  private def shrinkUntilEmpty(): Unit = synchronized {
    var due = Patience.fromNow
    try
      while (borrowed > 0) {
        wait(TickMillis)
        balloon.foreach(_.repair())
        if (isIdle || due.isOverdue()) {
          val kept = Library.get.shrinkBudget(own)
          Library.get.releaseFreePages()
          balloon.foreach(_.deflate(roomFor(kept)))
          publish()
          due = Patience.fromNow
        }
      }
    finally isWatched = false
  }
}
