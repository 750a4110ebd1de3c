package firesteel.ml.clustering.profile

import org.apache.spark.ml.linalg.{SparseVector, Vector}

/**
 * Keeps the weighted means and variances of `width` values by Welford's and Chan's updates, in
 * which no digits cancel. NaN and infinities are left out.
 */
private[profile] final class Moments(val width: Int) extends Serializable {
  private val weights = new Array[Double](width)
  private val means = new Array[Double](width)
  private val squares = new Array[Double](width)

  // These track the weight of sparse vectors' zeros, which `settle` adds once and not for each row.
  private var sparseWeight = 0.0
  private var givenWeights: Array[Double] = null

  def mean(at: Int): Double = if (weights(at) > 0) means(at) else Double.NaN
  def stddev(at: Int): Double = math.sqrt(squares(at) / weights(at))

  def add(at: Int, value: Double, weight: Double): Unit =
    if (java.lang.Double.isFinite(value)) combine(at, weight, value, 0)

  def add(vector: Vector, weight: Double): Unit = vector match {
    case sparse: SparseVector =>
      if (givenWeights == null) givenWeights = new Array[Double](width)
      sparseWeight += weight
      sparse.foreachActive { (at, value) =>
        givenWeights(at) += weight
        add(at, value, weight)
      }
    case _ => vector.foreachActive(add(_, _, weight))
  }

  /** Adds the zeros of the sparse vectors. Call it after the last vector. */
  def settle(): Unit = if (givenWeights != null) {
    for (at <- 0 until width) combine(at, sparseWeight - givenWeights(at), 0, 0)
    givenWeights = null
    sparseWeight = 0
  }

  def merge(other: Moments): this.type = {
    for (at <- 0 until width) combine(at, other.weights(at), other.means(at), other.squares(at))
    this
  }

  private def combine(at: Int, weight: Double, mean: Double, square: Double): Unit =
    if (weight > 0) {
      val (before, step) = (weights(at), mean - means(at))
      weights(at) += weight
      val share = weight / weights(at)
      means(at) += step * share
      squares(at) += square + step * before * step * share
    }
}
