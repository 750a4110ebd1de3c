package firesteel.sql.join

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Expression

import firesteel.runtime.load.NumberArrays

/**
 * Gives each pair a *score*, of which the lower is the nearer. The native search knows only *costs*:
 * squared Euclidean distances, or 1 − cosine. A pair of regular points whose score is at most `s`
 * must cost at most `limit(s)` plus the `allowance` of each point.
 */
private[firesteel] sealed trait Measure extends Serializable {

  /** Tells which of the two costs the search computes. */
  private[join] def isCosine: Boolean

  /** Throws if the join must fail for this point. */
  private[join] def kindOf(point: Point, column: Features): Measure.Kind

  /** Returns NaN for a pair that never matches. */
  private[join] def score(left: Point, right: Point): Double

  private[join] def limit(score: Double, columns: Int): Double

  private[join] def allowance(point: Point): Double
}

private[join] object Measure {
  sealed trait Kind

  /** The native search can take the point. */
  case object Regular extends Kind

  /** The point is scored against every other. */
  case object Irregular extends Kind

  /** The point matches no regular one of its own length. */
  case object Unmatched extends Kind
}

/** Is the Euclidean distance, or 1 − cosine, in double precision. Equal vectors are 0 apart. */
private[firesteel] final case class Distance(isCosine: Boolean) extends Measure {
  override def toString: String = if (isCosine) "cosine" else "euclidean"

  override private[join] def kindOf(point: Point, column: Features): Measure.Kind = {
    val nullAt = NumberArrays.firstNull(point.values)
    if (nullAt >= 0) column.refuse(NumberArrays.nullProblem(nullAt))
    def values = Iterator.tabulate(point.values.numElements)(point.value)
    if (!(point.squaredNorm <= 1e280)) {
      for (bad <- values.find(!java.lang.Double.isFinite(_))) {
        column.refuse(s"Vector values MUST NOT be NaN or Infinity, nor null, but got $bad")
      }
      column.refuse("A vector may be at most 1e140 long")
    }
    if (isCosine && point.squaredNorm < 1e-280) {
      if (values.exists(_ != 0)) column.refuse("A vector must be at least 1e-140 long for a cosine")
      column.refuse("Cosine distance is not defined for zero-length vectors")
    }
    if (point.size == 0) Measure.Irregular else Measure.Regular
  }

  override private[join] def score(left: Point, right: Point): Double =
    if (left.size != right.size) {
      throw new IllegalArgumentException(
        s"All vectors of a join must have the same length, but got ${left.size} and ${right.size}"
      )
    } else if (isCosine) {
      val dot = left.dot(right)
      if (dot == left.squaredNorm && dot == right.squaredNorm) 0
      else (1 - dot / (math.sqrt(left.squaredNorm) * math.sqrt(right.squaredNorm))).max(0).min(2)
    } else math.sqrt(left.squaredDistance(right))

  override private[join] def limit(score: Double, columns: Int): Double =
    if (isCosine) score + rounding(columns) else score * score * (1 + rounding(columns)) + 1e-300

  /** The search measures a sparse vector by norms, so its error grows with the vector's length. */
  override private[join] def allowance(point: Point): Double =
    if (point.isSparse && !isCosine) 4 * rounding(point.size) * point.squaredNorm else 0

  private def rounding(columns: Int): Double = 8 * (columns + 16.0) * math.ulp(1.0)
}

/**
 * Settles pairs with one of Spark's own vector functions, and so with its nulls and errors too. The
 * limits allow for sums in single precision, which Spark 4.2 uses.
 *
 * @param call reads the left vector from the first field of a row, and the right from the second
 */
private[sql] final case class SparkFunction(name: String, call: Expression) extends Measure {
  override val isCosine: Boolean = name == "vectorCosineSimilarity"
  private val isProduct = name == "vectorInnerProduct"

  override def toString: String = name

  /** Within these lengths no float overflows, and a cosine's divisor does not underflow. */
  override private[join] def kindOf(point: Point, column: Features): Measure.Kind =
    if (NumberArrays.firstNull(point.values) >= 0) Measure.Unmatched
    else if (point.size == 0 || point.size > (1 << 20)) Measure.Irregular
    else if (point.squaredNorm <= 1e18 && (!isCosine || point.squaredNorm >= 1e-18)) Measure.Regular
    else if (point.squaredNorm == 0) Measure.Unmatched
    else Measure.Irregular

  /** Spark takes NaN to be greater than infinity. */
  override private[join] def score(left: Point, right: Point): Double =
    call.eval(InternalRow(left.values, right.values)) match {
      case value: Float =>
        val rank =
          if (value.isNaN) Double.PositiveInfinity
          else value.toDouble.min(Double.MaxValue).max(Double.MinValue)
        (if (isCosine || isProduct) -rank else rank) + 0.0
      case _ => Double.NaN
    }

  /** The inner product is at least −`score` if ‖x − y‖² is at most ‖x‖² + ‖y‖² + 2 `score`. */
  override private[join] def limit(score: Double, columns: Int): Double =
    if (isCosine) 1 + score + 2 * rounding(columns)
    else (if (isProduct) 2 * score else score * score * (1 + 2 * rounding(columns))) + 1e-37

  override private[join] def allowance(point: Point): Double =
    if (isProduct) point.squaredNorm * (1 + rounding(point.size)) else 0

  private def rounding(columns: Int): Double = (columns + 16.0) * math.ulp(1f)
}
