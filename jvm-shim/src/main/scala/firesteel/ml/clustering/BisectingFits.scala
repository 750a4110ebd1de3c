package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{
  BisectingKMeansModel,
  ClusteringSummary,
  FiresteelModels,
  BisectingKMeans => StockBisecting
}
import org.apache.spark.mllib.clustering.{
  BisectingKMeans => RddBisecting,
  BisectingKMeansModel => RddBisectingModel
}
import org.apache.spark.mllib.linalg.Vector
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.Dataset

import firesteel.ml.clustering.ProgressRelay.{Listener, Runs}
import firesteel.ml.clustering.bisecting.{BisectingOutcome, BisectingTrainer}
import firesteel.ml.common.FitInput
import firesteel.runtime.conf.Step
import firesteel.runtime.failure.NoFallback

private[firesteel] object BisectingFits
    extends ClusteringFits[StockBisecting, BisectingKMeansModel](Step.Bisecting) {

  def fit(stock: StockBisecting, dataset: Dataset[_]): BisectingKMeansModel =
    takeOver(stock, classOf[StockBisecting], dataset)

  def run(stock: RddBisecting, data: RDD[Vector]): RddBisectingModel =
    takeOverRdd(data, stock.getDistanceMeasure)(
      grow(stock, _, null, withSizes = false).model
    ).orNull

  override protected def summaryOf(model: BisectingKMeansModel): ClusteringSummary = model.summary

  override protected def train(
      estimator: StockBisecting,
      dataset: Dataset[_],
      input: FitInput,
      listener: Listener
  ): BisectingKMeansModel = {
    // The RDD API's setters have checks of their own, which stock's fit meets too.
    val params = NoFallback.marking {
      new RddBisecting()
        .setK(estimator.getK)
        .setMaxIterations(estimator.getMaxIter)
        .setMinDivisibleClusterSize(estimator.getMinDivisibleClusterSize)
        .setDistanceMeasure(estimator.getDistanceMeasure)
        .setSeed(estimator.getSeed)
    }
    val outcome = grow(params, input, listener, withSizes = true)
    val model = FiresteelModels.bisecting(estimator, outcome.model, dataset, outcome.sizes)
    FitReport.note(model.summary, outcome.execution)
    model
  }

  private def grow(
      params: RddBisecting,
      input: FitInput,
      listener: Listener,
      withSizes: Boolean
  ): BisectingOutcome = {
    // Progress is measured against a balanced tree. Any other has more levels.
    val levels = 32L - Integer.numberOfLeadingZeros(params.getK - 1)
    val runs = Runs(params.getK, (levels * params.getMaxIterations).min(Int.MaxValue).toInt)
    ProgressRelay.during(input, "bisecting k-means", Seq(runs), listener) { relay =>
      BisectingTrainer.train(input, params, withSizes, relay.reached)
    }
  }
}
