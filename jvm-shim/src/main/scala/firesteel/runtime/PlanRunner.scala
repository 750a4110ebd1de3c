package firesteel.runtime

import scala.PartialFunction.cond
import scala.concurrent.duration._

import org.apache.spark.SparkException

import firesteel.Logging.Log
import firesteel.jni.{Reach, Transport, UcxChoice}
import firesteel.runtime.driver.{CurrentPlan, DriverExchange, LoadedRows}
import firesteel.runtime.failure.{NoFallback, RecoverableFailure}
import firesteel.runtime.gang.{FairShare, GangExchange, GangScheduler}

/** Takes plans to their end on one load of rows: chooses the exchange, and recovers from failures. */
private[runtime] final class PlanRunner(rows: LoadedRows) {
  private val settings = rows.coordinator.settings
  private val isNamed = settings.exchange.nonEmpty
  private val fairShare = new FairShare

  /** A transport that failed to start or connect is not tried again, even by later plans. */
  private var failedTransports = Set.empty[Transport]

  private var nextGang = Deadline.now
  private var backOff = settings.slotWait
  private var waitingSince: Option[Deadline] = None

  def finish(plan: CurrentPlan): Unit = {
    nextGang = Deadline.now
    backOff = settings.slotWait
    waitingSince = None
    while (!plan.progress.isDone) {
      try advance(plan)
      catch {
        case failure: RecoverableFailure =>
          rows.coordinator.cancellation.check()
          rows.recorder.countRetry(failure)
          waitingSince = None
          // Spark reports executors that died together one by one, and they are a single failure.
          rows.coordinator.awaitHeartbeats(rows.executors)
          rows.loadMissing()
          Log.info(s"Resuming at iteration ${plan.progress.iteration} (${plan.progress.phase})")
      }
    }
  }

  private def advance(plan: CurrentPlan): Unit = {
    val executors = rows.executors
    rows.coordinator.executors.throwIfLost(executors)
    // A recovery can move the rows to other hosts, and so change which is best.
    val transports =
      settings.transports(rows.coordinator.spark, rows.sites).filterNot(failedTransports)
    // A single rank opens no port.
    val mayUseGang =
      transports.nonEmpty || (executors.size == 1 && !settings.exchange.contains("driver"))
    if (mayUseGang && !nextGang.hasTimeLeft()) runGang(plan, transports)
    else new DriverExchange(rows, plan).round()
  }

  private def runGang(plan: CurrentPlan, transports: List[Transport]): Unit =
    try new GangExchange(rows, plan, transports.headOption, fairShare).run()
    catch {
      case busy: GangExchange.SlotsBusy if isNamed => keepWaiting(busy)
      case busy: GangExchange.SlotsBusy =>
        Log.info(s"Going on by the driver exchange for now: ${busy.getMessage}")
        new DriverExchange(rows, plan).round()
        nextGang = backOff.fromNow
        backOff = (backOff * 2).min(settings.slotWait * 32)
      case failure: GangExchange.CannotStart if isNamed =>
        throw exchangeIsRequired(failure.getMessage, failure.getCause)
      case failure: GangExchange.CannotStart => giveUpFirst(transports, failure)
      case failure: GangExchange.CannotConnect if !isNamed => giveUpFirst(transports, failure)
    }

  private def giveUpFirst(transports: List[Transport], failure: RecoverableFailure): Unit = {
    // Many hosts have an adapter that could do RDMA, and no UCX that can use it.
    val isNormal = cond((transports.headOption, failure)) {
      case (Some(ucx: UcxChoice), _: GangExchange.CannotStart) =>
        ucx.isDefault && ucx.reach == Reach.Rdma
    }
    failedTransports ++= transports.headOption
    val why = failure.getMessage
    transports.lift(1).map(next => s"Using the ${next.title} exchange: $why") match {
      case None => Log.warn(s"Using the driver exchange, which is slower: $why")
      case Some(change) if isNormal => Log.info(change)
      case Some(change) => Log.warn(change)
    }
  }

  /**
   * Throws once the fit has waited too long for slots. The clock restarts while another fit holds
   * them or this one has given them up, since they will come free. Other jobs may keep theirs for
   * ever.
   */
  private def keepWaiting(busy: RecoverableFailure): Unit = {
    if (waitingSince.isEmpty || GangScheduler.isAnyRunning || fairShare.hasMadeWay)
      waitingSince = Some(Deadline.now)
    if (waitingSince.exists(since => (since + settings.timeout).isOverdue()))
      throw exchangeIsRequired(s"${busy.getMessage} for ${settings.timeout.toCoarsest}", null)
  }

  private def exchangeIsRequired(problem: String, cause: Throwable): NoFallback = {
    val message = s"$problem, and spark.firesteel.exchange is ${settings.exchange.get}"
    new NoFallback(new SparkException(message, cause))
  }
}
