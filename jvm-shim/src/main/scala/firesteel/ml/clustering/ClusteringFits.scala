package firesteel.ml.clustering

import java.util.function.Consumer

import org.apache.spark.ml.{Estimator, Model}
import org.apache.spark.ml.clustering.ClusteringSummary
import org.apache.spark.ml.param.shared.{HasFeaturesCol, HasWeightCol}
import org.apache.spark.sql.Dataset

import firesteel.ml.common.{Fallback, FallbackReason, StockCall}
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.driver.ExecutionReport
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.load.{RowRules, RowSource}
import firesteel.sql.FastTransform

/**
 * From an estimator to its model, on every route; `stock` is MLlib's own fit. It is apart from the
 * public classes because those must link on the wrong Scala too, to name the right jar.
 */
private[clustering] abstract class ClusteringFits[
    E <: Estimator[M] with HasFeaturesCol with HasWeightCol,
    M <: Model[M]
](step: Step) {

  protected def summaryOf(model: M): ClusteringSummary

  protected def train(
      estimator: E,
      dataset: Dataset[_],
      settings: Settings,
      listener: Option[Consumer[FitProgress]]
  )(source: RowRules => RowSource): M

  /** For Firesteel's class. `listener` may be null. */
  def fit(estimator: E, dataset: Dataset[_], listener: Consumer[FitProgress])(stock: => M): M =
    Fallback.nativeOrStock(step, dataset.sparkSession.conf.getAll)(
      fitNatively(estimator, dataset, Option(listener))
    )(fitAsStock(stock))

  /** For a job that asked for stock's class. */
  def fitInPlaceOf(estimator: E, dataset: Dataset[_])(stock: => M): M = Fallback
    .inPlaceOfStock(step, dataset.sparkSession.conf.getAll)(fitNatively(estimator, dataset, None))
    .fold(fitAsStock(stock), identity)

  protected def fitAsStock(stock: => M)(reason: FallbackReason): M = {
    val model = StockCall.run(stock)
    FitReport.note(summaryOf(model), ExecutionReport.ofMllib(reason.message))
    model
  }

  private def fitNatively(
      estimator: E,
      dataset: Dataset[_],
      listener: Option[Consumer[FitProgress]]
  )(settings: Settings): M =
    train(estimator, dataset, settings, listener)(prepare(estimator, dataset))

  /** Checks the input's schema, and gives the way to its rows. */
  protected def prepare(estimator: E, dataset: Dataset[_]): RowRules => RowSource = {
    FastTransform.install(dataset.sparkSession)
    NoFallback.marking(estimator.transformSchema(dataset.schema))
    val weights = estimator.get(estimator.weightCol).filter(_.nonEmpty)
    RowSource.of(dataset, estimator.getFeaturesCol, weights, _)
  }
}
