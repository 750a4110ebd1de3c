package firesteel.sql.nearest

import java.lang.Double.isFinite

import org.apache.spark.ml.linalg.Vector

import firesteel.runtime.load.VectorBuffer

/**
 * Measures one row at a time against `centers`, with MLlib's operations in MLlib's order. The results
 * have the same bits as those of `native/nearest/src/distance.rs`. An instance serves one thread.
 */
private[firesteel] final class Distances(centers: Centers) {
  import centers.{count, isCosine, norms}

  /** `measure` sets these to what MLlib minimises: the squared Euclidean distance, or 1 − cosine. */
  var firstCost, secondCost: Double = 0

  private val row = new VectorBuffer
  private var norm = 0.0

  /** Takes a vector or an array in Spark's internal form, and returns whether it fits the centres. */
  def read(features: AnyRef, holdsFloats: Boolean): Boolean =
    row.readFeatures(features, holdsFloats) && start()

  /** Takes a vector, and returns whether it fits the centres. */
  def set(vector: Vector): Boolean = {
    row.set(vector)
    start()
  }

  /** Says why the row has no distances, if its numbers are the reason. */
  def problem: Option[String] = {
    var entry = 0
    while (entry < row.count && isFinite(row.values(entry))) entry += 1
    if (entry < row.count) {
      val found = s"${row.values(entry)} at index ${row.columnOf(entry)}"
      Some(s"Vector values MUST NOT be NaN or Infinity, nor null, but got $found")
    } else if (isCosine && norm == 0)
      Some("Cosine distance is not defined for zero-length vectors.")
    else None
  }

  /** Measures two centres in one loop, which is as fast as one: each addition waits for the last. */
  def measure(first: Int, second: Int): Unit =
    if (isCosine || row.isSparse) measureByNorms(first, second)
    else {
      val a = centers.values(first)
      val b = centers.values(second)
      val values = row.values
      var toFirst, toSecond = 0.0
      var at = 0
      while (at < a.length) {
        toFirst += (a(at) - values(at)) * (a(at) - values(at))
        toSecond += (b(at) - values(at)) * (b(at) - values(at))
        at += 1
      }
      firstCost = toFirst
      secondCost = toSecond
    }

  /** Returns the first centre of least cost, or -1 if that cost is not finite. */
  def nearest(): Int = {
    var best, center = 0
    var least = Double.PositiveInfinity
    while (center < count) {
      measure(center, math.min(center + 1, count - 1))
      if (firstCost < least) {
        least = firstCost
        best = center
      }
      if (secondCost < least) {
        least = secondCost
        best = center + 1
      }
      center += 2
    }
    if (isFinite(least)) best else -1
  }

  /** Returns the `n` nearest centres in order. Of two that tie, the lower comes first. */
  def nearest(n: Int): Array[NearestCenter] = {
    val costs = new Array[Double](count)
    for (first <- 0 until count by 2) {
      val second = math.min(first + 1, count - 1)
      measure(first, second)
      costs(first) = if (firstCost.isNaN) Double.PositiveInfinity else firstCost
      costs(second) = if (secondCost.isNaN) Double.PositiveInfinity else secondCost
    }
    val sorted = costs.clone
    java.util.Arrays.sort(sorted)
    val near = costs.indices.filter(costs(_) <= sorted(n - 1)).sortWith(costs(_) < costs(_))
    near.take(n).map(center => NearestCenter(center, centers.distanceOf(costs(center)))).toArray
  }

  private def start(): Boolean = {
    if (isCosine || row.isSparse) norm = math.sqrt(Centers.dot(row.values, row.values, row.count))
    row.size == centers.columns
  }

  private def measureByNorms(first: Int, second: Int): Unit = {
    val a = centers.values(first)
    val b = centers.values(second)
    var withFirst, withSecond = 0.0
    var entry = 0
    while (entry < row.count) {
      withFirst += a(row.columnOf(entry)) * row.values(entry)
      withSecond += b(row.columnOf(entry)) * row.values(entry)
      entry += 1
    }
    firstCost = byNorms(first, withFirst)
    secondCost = byNorms(second, withSecond)
  }

  /** MLlib computes a sparse row's cost from the norms, unless too many digits would cancel. */
  private def byNorms(center: Int, product: Double): Double =
    if (isCosine) 1 - product / norms(center) / norm
    else {
      val epsilon = math.ulp(1.0)
      val precision = 1e-6
      val squares = norms(center) * norms(center) + norm * norm
      val gap = norms(center) - norm
      val cost = squares - 2 * product
      if (2 * epsilon * squares / (gap * gap + epsilon) < precision) cost
      else if (epsilon * (squares + 2 * product.abs) / (cost.max(0) + epsilon) > precision) {
        byDifferences(centers.values(center))
      } else cost.max(0)
    }

  private def byDifferences(center: Array[Double]): Double = {
    var sum = 0.0
    var column, entry = 0
    while (column < center.length) {
      val isGiven = entry < row.count && row.indices(entry) == column
      val difference = center(column) - (if (isGiven) row.values(entry) else 0.0)
      sum += difference * difference
      if (isGiven) entry += 1
      column += 1
    }
    sum
  }
}

/** This is one element of the column of `nearest_centers`. Spark takes the struct's names from it. */
private[firesteel] final case class NearestCenter(cluster: Int, distance: Double)
