package org.apache.spark.ml.clustering

import org.apache.spark.ml.linalg.Vector
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.DatasetUtils._
import org.apache.spark.mllib.clustering.{KMeans => RddKMeans, KMeansModel => RddKMeansModel}
import org.apache.spark.mllib.linalg.{Vectors => RddVectors}
import org.apache.spark.sql.{DataFrame, Dataset}
import org.apache.spark.storage.StorageLevel

/**
 * Reaches the package-private API of Spark ML's k-means. It is not part of Firesteel's API.
 *
 * It has no package of its own called `firesteel`, which a user's wildcard import of the enclosing
 * package would put in the way of ours.
 */
object FiresteelBridge {

  /** Makes a stock model that has no params or summary yet. */
  def model(
      estimator: KMeans,
      centers: Array[Vector],
      cost: Double,
      numIter: Int
  ): KMeansModel = {
    val vectors = centers.map(RddVectors.fromML)
    val trained = new RddKMeansModel(vectors, estimator.getDistanceMeasure, cost, numIter)
    new KMeansModel(estimator.uid, trained).setParent(estimator)
  }

  def rddModel(model: KMeansModel): RddKMeansModel = model.parentModel

  /** Lets MLlib's RDD API train from `centers`. The model has no params or summary yet. */
  def trainFrom(
      centers: Array[Array[Double]],
      estimator: KMeans,
      dataset: Dataset[_]
  ): KMeansModel = {
    val features = checkNonNanVectors(columnToVector(dataset, estimator.getFeaturesCol))
    val rows = dataset.select(features, checkNonNegativeWeights(estimator.get(estimator.weightCol)))
    val columns = rows.head().getAs[Vector](0).size
    require(
      centers.head.length == columns,
      s"Initial center 0 has length ${centers.head.length}, but the rows have length $columns"
    )
    val trained = new RddKMeans()
      .setK(estimator.getK)
      .setMaxIterations(estimator.getMaxIter)
      .setEpsilon(estimator.getTol)
      .setDistanceMeasure(estimator.getDistanceMeasure)
      .setInitialModel(new RddKMeansModel(centers.map(RddVectors.dense(_))))
      .runWithWeight(
        rows.rdd.map(row => (RddVectors.fromML(row.getAs[Vector](0)), row.getDouble(1))),
        handlePersistence = dataset.storageLevel == StorageLevel.NONE,
        None
      )
    new KMeansModel(estimator.uid, trained).setParent(estimator)
  }

  /** Attaches stock's summary, which counts the cluster sizes in one more pass over the rows. */
  def summarize(model: KMeansModel, dataset: Dataset[_]): KMeansModel =
    model.setSummary(Some(stockSummary(model, model.transform(dataset))))

  /** Attaches a summary that is given its cluster `sizes`. */
  def summarize(model: KMeansModel, dataset: Dataset[_], sizes: Array[Long]): KMeansModel = {
    // The user may change the model's params before asking for the predictions.
    val asFitted = model.copy(ParamMap.empty)
    val stock = stockSummary(model, predictions = null)
    model.setSummary(Some(new FiresteelSummary(stock, sizes, () => asFitted.transform(dataset))))
  }

  private def stockSummary(model: KMeansModel, predictions: DataFrame): KMeansSummary =
    new KMeansSummary(
      predictions,
      model.getPredictionCol,
      model.getFeaturesCol,
      model.getK,
      model.parentModel.numIter,
      model.parentModel.trainingCost
    )
}
