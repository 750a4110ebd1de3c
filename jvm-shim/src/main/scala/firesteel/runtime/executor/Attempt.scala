package firesteel.runtime.executor

import scala.concurrent.duration._

import org.apache.spark.{TaskContext, TaskKilledException}

import firesteel.jni.{Library, Scope}

/** Holds what the tasks of one Spark job share on one executor. */
private[runtime] final class Attempt(val number: Int) extends AutoCloseable {
  val scope: Scope = new Scope

  private var stopped = false
  private var hasBegun = false
  private var hasFirstLeft = false
  private var tasks = 0
  private var shift = 0
  private var isCheckpointWanted = false
  private var addresses: Option[Array[Array[Byte]]] = None
  private var cancelFlag: Option[Long] = None

  // Loading a plan is slow and talks to the driver, so it must not hold up `close`.
  private val planLock = new Object
  private var loadedPlan: Option[Long] = None

  def isStopped: Boolean = synchronized(stopped)
  def taskCount: Int = synchronized(tasks)

  /** Returns the handle of the flag that stops this attempt's native work. */
  def cancel: Long = synchronized {
    if (cancelFlag.isEmpty) cancelFlag = Some(scope.own(Library.get.newCancel()))
    if (stopped) Library.get.cancel(cancelFlag.get)
    cancelFlag.get
  }

  /** Returns the attempt's plan. Only the first task to ask for it runs `load`. */
  def plan(load: => Long): Long = planLock.synchronized {
    if (loadedPlan.isEmpty) loadedPlan = Some(scope.own(load))
    loadedPlan.get
  }

  /** Counts the calling task during `work`, and tells it whether it was the first to come. */
  def join(work: Boolean => Unit): Unit = {
    val isFirst = changing {
      tasks += 1
      try !hasBegun
      finally hasBegun = true
    }
    try work(isFirst)
    finally
      changing {
        tasks -= 1
        hasFirstLeft ||= isFirst
      }
  }

  def setAddresses(ranks: Array[Array[Byte]]): Unit = changing { addresses = Some(ranks) }

  def awaitTasks(count: Int, atMost: FiniteDuration): Unit = await(atMost)(tasks >= count)

  /** Waits until the first task to [[join]] has left. */
  def awaitFirstTask(): Unit = await(Duration.Inf)(hasFirstLeft)

  /** Waits for every rank's address, and returns `None` if the attempt stops first. */
  def awaitAddresses(): Option[Array[Array[Byte]]] = synchronized {
    await(Duration.Inf)(addresses.nonEmpty)
    addresses
  }

  def awaitStop(atMost: Duration = Duration.Inf): Unit = await(atMost)(false)

  def beginShift(number: Int): Unit = changing { shift = number }

  /** Holds the calling task's slot until a later shift begins, or the attempt stops. */
  def awaitEndOfShift(number: Int): Unit = await(Duration.Inf)(shift > number)

  def askForCheckpoint(): Unit = synchronized { isCheckpointWanted = true }

  /** Tells whether the driver has asked for a checkpoint since the last call. */
  def wantsCheckpoint(): Boolean = synchronized {
    try isCheckpointWanted
    finally isCheckpointWanted = false
  }

  /** Stops the native work, and wakes the tasks that wait. */
  def stop(): Unit = changing {
    if (!stopped) cancelFlag.foreach(Library.get.cancel(_))
    stopped = true
  }

  override def close(): Unit = synchronized {
    stop()
    scope.close()
  }

  private def changing[T](change: => T): T = synchronized {
    try change
    finally notifyAll()
  }

  private def await(atMost: Duration)(isReady: => Boolean): Unit = synchronized {
    val start = System.nanoTime
    def left = atMost - (System.nanoTime - start).nanos
    while (!stopped && !isReady && left > Duration.Zero) {
      Attempt.stopIfKilled()
      wait(left.min(Attempt.KillCheck).toMillis.max(1))
    }
  }
}

private[runtime] object Attempt {

  /** A waiting task wakes this often, because Spark kills a task by setting a flag and wakes nobody. */
  private val KillCheck = 250.millis

  def stopIfKilled(): Unit =
    if (TaskContext.get().isInterrupted()) throw new TaskKilledException("Spark killed the task")
}
