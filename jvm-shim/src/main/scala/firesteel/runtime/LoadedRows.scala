package firesteel.runtime

import java.util.Arrays

import scala.annotation.tailrec
import scala.collection.mutable

import org.apache.spark.SparkException
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel

import firesteel.jni.{Library, Progress}

/** A data set in the executors' native memory. Any number of plans can run on one load. */
private[firesteel] final class LoadedRows private (
    source: RowSource,
    private[runtime] val coordinator: Coordinator,
    private[runtime] val journal: Journal
) {
  import LoadedRows._

  private val roster = coordinator.roster
  private val input = source.rows
  private val tickets = Array.fill[Option[Ticket]](input.getNumPartitions)(None)

  /**
   * The cached RDD that each ticket came from. It owns nothing; it is what keeps dynamic allocation
   * from taking the executor away between jobs.
   */
  private val pins = mutable.Map.empty[Int, RDD[_]]
  private val cached = mutable.Set.empty[RDD[_]]

  /** False once a second copy of a partition has differed from the first. */
  private[runtime] var isRepeatable: Boolean = true

  /** False once UCX has failed to start or connect; later plans do not wait for it again. */
  private[runtime] var mayUseUcx: Boolean =
    coordinator.settings.exchange.contains("ucx") ||
      !Settings.isNetworkEncrypted(Mailbox.get.env.conf)

  def rowCount: Long = held.map(_.rows).sum
  def columns: Int = held.map(_.columns).foldLeft(0)(_ max _)
  def summaries: Array[Array[Byte]] = held.map(_.summary).toArray
  def report: RunReport = journal.report
  def startNewReport(): Unit = journal.startNewReport()

  /** Runs `plan`, which it takes over, to its end, and lends `read` the finished plan. */
  def run[T](algorithm: Algorithm, plan: Long)(read: Long => T): T = {
    val run = new Run(this, algorithm, plan)
    try read(run.finish())
    finally run.close()
  }

  /** Each holder's tickets. The order of holders is the order of ranks. */
  private[runtime] def byHolder: Vector[Vector[Ticket]] =
    held.groupBy(_.holder).values.toVector.sortBy(_.head.partition)

  private[runtime] def ticket(partition: Int): Ticket = tickets(partition).get

  /** Loads the partitions that no live executor holds. */
  @tailrec private[runtime] def complete(): Unit = {
    val missing = tickets.indices.filter(tickets(_).forall(ticket => roster.isLost(ticket.holder)))
    if (missing.nonEmpty) {
      journal.loading()
      val lostBefore = held.map(_.holder).filter(roster.isLost).toSet
      load(missing, None)((_, _, _) => ())
      val holders = held.map(_.holder).toSet -- lostBefore
      roster.firstLoss(holders).foreach(loss => journal.survive(new Setback(loss)))
      complete()
    }
  }

  /**
   * Loads `partitions` wherever Spark has room, and lets `round` answer for each in the same task.
   * `accept` gets each ticket and its answer, unless the new copy was rejected.
   */
  private[runtime] def load(partitions: Seq[Int], round: Option[RoundTask])(
      accept: (Job, Ticket, Report) => Unit
  ): Unit = {
    val loaded = input
      .mapPartitionsWithIndex(new LoadTask(coordinator.fit, source.format))
      .setName("Firesteel tickets")
      .persist(StorageLevel.MEMORY_ONLY)
    cached += loaded
    val tasks = round.fold(loaded)(task => loaded.map(new AnswerAfterLoad(task)))
    coordinator.run(tasks, partitions) { job =>
      // Spark itself repeats the tasks of an executor that is lost meanwhile.
      for (_ <- partitions) job.next(needed = Set.empty).foreach {
        case Report.Loaded(ticket, answer) =>
          if (admit(ticket)) {
            pins(ticket.partition) = loaded
            answer.foreach(accept(job, ticket, _))
          }
        case Report.BadRow(partition, error) =>
          throw source.refusal(partition, error)
        case failure: Report.Failed => job.fail(failure, Set(failure.holder))
        case other => throw new IllegalStateException(s"a load ended with $other")
      }
    }
    uncache(cached.toSet -- pins.values)
  }

  private def held: Vector[Ticket] = tickets.iterator.flatMap(_.iterator).toVector

  /** Keeps one copy of each partition, and never one that differs from the first. */
  private def admit(ticket: Ticket): Boolean = {
    def drop(copy: Ticket): Unit = roster.tell(copy.holder, Order.Drop(Vector(copy.handle)))
    tickets(ticket.partition) match {
      case Some(first) if !Arrays.equals(first.summary, ticket.summary) =>
        if (roster.isLost(first.holder))
          throw new StartOver(s"partition ${ticket.partition} was lost")
        if (isRepeatable)
          Log.warn(
            "The input differs when it is computed again, so its rows cannot move to idle executors"
          )
        isRepeatable = false
        drop(ticket)
        false
      case first =>
        first.foreach(drop)
        tickets(ticket.partition) = Some(ticket)
        true
    }
  }

  private def uncache(rdds: Set[RDD[_]]): Unit = {
    cached --= rdds
    if (!coordinator.context.isStopped) rdds.foreach(_.unpersist(blocking = false))
  }
}

private[firesteel] object LoadedRows {

  /**
   * Loads `source`, lends it to `use`, and frees it on every path. If a lost partition comes back
   * with other rows, everything starts again from a new load. `watcher` hears each step, on the
   * calling thread; if it throws, the work ends.
   */
  def using[T](source: RowSource, settings: Settings, watcher: Progress => Unit = _ => ())(
      use: LoadedRows => T
  ): T = {
    Library.get
    OwnJar.ship(source.rows.sparkContext)
    GangExchange.awaitLastGang(settings.slotWait)
    val journal = new Journal(settings.maxRetries, watcher)
    def once(): Option[T] = {
      journal.loading()
      val coordinator = new Coordinator(source.rows.sparkContext, settings)
      try {
        val rows = new LoadedRows(source, coordinator, journal)
        try {
          rows.complete()
          CoreBridge.writeCheckpoints(rows.input)
          Some(use(rows))
        } catch {
          case error: SparkException =>
            throw journal.explain(error, rows.roster.firstLoss(rows.held.map(_.holder).toSet))
        } finally rows.uncache(rows.cached.toSet)
      } catch {
        case restart: StartOver =>
          journal.survive(new Setback(restart.getMessage))
          None
      } finally coordinator.close()
    }
    Iterator.continually(once()).collectFirst { case Some(result) => result }.get
  }

  /** Rows must be loaded again, and the input will not repeat them. */
  private[runtime] final class StartOver(why: String)
      extends Exception(
        s"the fit had to start over, since $why and the input had other rows when Spark computed " +
          "it again (checkpoint it, or write it out, to prevent that)"
      )

  private final class AnswerAfterLoad(round: RoundTask)
      extends (Array[Byte] => Array[Byte])
      with Serializable {
    override def apply(encoded: Array[Byte]): Array[Byte] =
      Mailbox.get.decode[Report](encoded) match {
        case Report.Loaded(ticket, _) =>
          Mailbox.get.encode(Report.Loaded(ticket, Some(round(Share.of(Seq(ticket))))))
        case _ => encoded
      }
  }
}
