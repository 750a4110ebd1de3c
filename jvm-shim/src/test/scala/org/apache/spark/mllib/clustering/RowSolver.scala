package org.apache.spark.mllib.clustering

import org.apache.spark.mllib.linalg.Vectors

import firesteel.ml.{Fitted, SparkSuite}
import firesteel.ml.differential.Case

/** Calls the stock code that `solver=row` hands its rows to. */
object RowSolver {
  def fit(input: Case): Fitted = {
    import input.estimator._
    val rows = input.partitions.map(_.map(point => (Vectors.fromML(point.features), point.weight)))
    val model = new KMeans()
      .setK(getK)
      .setMaxIterations(getMaxIter)
      .setEpsilon(getTol)
      .setSeed(getSeed)
      .setDistanceMeasure(getDistanceMeasure)
      .setInitializationMode(getInitMode)
      .setInitializationSteps(getInitSteps)
      .runWithWeight(SparkSuite.partitioned(rows), handlePersistence = false, None)
    val sizes = new Array[Long](getK)
    for ((row, _) <- rows.flatten) sizes(model.predict(row)) += 1
    Fitted(
      model.clusterCenters.map(_.toArray).toVector,
      model.trainingCost,
      model.numIter,
      sizes.toVector
    )
  }
}
