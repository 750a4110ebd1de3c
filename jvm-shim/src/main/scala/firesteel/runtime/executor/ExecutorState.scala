package firesteel.runtime.executor

import java.util.concurrent.CancellationException

import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint

import firesteel.jni.{Library, Scope}
import firesteel.runtime.conf.SparkSettings
import firesteel.runtime.rpc._

/**
 * Holds one executor's rows and worker for one fit, until the driver releases them.
 *
 * Spark's cache does not own the rows: a cached input that overflows would evict them in the middle
 * of the load that reads it.
 */
private[runtime] final class ExecutorState private (val fit: FitRef, mailbox: Mailbox)
    extends Mailbox.Recipient {
  val scope: Scope = new Scope
  val here: ExecutorRef = ExecutorState.here

  private val workers = new WorkerCache(scope.free)
  private var current: Option[Attempt] = None
  private var lastEnded = 0

  private val budget = BudgetShare.ofFit(mailbox.env, fit.settings)

  /** Tasks take this lock to answer, since side by side they would each need the working memory. */
  val answering: AnyRef = new Object

  lazy val store: Long = {
    budget.open()
    val encrypts = new SparkSettings(mailbox.env.conf).encryptsSpills
    scope.own(Library.get.newStore(CoreBridge.localDirectories(mailbox.env), encrypts))
  }

  def report(attempt: Attempt, report: Report): Unit = {
    val explained = report match {
      case Report.Failed(_, error) => failure(error)
      case other => other
    }
    mailbox.tell(driver, fit.driverRoute, AttemptReport(attempt.number, explained))
  }

  def failure(error: Throwable): Report = Report.Failed(here, budget.explain(error))

  /** Ends all earlier attempts and returns this one, or `None` if it has ended too. */
  def attempt(number: Int): Option[Attempt] = synchronized {
    endAttempt(number - 1)
    if (number > lastEnded && current.isEmpty) current = Some(new Attempt(number))
    current.filter(_.number == number)
  }

  /** Returns the handles of the plan that the driver sent, and of a worker for it on `partitions`. */
  def planAndWorker(attempt: Attempt, saved: SavedPlan, partitions: Vector[Long]): (Long, Long) = {
    budget.review(saved.bytes.length)
    val plan = attempt.plan {
      RemoteBytes
        .fetch(saved.bytes, driver, fit.settings.timeout)(saved.algorithm.loadPlan)
        .getOrElse(throw new CancellationException("the driver has moved on to another plan"))
    }
    val worker = workers.getOrCreate(saved.algorithm, partitions) {
      scope.own(Library.get.newWorker(plan, partitions.toArray, fit.settings.instructionSet.orNull))
    }
    (plan, worker)
  }

  /** From its first round on, a worker has room for the plan. */
  def beginRounds(): Unit = budget.release()

  def metrics(plan: Long, worker: Long): WorkerMetrics = {
    val library = Library.get
    WorkerMetrics(
      worker,
      library.effort(plan, worker),
      library.memoryUse().peak,
      library.spilledBytes(store)
    )
  }

  override def receive(message: Any, sender: Endpoint): Option[Any] = {
    message match {
      case Command.Connect(number, addresses) => attempt(number).foreach(_.setAddresses(addresses))
      case Command.BeginShift(number, shift) => attempt(number).foreach(_.beginShift(shift))
      case Command.Checkpoint(number) => attempt(number).foreach(_.askForCheckpoint())
      case Command.StopTasks(number) => attempt(number).foreach(_.stop())
      case Command.EndAttempt(number) => endAttempt(number)
      case Command.Drop(partitions) =>
        workers.drop(partitions)
        partitions.foreach(scope.free)
      case Command.Release => close()
      case _ =>
    }
    Some(())
  }

  override def close(): Unit = {
    mailbox.close(fit.executorRoute)
    endAttempt(Int.MaxValue)
    scope.close()
    budget.close()
  }

  private def driver: Endpoint = mailbox.onDriver(fit.driver)

  private def endAttempt(number: Int): Unit = synchronized {
    lastEnded = lastEnded.max(number)
    current.filter(_.number <= lastEnded).foreach { attempt =>
      current = None
      attempt.close()
    }
  }
}

private[runtime] object ExecutorState {

  /** Returns the executor that runs the calling task. */
  def here: ExecutorRef = {
    val env = Mailbox.get.env
    ExecutorRef(env.executorId, CoreBridge.host(env))
  }

  /** Returns this executor's state for `fit`, or `None` if the fit has ended. */
  def of(fit: FitRef): Option[ExecutorState] = synchronized {
    val mailbox = Mailbox.get
    mailbox.recipient(fit.executorRoute).collect { case state: ExecutorState => state }.orElse {
      // The route opens first, so that a release cannot overtake the driver's reply.
      val state = new ExecutorState(fit, mailbox)
      mailbox.open(fit.executorRoute, state)
      var lastEnded: Option[Int] = None
      try {
        val timeout = fit.settings.timeout
        lastEnded =
          mailbox.askAndWait[Int](state.driver, fit.driverRoute, Register(state.here), timeout)
      } finally lastEnded.fold(state.close())(state.endAttempt)
      lastEnded.map(_ => state)
    }
  }
}
