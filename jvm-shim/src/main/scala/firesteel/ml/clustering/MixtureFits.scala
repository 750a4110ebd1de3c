package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{
  ClusteringSummary,
  FiresteelModels,
  GaussianMixtureModel,
  GaussianMixture => StockMixture
}
import org.apache.spark.sql.Dataset

import firesteel.ml.clustering.ProgressRelay.{Listener, Runs}
import firesteel.ml.clustering.mixture.{MixtureOutcome, MixtureSpec, MixtureTrainer}
import firesteel.ml.common.FitInput
import firesteel.runtime.conf.Step

private[firesteel] object MixtureFits
    extends ClusteringFits[StockMixture, GaussianMixtureModel](Step.Mixture) {

  def fit(stock: StockMixture, dataset: Dataset[_]): GaussianMixtureModel =
    takeOver(stock, classOf[StockMixture], dataset)

  override protected def summaryOf(model: GaussianMixtureModel): ClusteringSummary = model.summary

  override protected def train(
      estimator: StockMixture,
      dataset: Dataset[_],
      input: FitInput,
      listener: Listener
  ): GaussianMixtureModel = {
    val spec =
      MixtureSpec(estimator.getK, estimator.getMaxIter, estimator.getTol, estimator.getSeed)
    val MixtureOutcome(weights, gaussians, history, sizes, execution) =
      ProgressRelay.during(input, "Gaussian mixture", Seq(Runs(spec.k, spec.maxIter)), listener) {
        relay => MixtureTrainer.train(input, spec, relay.reached)
      }
    val model = FiresteelModels.mixture(estimator, weights, gaussians, dataset, history, sizes)
    FitReport.note(model.summary, execution, history.map(-_))
    model
  }
}
