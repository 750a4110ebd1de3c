package firesteel.sql.udf

import firesteel.runtime.load.VectorBuffer
import firesteel.sql.udf.Probabilities.Epsilon

/**
 * `GaussianMixtureModel`: finds a row's label from densities that are stock's up to rounding. It
 * declines a row whose label that rounding could change.
 */
private[udf] final class MostProbable(whitening: Whitening, holdsFloats: Boolean)
    extends RowFunction {
  import whitening.{columns, logPeaks, offsets, size, starts, weights}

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
      if (isCertain && Probabilities.normalise(densities)) Probabilities.largest(densities)
      else null
    }

  /** Either one density clearly leads, or all are so small that adding epsilon hides their errors. */
  private def isCertain: Boolean = {
    val slack = 1e-3
    var most, second = 0.0
    var areHidden = true
    var component = 0
    while (component < weights.length) {
      val density = densities.values(component)
      areHidden &= Epsilon + density * (1 - slack) == Epsilon + density * (1 + slack)
      second = math.max(second, math.min(most, density))
      most = math.max(most, density)
      component += 1
    }
    areHidden || most - second > slack * most + 8 * math.ulp(Epsilon)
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
