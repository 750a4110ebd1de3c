package firesteel.ml.differential

import java.util.concurrent.Executors

import scala.concurrent.{Await, ExecutionContext, Future}
import scala.concurrent.duration._
import scala.util.{Failure, Success, Try}

import org.apache.spark.mllib.clustering.Replay
import org.scalatest.DoNotDiscover

import firesteel.ml.{Fitted, SparkSuite}

/**
 * Fits seeded random cases with Firesteel and with stock MLlib.
 *
 * A case passes if the two agree, or if [[Replay]] proves that rounding alone parts them.
 * `CASES=0-4999` or `CASES=17,340` in the environment chooses the cases.
 */
@DoNotDiscover
class DifferentialSuite extends SparkSuite {
  import DifferentialSuite._

  private val numbers = Case.numbersIn(sys.env.getOrElse("CASES", "0-199"))

  private def judge(input: Case): Verdict = {
    val ours = Try(Fitted(input.estimator.fit(input.frame)))
    val stock = Oracle.answer(input)
    difference(ours, stock).fold[Verdict](Agreed) { how =>
      val doubts =
        difference(ours, Try(Replay.roundingAsFiresteel(input))).map("ours and its replay: " + _) ++
          difference(stock, Try(Replay.roundingAsStock(input))).map("stock and its replay: " + _)
      if (doubts.isEmpty) Rounding(s"$input: $how")
      else Unexplained((s"$input: $how" +: doubts.toSeq).mkString("\n    "))
    }
  }

  test(s"${numbers.size} random cases give stock's model") {
    // Fits this small mostly wait for the scheduler, so several run at once.
    val pool = ExecutionContext.fromExecutorService(Executors.newFixedThreadPool(3))
    val verdicts =
      try {
        val running = numbers.map(number => Future(judge(new Case(number)))(pool))
        running.map { future =>
          val verdict = Await.result(future, 10.minutes)
          if (verdict != Agreed) println(verdict)
          verdict
        }
      } finally pool.shutdownNow()

    val unexplained = verdicts.count(_.isInstanceOf[Unexplained])
    val rounding = verdicts.count(_.isInstanceOf[Rounding])
    info(
      s"${verdicts.count(_ == Agreed)} agree, rounding parts $rounding, $unexplained unexplained"
    )
    assert(unexplained == 0)
    // About one case in twelve is built so that rounding decides it. Many more would suggest a bug.
    assert(rounding <= 4 + numbers.size / 9)
  }
}

private object DifferentialSuite {
  sealed trait Verdict
  case object Agreed extends Verdict
  final case class Rounding(how: String) extends Verdict
  final case class Unexplained(how: String) extends Verdict

  /**
   * Recognises the only failure of a legal case: with the cosine, a centre can become the zero
   * vector.
   */
  private def lacksDirection(failure: Throwable) =
    String.valueOf(failure.getMessage).contains("Cosine distance is not defined")

  def difference(a: Try[Fitted], b: Try[Fitted]): Option[String] = (a, b) match {
    case (Success(a), Success(b)) => a.differenceFrom(b)
    case (Failure(a), Failure(b)) if lacksDirection(a) && lacksDirection(b) => None
    case _ =>
      Some(Seq(a, b).map(_.fold(_.toString.take(300), _ => "a model")).mkString(" against "))
  }
}
