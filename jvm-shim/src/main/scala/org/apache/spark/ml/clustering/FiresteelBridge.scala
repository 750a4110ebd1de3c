package org.apache.spark.ml.clustering

import org.apache.spark.ml.linalg.Vector
import org.apache.spark.mllib.clustering.{KMeansModel => RddKMeansModel}
import org.apache.spark.mllib.linalg.{Vectors => RddVectors}
import org.apache.spark.sql.Dataset

/**
 * All that Firesteel needs of Spark ML's package-private API. Not part of Firesteel's API.
 *
 * It has no package of its own called `firesteel`, which a user's wildcard import of the enclosing
 * package would put in the way of ours.
 */
object FiresteelBridge {

  /** A stock model, as yet without params or summary. */
  def model(
      estimator: KMeans,
      centers: Array[Vector],
      cost: Double,
      numIter: Int
  ): KMeansModel = {
    val trained =
      new RddKMeansModel(
        centers.map(RddVectors.fromML),
        estimator.getDistanceMeasure,
        cost,
        numIter
      )
    new KMeansModel(estimator.uid, trained).setParent(estimator)
  }

  /** Attaches a summary that knows its cluster sizes, where stock's would count them again. */
  def summarize(model: KMeansModel, dataset: Dataset[_], sizes: Array[Long]): KMeansModel =
    model.setSummary(Some(new CountedSummary(model, dataset, sizes)))

  private class CountedSummary(model: KMeansModel, dataset: Dataset[_], sizes: Array[Long])
      extends KMeansSummary(
        model.transform(dataset),
        model.getPredictionCol,
        model.getFeaturesCol,
        model.getK,
        model.parentModel.numIter,
        model.parentModel.trainingCost
      ) {
    override lazy val clusterSizes: Array[Long] = sizes
  }
}
