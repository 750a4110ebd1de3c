package firesteel.runtime.gang

import scala.concurrent.duration._

import org.apache.spark.firesteelbridge.SchedulerBridge.WaitingStage
import org.scalatest.funsuite.AnyFunSuite

import firesteel.runtime.gang.FairShare.{Keep, Share, Stop}

class FairShareSuite extends AnyFunSuite {
  private val starved = WaitingStage(id = 1, job = 1, isAhead = true, isStarved = true)

  /** Returns every verdict but `Keep` of the first 20 seconds, with its time in milliseconds. */
  private def verdicts(waitingAt: Int => List[WaitingStage]) = {
    val (share, start) = (new FairShare, Deadline.now)
    val all = (0 to 20000 by 50).map(at => at -> share.judge(waitingAt(at), start + at.millis))
    all.filter(_._2 != Keep).toList
  }

  test("a stage without a slot gets the spare ones, then all, and then ever more rarely") {
    val stops = List(1000, 2000, 4000, 8000, 16000).map(_ -> Stop)
    assert(verdicts(_ => List(starved)) == List(250 -> Share, 500 -> Share) ++ stops)
  }

  test("a stage whose pool has a slot never stops the ranks") {
    assert(verdicts(_ => List(starved.copy(isStarved = false))).map(_._2).toSet == Set(Share))
  }

  test("a stage that the scheduler puts behind the fit gets nothing") {
    assert(verdicts(_ => List(starved.copy(isAhead = false))) == Nil)
  }

  test("a stage that finds a slot by itself gets nothing") {
    assert(verdicts(at => List(starved.copy(id = at / 200))) == Nil)
  }

  test("a new stage does not inherit the long wait of an old one") {
    val old = starved.copy(id = 0, isStarved = false)
    val found = verdicts(at => if (at < 10000) List(old) else List(old, starved))
    assert(found.find(_._2 == Stop) == Some(11000 -> Stop))
  }

  test("no round is given up twice") {
    val share = new FairShare
    share.stopped(inMidRound = true)
    share.stopped(inMidRound = false)
    assert(!share.mayAbandonRound)
    share.roundKept()
    assert(share.mayAbandonRound)
  }
}
