package firesteel.sql.join

/** Says which right rows a left row gets. */
private[firesteel] sealed trait Question

private[firesteel] object Question {

  /** Asks for the `n` of least score. Among equal scores the lesser row wins. */
  final case class Nearest(n: Int) extends Question

  /** Asks for all whose score is at most `distance`. */
  final case class Within(distance: Double) extends Question

  /** Asks of a table with itself for the least id within `distance`, if it is less than the row's. */
  final case class LeastWithin(distance: Double) extends Question
}

/**
 * Describes a join. `toString` is what `explain` shows.
 *
 * @param recall is the share of the exact answer that must be found
 * @param keepsLeft tells whether a left row without a match is kept, with nulls beside it
 */
private[firesteel] final case class JoinSpec(
    question: Question,
    measure: Measure,
    recall: Double,
    keepsLeft: Boolean
) {
  override def toString: String =
    s"$question, $measure, recall=$recall, ${if (keepsLeft) "LeftOuter" else "Inner"}"

  /** Is the most matches that a left row can have, unless it can have any number. */
  private[join] def mostMatches: Option[Int] = question match {
    case Question.Nearest(n) => Some(n)
    case Question.Within(_) => None
    case Question.LeastWithin(_) => Some(1)
  }

  private[join] def maxDistance: Option[Double] = question match {
    case Question.Nearest(_) => None
    case Question.Within(distance) => Some(distance)
    case Question.LeastWithin(distance) => Some(distance)
  }
}
