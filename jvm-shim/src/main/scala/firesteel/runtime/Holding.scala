package firesteel.runtime

import java.util.concurrent.CancellationException

import scala.collection.mutable

import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint

import firesteel.jni.{Library, Scope}

/**
 * What one executor holds for one fit, until the driver releases it.
 *
 * Spark's cache does not own the rows: a cached input that overflows would evict them in the middle
 * of the load that reads it.
 */
private[runtime] final class Holding private (val fit: FitRef, mailbox: Mailbox)
    extends Mailbox.Recipient {
  val scope: Scope = new Scope

  /** By their partitions. They outlive a round because they hold what speeds up the next one. */
  private val workers = mutable.Map.empty[Vector[Long], Long]
  private var current: Option[Attempt] = None
  private var lastOver = 0

  lazy val store: Long = {
    val conf = mailbox.env.conf
    val budget = fit.settings.memory.getOrElse(MemoryBudget.automatic(conf))
    Library.get.configure(budget, fit.settings.logLevel)
    val encrypt = conf.getBoolean("spark.io.encryption.enabled", defaultValue = false)
    scope.own(Library.get.newStore(CoreBridge.localDirectories(mailbox.env), encrypt))
  }

  def here: Holder = mailbox.here
  def driver: Endpoint = mailbox.driver(fit)

  def report(attempt: Attempt, report: Report): Unit =
    mailbox.tell(driver, fit.driverRoute, News(attempt.number, report))

  /** The attempt with this number, which ends all before it, unless it is over itself. */
  def attempt(number: Int): Option[Attempt] = synchronized {
    dismiss(number - 1)
    if (number > lastOver && current.isEmpty) current = Some(new Attempt(number))
    current.filter(_.number == number)
  }

  def worker(plan: Long, partitions: Vector[Long]): Long = synchronized {
    if (!workers.contains(partitions)) {
      dropWorkers(partitions)
      val instructionSet = fit.settings.instructionSet.orNull
      workers(partitions) =
        scope.own(Library.get.newWorker(plan, partitions.toArray, instructionSet))
    }
    workers(partitions)
  }

  def usage(plan: Long, worker: Long): Usage = {
    val library = Library.get
    Usage(
      worker,
      library.effort(plan, worker),
      library.memoryUse().peak,
      library.spilledBytes(store)
    )
  }

  override def receive(message: Any, sender: Endpoint): Option[Any] = {
    message match {
      case Order.Connect(number, addresses) => attempt(number).foreach(_.introduce(addresses))
      case Order.Dismiss(number) => dismiss(number)
      case Order.Drop(partitions) =>
        dropWorkers(partitions)
        partitions.foreach(scope.free)
      case Order.Release => close()
      case _ =>
    }
    Some(())
  }

  override def close(): Unit = {
    mailbox.close(fit.holderRoute)
    dismiss(Int.MaxValue)
    scope.close()
  }

  private def dismiss(number: Int): Unit = synchronized {
    lastOver = lastOver.max(number)
    current.filter(_.number <= lastOver).foreach { attempt =>
      current = None
      attempt.close()
    }
  }

  private def dropWorkers(partitions: Vector[Long]): Unit = synchronized {
    val dropped = partitions.toSet
    workers.keys.filter(_.exists(dropped)).toList.flatMap(workers.remove).foreach(scope.free)
  }
}

private[runtime] object Holding {

  /** This executor's holding, or `None` if the fit has ended. */
  def of(fit: FitRef): Option[Holding] = synchronized {
    val mailbox = Mailbox.get
    mailbox.recipient(fit.holderRoute).collect { case holding: Holding => holding }.orElse {
      // The route opens first, so that a release cannot overtake the driver's reply.
      val holding = new Holding(fit, mailbox)
      mailbox.open(fit.holderRoute, holding)
      var lastOver: Option[Int] = None
      try {
        val timeout = fit.settings.timeout
        lastOver =
          mailbox.askAndWait[Int](holding.driver, fit.driverRoute, Enlist(mailbox.here), timeout)
      } finally lastOver.fold(holding.close())(holding.dismiss)
      lastOver.map(_ => holding)
    }
  }

  def require(fit: FitRef): Holding =
    of(fit).getOrElse(throw new CancellationException("the fit has ended"))
}
