package firesteel.runtime.driver

import firesteel.Logging.Log
import firesteel.jni.{Library, Progress, Scope}
import firesteel.runtime.conf.Settings
import firesteel.runtime.executor.BudgetShare
import firesteel.runtime.rpc.{Algorithm, Mailbox, RemoteBytes, SavedPlan}

/** Holds the driver's latest plan, from which the fit resumes after a failure. */
private[runtime] final class CurrentPlan(algorithm: Algorithm, first: Long, settings: Settings)
    extends AutoCloseable {
  private val scope = new Scope
  private var current = scope.own(first)
  private val budget = BudgetShare.ofDriver(Mailbox.get.env, settings)
  private var reservation = 0L

  def handle: Long = current
  def progress: Progress = Library.get.progress(current)

  /** Lends `use` the plan in a form that executors can load. */
  def saved[T](use: SavedPlan => T): T = {
    budget.foreach(reserve)
    Scope(bytes => use(SavedPlan(algorithm, RemoteBytes(Library.get.savePlan(current), bytes))))
  }

  /** Moves on to a later plan, given a handle to its saved bytes. */
  def replace(checkpoint: Long): Unit = {
    scope.free(current)
    current = scope.own(algorithm.loadPlan(checkpoint))
    Log.debug(s"Keeping iteration ${progress.iteration}")
  }

  override def close(): Unit = {
    scope.close()
    budget.foreach(_.close())
  }

  private def reserve(budget: BudgetShare): Unit = {
    budget.open()
    scope.free(reservation)
    reservation = scope.own(budget.explaining(Library.get.reserveForDriver(current)))
  }
}
