package firesteel.runtime

import scala.concurrent.duration._

import org.apache.spark.{TaskContext, TaskKilledException}

import firesteel.jni.{Library, Scope}

/**
 * What the tasks of one Spark job share on one executor. Closing it stops their native work and
 * wakes those that wait.
 */
private[runtime] final class Attempt(val number: Int) extends AutoCloseable {
  val scope: Scope = new Scope

  private var over = false
  private var hasBegun = false
  private var tasks = 0
  private var addresses: Option[Array[Array[Byte]]] = None
  private var cancelFlag: Option[Long] = None

  // Loading a plan is slow and talks to the driver, so it must not hold up `close`.
  private val planLock = new Object
  private var plan: Option[Long] = None

  def isOver: Boolean = synchronized(over)
  def taskCount: Int = synchronized(tasks)

  /** The handle of the flag that stops this attempt's native work. */
  def cancel: Long = synchronized {
    if (cancelFlag.isEmpty) cancelFlag = Some(scope.own(Library.get.newCancel()))
    cancelFlag.get
  }

  /** The plan that the driver sent, loaded once for all tasks here. */
  def load(request: Request, holding: Holding): Long = planLock.synchronized {
    if (plan.isEmpty) {
      val timeout = holding.fit.settings.timeout
      plan = Some(
        scope.own(Parcel.open(request.plan, holding.driver, timeout)(request.algorithm.loadPlan))
      )
    }
    plan.get
  }

  /** Counts the calling task during `work`, and tells it whether it was the first to come. */
  def join(work: Boolean => Unit): Unit = {
    val isFirst = changing {
      tasks += 1
      try !hasBegun
      finally hasBegun = true
    }
    try work(isFirst)
    finally changing(tasks -= 1)
  }

  def introduce(ranks: Array[Array[Byte]]): Unit = changing { addresses = Some(ranks) }

  def awaitTasks(count: Int, atMost: FiniteDuration): Unit = park(atMost)(tasks >= count)

  /** Every rank's address, or `None` if the attempt ends first. */
  def awaitAddresses(): Option[Array[Array[Byte]]] = synchronized {
    park(Duration.Inf)(addresses.nonEmpty)
    addresses
  }

  def awaitEnd(atMost: Duration = Duration.Inf): Unit = park(atMost)(false)

  override def close(): Unit = changing {
    if (!over) cancelFlag.foreach(Library.get.cancel(_))
    over = true
    scope.close()
  }

  private def changing[T](change: => T): T = synchronized {
    try change
    finally notifyAll()
  }

  private def park(atMost: Duration)(isReady: => Boolean): Unit = synchronized {
    val start = System.nanoTime
    def left = atMost - (System.nanoTime - start).nanos
    while (!over && !isReady && left > Duration.Zero) {
      Attempt.stopIfKilled()
      wait(left.min(Attempt.KillCheck).toMillis.max(1))
    }
  }
}

private[runtime] object Attempt {

  /** Spark kills a single task by setting a flag, and wakes nobody. */
  private val KillCheck = 250.millis

  def stopIfKilled(): Unit =
    if (TaskContext.get().isInterrupted()) throw new TaskKilledException("Spark killed the task")
}
