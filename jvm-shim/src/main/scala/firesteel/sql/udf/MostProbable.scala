package firesteel.sql.udf

import firesteel.runtime.load.VectorBuffer
import firesteel.sql.udf.Probabilities.Epsilon

/**
 * Finds a row's label in a mixture, from densities that equal stock's up to rounding. It declines a
 * row whose label that rounding could change.
 */
private[udf] final class MostProbable(whitening: Whitening, holdsFloats: Boolean)
    extends RowFunction {
  import whitening.{columns, logPeaks, offsets, size, starts, weights}

  /** A density differs from stock's by far less than this share of it. */
  private final val Slack = 1e-3

  private val (row, densities) = (new VectorBuffer, new VectorBuffer)
  private val whitened = new Array[Double](offsets.length)
  densities.startDense(weights.length)

  override def apply(features: AnyRef): AnyRef =
    if (!row.readFeatures(features, holdsFloats) || row.size != size) null
    else {
      System.arraycopy(offsets, 0, whitened, 0, offsets.length)
      var entry = 0
      while (entry < row.count) {
        val column = row.columnOf(entry)
        subtract(columns(column), starts(column), row.values(entry))
        entry += 1
      }
      fillDensities()
      val best = Probabilities.largest(densities)
      if (leadsClearly(best.intValue)) best
      else if (areErrorsHidden && Probabilities.normalize(densities))
        Probabilities.largest(densities)
      else null
    }

  /** Stock adds epsilon to each density, so a lead must also survive the rounding of that sum. */
  private def leadsClearly(best: Int): Boolean = {
    val values = densities.values
    val rival = values(best) * (1 - Slack) - 8 * math.ulp(Epsilon)
    var other = 0
    while (other < weights.length && (other == best || values(other) < rival)) other += 1
    other == weights.length && values(best) < Double.MaxValue / weights.length
  }

  /** Tells whether all densities are so small that their sums with epsilon are exactly stock's. */
  private def areErrorsHidden: Boolean = weights.indices.forall { component =>
    val density = densities.values(component)
    Epsilon + density * (1 - Slack) == Epsilon + density * (1 + Slack)
  }

  private def subtract(column: Array[Double], start: Int, factor: Double): Unit = {
    var at = start
    while (at < whitened.length) {
      whitened(at) -= column(at) * factor
      at += 1
    }
  }

  private def fillDensities(): Unit = {
    var component = 0
    while (component < weights.length) {
      var squares = 0.0
      var at = component
      while (at < whitened.length) {
        squares += whitened(at) * whitened(at)
        at += weights.length
      }
      densities.values(component) =
        weights(component) * math.exp(logPeaks(component) - 0.5 * squares)
      component += 1
    }
  }
}
