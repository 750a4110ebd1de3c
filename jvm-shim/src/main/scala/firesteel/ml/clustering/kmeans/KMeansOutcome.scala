package firesteel.ml.clustering.kmeans

import org.apache.spark.ml.linalg.Vector

import firesteel.runtime.driver.ExecutionReport

/** Holds the figures of the run of lowest cost. `runCosts` has the cost of every run. */
private[firesteel] final case class KMeansStats(
    cost: Double,
    numIter: Int,
    clusterSizes: Array[Long],
    costHistory: Array[Double],
    movedRows: Array[Long],
    runCosts: Array[Double]
) {

  /** The sizes are padded to k, which may be more than `numCenters`. */
  def imbalance(numCenters: Int): Double = {
    val rows = clusterSizes.sum.toDouble
    numCenters * clusterSizes.map(size => size.toDouble * size).sum / (rows * rows)
  }
}

/** Holds the result of the run of lowest cost. `execution` covers the other runs too. */
private[firesteel] final case class KMeansOutcome(
    centers: Array[Vector],
    scores: KMeansScores,
    stats: KMeansStats,
    execution: ExecutionReport
)
