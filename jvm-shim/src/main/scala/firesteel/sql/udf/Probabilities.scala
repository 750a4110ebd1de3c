package firesteel.sql.udf

import org.apache.spark.ml.stat.distribution.MultivariateGaussian
import org.apache.spark.sql.catalyst.InternalRow

import firesteel.runtime.load.VectorBuffer

/**
 * Computes a row's probabilities of belonging to each component of a mixture.
 *
 * They must have the bits of `predictProbability`, which depend on the installed BLAS. So they
 * come from stock's densities.
 */
private[udf] final class Probabilities(
    weights: Array[Double],
    gaussians: Array[MultivariateGaussian],
    holdsFloats: Boolean
) extends RowFunction {
  private val (row, result) = (new VectorBuffer, new VectorBuffer)
  result.startDense(weights.length)

  override def apply(features: AnyRef): AnyRef =
    if (!row.readFeatures(features, holdsFloats) || row.size != gaussians.head.mean.size) null
    else {
      val vector = row.toVector
      var component = 0
      while (component < weights.length) {
        result.values(component) = weights(component) * gaussians(component).pdf(vector)
        component += 1
      }
      if (Probabilities.normalize(result)) result.toStruct else null
    }
}

private[udf] object Probabilities {

  /** Stock adds this to each weighted density. */
  val Epsilon: Double = math.ulp(1.0)

  /** Finds the position of the first largest value of a dense vector. */
  final class Argmax extends RowFunction {
    private val row = new VectorBuffer

    override def apply(vector: AnyRef): AnyRef =
      if (row.read(vector.asInstanceOf[InternalRow]) && !row.isSparse && row.size > 0) largest(row)
      else null
  }

  /** Turns weighted densities into probabilities as stock does. Returns whether they are finite. */
  def normalize(densities: VectorBuffer): Boolean = {
    var total = 0.0
    var component = 0
    while (component < densities.count) {
      densities.values(component) += Epsilon
      total += densities.values(component)
      component += 1
    }
    component = 0
    while (component < densities.count) {
      densities.values(component) /= total
      component += 1
    }
    java.lang.Double.isFinite(total)
  }

  def largest(vector: VectorBuffer): Integer = {
    var best = 0
    var at = 1
    while (at < vector.count) {
      if (vector.values(at) > vector.values(best)) best = at
      at += 1
    }
    Integer.valueOf(best)
  }
}
