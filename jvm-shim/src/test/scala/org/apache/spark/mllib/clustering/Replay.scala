package org.apache.spark.mllib.clustering

import org.apache.spark.TinyJobsContext
import org.apache.spark.mllib.linalg.{Vector, Vectors}
import org.apache.spark.util.random.XORShiftRandom

import firesteel.ml.{Fitted, SparkSuite}
import firesteel.ml.differential.Case

/**
 * Runs k-means on one thread, and leaves the rounding to an [[Arithmetic]].
 *
 * If it gives stock's result with stock's arithmetic and Firesteel's result with Firesteel's, then
 * rounding is all that separates the two. It lives in MLlib's package to use MLlib's own distances.
 */
final class Replay private (input: Case, arithmetic: Arithmetic) {
  import input.estimator._

  private val partitions = input.partitions.map(_.map { point =>
    val vector = Vectors.fromML(point.features)
    new VectorWithNorm(vector, Vectors.norm(vector, 2), point.weight)
  })
  private val points = partitions.flatten.toVector
  private val seed = new XORShiftRandom(getSeed).nextInt()

  private def sample(count: Int): Seq[Vector] = {
    val starts = partitions.scanLeft(0)(_ + _.size)
    val numbers = starts.zip(starts.tail).map { case (from, until) => from until until }
    val drawn =
      TinyJobsContext.onThisThread(SparkSuite.partitioned(numbers).takeSample(false, count, seed))
    drawn.toSeq.map(points(_).vector)
  }

  private def withNorms(vectors: Seq[Vector]) = vectors.map(new VectorWithNorm(_)).toArray

  private def candidates(): Array[VectorWithNorm] = {
    var costs = partitions.map(_.map(_ => Double.PositiveInfinity))
    val rounds = (0 until getInitSteps).scanLeft(sample(1).map(_.toDense: Vector)) {
      (latest, step) =>
        val nearest = arithmetic.seedingSearch(withNorms(latest))
        costs = partitions.zip(costs).map { case (rows, old) =>
          rows.zip(old).map { case (row, cost) => math.min(nearest(row)._2, cost) }
        }
        val total = arithmetic.total(costs)
        partitions.indices.flatMap { index =>
          val random = new XORShiftRandom(seed ^ (step << 16) ^ index)
          partitions(index).zip(costs(index)).collect {
            case (row, cost) if random.nextDouble() < 2.0 * cost * getK / total =>
              row.vector.toDense
          }
        }
    }
    withNorms(rounds.flatten.distinct)
  }

  private def count(nearest: VectorWithNorm => (Int, Double), length: Int): Seq[Long] = {
    val counts = new Array[Long](length)
    points.foreach(point => counts(nearest(point)._1) += 1)
    counts.toVector
  }

  private def initialCenters(): Array[VectorWithNorm] =
    if (getInitMode == "random") withNorms(sample(getK).distinct)
    else {
      val all = candidates()
      val weights = count(arithmetic.seedingSearch(all), all.length).map(_.toDouble).toArray
      if (all.length <= getK) all else arithmetic.reduce(all, weights, getK)
    }

  private def run(): Fitted = {
    var centers = initialCenters()
    var (cost, iterations, converged) = (0.0, 0, false)
    while (iterations < getMaxIter && !converged) {
      val nearest = arithmetic.search(centers)
      val labelled = partitions.map(_.map(point => (point, nearest(point))))
      cost = arithmetic.total(labelled.map(_.map { case (point, (_, cost)) =>
        cost * point.weight
      }))
      val clusters = labelled.map(_.groupBy { case (_, (label, _)) => label })
      val moved = centers.indices.map { label =>
        val members = clusters.flatMap(_.get(label)).map(_.map(_._1))
        Some(members.filter(_.exists(_.weight > 0))).filter(_.nonEmpty).map(arithmetic.mean)
      }
      converged = centers.zip(moved).forall { case (old, next) =>
        next.forall(arithmetic.isConverged(old, _, getTol))
      }
      centers = centers.zip(moved).map { case (old, next) => next.getOrElse(old) }
      iterations += 1
    }
    val vectors = centers.map(_.vector).toVector
    Fitted(
      vectors.map(_.toArray),
      cost,
      iterations,
      count(arithmetic.search(withNorms(vectors)), getK)
    )
  }
}

object Replay {
  def roundingAsStock(input: Case): Fitted =
    new Replay(input, new StockArithmetic(measure(input))).run()

  def roundingAsFiresteel(input: Case): Fitted =
    new Replay(input, new ExactArithmetic(measure(input))).run()

  private def measure(input: Case) =
    DistanceMeasure.decodeFromString(input.estimator.getDistanceMeasure)
}
