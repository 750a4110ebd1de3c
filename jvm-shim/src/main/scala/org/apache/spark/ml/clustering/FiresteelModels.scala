package org.apache.spark.ml.clustering

import org.apache.commons.lang3.reflect.FieldUtils
import org.apache.spark.ml.param.FiresteelParams.copyParams
import org.apache.spark.ml.stat.distribution.MultivariateGaussian
import org.apache.spark.mllib.clustering.{BisectingKMeansModel => RddBisectingModel}
import org.apache.spark.sql.Dataset

/**
 * Makes stock's models of a tree and of a mixture, with their summaries. Their constructors are
 * private. It is not public API.
 */
object FiresteelModels {

  def bisecting(
      estimator: BisectingKMeans,
      trained: RddBisectingModel,
      dataset: Dataset[_],
      sizes: Array[Long]
  ): BisectingKMeansModel = {
    val stock = copyParams(estimator, new BisectingKMeansModel(estimator.uid, trained))
    val model = FiresteelArrayModels.suitedTo(stock, dataset)
    val summary = new BisectingKMeansSummary(
      model.transform(dataset),
      model.getPredictionCol,
      model.getFeaturesCol,
      model.getK,
      model.getMaxIter,
      trained.trainingCost
    )
    model.setParent(estimator).setSummary(Some(withSizes(summary, sizes)))
  }

  def mixture(
      estimator: GaussianMixture,
      weights: Array[Double],
      gaussians: Array[MultivariateGaussian],
      dataset: Dataset[_],
      logLikelihoods: Array[Double],
      sizes: Array[Long]
  ): GaussianMixtureModel = {
    val stock = copyParams(estimator, new GaussianMixtureModel(estimator.uid, weights, gaussians))
    val model = FiresteelArrayModels.suitedTo(stock, dataset)
    val summary = new GaussianMixtureSummary(
      model.transform(dataset),
      model.getPredictionCol,
      model.getProbabilityCol,
      model.getFeaturesCol,
      model.getK,
      logLikelihoods.lastOption.getOrElse(Double.MinValue),
      logLikelihoods.length
    )
    model.setParent(estimator).setSummary(Some(withSizes(summary, sizes)))
  }

  /** Fills in the lazy `clusterSizes`, which would otherwise take one more pass over the rows. */
  def withSizes[S <: ClusteringSummary](summary: S, sizes: Array[Long]): S = {
    try {
      FieldUtils.writeField(summary, "clusterSizes", sizes, true)
      FieldUtils.writeField(summary, "bitmap$0", java.lang.Boolean.TRUE, true)
    } catch {
      // In a Spark with another layout, the summary counts them itself.
      case _: IllegalAccessException | _: IllegalArgumentException =>
    }
    summary
  }
}
