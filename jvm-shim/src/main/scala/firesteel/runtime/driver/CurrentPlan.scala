package firesteel.runtime.driver

import firesteel.Logging.Log
import firesteel.jni.{Library, OverBudgetException, Progress, Scope}
import firesteel.runtime.conf.Settings
import firesteel.runtime.executor.BudgetShare
import firesteel.runtime.rpc.{Algorithm, Mailbox, RemoteBytes, SavedPlan}

/** Holds the driver's latest plan, from which the fit resumes after a failure. */
private[runtime] final class CurrentPlan(algorithm: Algorithm, first: Long, settings: Settings)
    extends AutoCloseable {
  private val scope = new Scope
  private var current = scope.own(first)
  private val budget = BudgetShare.ofDriver(Mailbox.get.env, settings)

  def handle: Long = current
  def progress: Progress = Library.get.progress(current)

  /** Lends `use` the plan in a form that executors can load. */
  def saved[T](use: SavedPlan => T): T = {
    // A result takes about a quarter of what advancing does. A refusal names enough for both.
    if (!canHold(need / 4)) makeRoomToAdvance()
    Scope(bytes => use(SavedPlan(algorithm, RemoteBytes(Library.get.savePlan(current), bytes))))
  }

  /** Only the driver exchange needs this much. */
  def makeRoomToAdvance(): Unit = budget.foreach(it => it.explaining(hold(it, need)))

  def hasRoomFor(checkpoint: RemoteBytes): Boolean = canHold(checkpoint.length)

  /** Moves on to a later plan, given a handle to its saved bytes. */
  def replace(checkpoint: Long): Unit = {
    budget.foreach(it => it.explaining(hold(it, Library.get.countBytes(checkpoint))))
    scope.free(current)
    current = scope.own(algorithm.loadPlan(checkpoint))
    Log.debug(s"Keeping iteration ${progress.iteration}")
  }

  override def close(): Unit = {
    scope.close()
    budget.foreach(_.close())
  }

  private def need: Long = Library.get.driverNeed(current)

  private def hold(budget: BudgetShare, bytes: Long): Unit = {
    budget.open()
    budget.hold(bytes)
  }

  private def canHold(bytes: => Long): Boolean =
    try {
      budget.foreach(hold(_, bytes))
      true
    } catch { case _: OverBudgetException => false }
}
