package org.apache.spark.mllib.clustering

import java.math.BigDecimal

import org.apache.spark.mllib.linalg.{BLAS, Vectors}

/** Makes the choices that would not matter if real numbers were not rounded. */
private trait Arithmetic {

  /** Gives a row's nearest centre and its cost. */
  def search(centers: Array[VectorWithNorm]): VectorWithNorm => (Int, Double)
  def seedingSearch(centers: Array[VectorWithNorm]): VectorWithNorm => (Int, Double)

  /** Ends k-means|| by reducing the weighted candidates to k centres. */
  def reduce(
      candidates: Array[VectorWithNorm],
      weights: Array[Double],
      k: Int
  ): Array[VectorWithNorm]
  def total(partitions: Seq[Seq[Double]]): Double
  def mean(partitions: Seq[Seq[VectorWithNorm]]): VectorWithNorm
  def isConverged(old: VectorWithNorm, next: VectorWithNorm, tol: Double): Boolean
}

/** Uses MLlib's own searches, with their shortcuts and their BLAS, and sums in the order of the rows. */
private final class StockArithmetic(measure: DistanceMeasure) extends Arithmetic {
  def search(centers: Array[VectorWithNorm]): VectorWithNorm => (Int, Double) = {
    val statistics = measure.computeStatistics(centers)
    measure.findClosest(centers, statistics, _)
  }

  def seedingSearch(centers: Array[VectorWithNorm]): VectorWithNorm => (Int, Double) =
    measure.findClosest(centers, _)

  def reduce(
      candidates: Array[VectorWithNorm],
      weights: Array[Double],
      k: Int
  ): Array[VectorWithNorm] =
    LocalKMeans.kMeansPlusPlus(0, candidates, weights, k, 30)

  def total(partitions: Seq[Seq[Double]]): Double = partitions.map(_.sum).sum

  def mean(partitions: Seq[Seq[VectorWithNorm]]): VectorWithNorm = {
    val sums = partitions.map { rows =>
      val sum = Vectors.zeros(rows.head.vector.size)
      rows.foreach(measure.updateClusterSum(_, sum))
      sum
    }
    sums.tail.foreach(BLAS.axpy(1, _, sums.head))
    measure.centroid(sums.head, total(partitions.map(_.map(_.weight))))
  }

  def isConverged(old: VectorWithNorm, next: VectorWithNorm, tol: Double): Boolean =
    measure.isCenterConverged(old, next, tol)
}

/**
 * Measures every centre by MLlib's distance, gives ties to the lowest index, and sums exactly, as
 * we do.
 */
private final class ExactArithmetic(measure: DistanceMeasure) extends Arithmetic {
  private val cosine = measure.isInstanceOf[CosineDistanceMeasure]

  /** MLlib multiplies a sparse vector in order, where its BLAS would fuse and reorder. */
  private def inOrder(row: VectorWithNorm) =
    if (cosine) new VectorWithNorm(row.vector.toSparse, row.norm, row.weight) else row

  def search(centers: Array[VectorWithNorm]): VectorWithNorm => (Int, Double) = { point =>
    val row = inOrder(point)
    centers.indices.foldLeft((0, Double.PositiveInfinity)) { (best, index) =>
      val cost = measure.cost(centers(index), row)
      if (cost < best._2) (index, cost) else best
    }
  }

  def seedingSearch(centers: Array[VectorWithNorm]): VectorWithNorm => (Int, Double) =
    search(centers)

  /** Follows `LocalKMeans`, but without its shortcut and without the fused multiply-add of its BLAS. */
  def reduce(
      candidates: Array[VectorWithNorm],
      weights: Array[Double],
      k: Int
  ): Array[VectorWithNorm] = {
    val euclidean = new ExactArithmetic(new EuclideanDistanceMeasure)
    val random = new java.util.Random(0)
    def pick(shares: Array[Double]) = {
      val running = shares.scanLeft(0.0)(_ + _).tail
      val target = random.nextDouble() * running.last
      candidates(running.indexWhere(_ >= target))
    }
    var centers = Array(pick(weights))
    var costs = weights.map(_ => Double.PositiveInfinity)
    while (centers.length < k) {
      val latest = euclidean.search(centers.takeRight(1))
      costs = costs.zip(candidates).map { case (cost, point) => math.min(cost, latest(point)._2) }
      centers :+= pick(costs.zip(weights).map { case (cost, weight) => cost * weight })
    }

    var (labels, moved, rounds) = (Seq.empty[Int], true, 0)
    while (moved && rounds < 30) {
      val next = candidates.map(euclidean.search(centers)).map(_._1).toSeq
      centers = Array.tabulate(k) { label =>
        val members = next.indices.filter(next(_) == label)
        val weight = members.map(weights).sum
        def sum(column: Int) = members.map(i => weights(i) * candidates(i).vector(column)).sum
        if (weight == 0) candidates(random.nextInt(candidates.length))
        else new VectorWithNorm(Array.tabulate(candidates.head.vector.size)(sum(_) * (1 / weight)))
      }
      moved = next != labels
      labels = next
      rounds += 1
    }
    centers
  }

  def total(partitions: Seq[Seq[Double]]): Double =
    partitions.flatten.filter(_ != 0).foldLeft(BigDecimal.ZERO)(_ add new BigDecimal(_)).doubleValue

  def mean(partitions: Seq[Seq[VectorWithNorm]]): VectorWithNorm = {
    val rows = partitions.flatten
    val terms = rows.map { row =>
      val term = Vectors.zeros(row.vector.size)
      measure.updateClusterSum(row, term)
      term
    }
    val sum = Array.tabulate(terms.head.size)(column => total(Seq(terms.map(_(column)))))
    measure.centroid(Vectors.dense(sum), total(Seq(rows.map(_.weight))))
  }

  def isConverged(old: VectorWithNorm, next: VectorWithNorm, tol: Double): Boolean =
    measure.isCenterConverged(old, inOrder(next), tol)
}
