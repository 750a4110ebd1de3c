package firesteel.runtime.gang

import scala.concurrent.duration._

import org.apache.spark.firesteelbridge.SchedulerBridge.WaitingStage

/**
 * Decides when a fit makes way for other jobs. Spark's fair scheduler shares out only the slots that
 * come free, and a gang's tasks never end by themselves.
 *
 * A stage that the scheduler would prefer gets turns, at intervals that double, because it may be
 * waiting for something other than the fit's slots.
 */
private[runtime] final class FairShare {
  import FairShare._

  private var claims = Map.empty[Int, Claim]
  private var stops = 0
  private var hasLostRound = false

  /** Tells whether a gang of this fit has given up all its slots. */
  def hasMadeWay: Boolean = stops > 0

  /** Decides what the gang should do, given all the stages that are `waiting` now. */
  private[gang] def judge(waiting: List[WaitingStage], now: Deadline): Verdict = {
    claims = waiting.flatMap { stage =>
      claims
        .get(stage.id)
        .orElse(Some(Claim(0, now + FirstWait)).filter(_ => stage.isAhead))
        .map(stage.id -> _)
    }.toMap
    val due = waiting.filter(stage => stage.isAhead && claims(stage.id).nextTurn <= now)
    val isOverdue = due.exists(stage => stage.isStarved && claims(stage.id).turns >= TurnsToShare)
    claims ++= due.map(stage => stage.id -> claims(stage.id).afterTurn(now))
    if (isOverdue) Stop else if (due.nonEmpty) Share else Keep
  }

  /** A gang may stop in mid-round, but never twice in the same round, or the fit might not end. */
  private[gang] def mayAbandonRound: Boolean = !hasLostRound

  private[gang] def roundKept(): Unit = hasLostRound = false

  private[gang] def stopped(inMidRound: Boolean): Unit = {
    stops += 1
    hasLostRound ||= inMidRound
  }
}

private[runtime] object FairShare {
  private[gang] sealed trait Verdict
  private[gang] case object Keep extends Verdict

  /** The scheduler should share out again the slots that the ranks themselves do not need. */
  private[gang] case object Share extends Verdict

  /** The gang should give up every slot, since sharing has not helped. */
  private[gang] case object Stop extends Verdict

  /** Turns come when a stage has waited 0.25, 0.5, 1, 2 and 4 seconds, and so on. */
  private val FirstWait = 250.millis
  private val MostDoublings = 6
  private val TurnsToShare = 2

  private final case class Claim(turns: Int, nextTurn: Deadline) {
    def afterTurn(now: Deadline): Claim =
      Claim(turns + 1, now + FirstWait * (1L << turns.min(MostDoublings)))
  }
}
