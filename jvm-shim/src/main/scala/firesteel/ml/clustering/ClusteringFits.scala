package firesteel.ml.clustering

import org.apache.spark.ml.{Estimator, Model}
import org.apache.spark.ml.clustering.{ClusteringSummary, FiresteelArrayModels, FiresteelArrays}
import org.apache.spark.ml.param.shared.{HasFeaturesCol, HasWeightCol}
import org.apache.spark.mllib.linalg.Vector
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.Dataset

import firesteel.ml.clustering.ProgressRelay.Listener
import firesteel.ml.common.{Fallback, FallbackReason, FeaturesColumn, FitInput, StockCall}
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.driver.ExecutionReport
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.load.RowSource
import firesteel.sql.FastTransform

/**
 * Turns an estimator into its model for the import, the agent and Spark Connect. This is kept out of
 * the public classes because those must link on the wrong Scala too, to name the right jar.
 *
 * Under the agent, stock's `fit` and `run` first call the subclass's methods of the same names; see
 * `firesteel.takeover.StockMethod`.
 */
private[clustering] abstract class ClusteringFits[
    E <: Estimator[M] with HasFeaturesCol with HasWeightCol,
    M <: Model[M]
](step: Step) {
  protected def summaryOf(model: M): ClusteringSummary
  protected def train(estimator: E, dataset: Dataset[_], input: FitInput, listener: Listener): M

  /** Fits Firesteel's own class. `stock` is MLlib's fit, and `listener` may be null. */
  def fitOwn(estimator: E, dataset: Dataset[_], listener: Listener)(stock: Dataset[_] => M): M =
    Fallback.nativeOrStock(step, dataset.sparkSession.conf.getAll) { settings =>
      train(estimator, dataset, inputOf(estimator, dataset, settings), listener)
    }(fitAsStock(estimator, dataset)(stock))

  /** Fits for a job that asked for stock's class. */
  def fitInPlaceOf(estimator: E, dataset: Dataset[_])(stock: Dataset[_] => M): M = Fallback
    .inPlaceOfStock(step, dataset.sparkSession.conf.getAll) { settings =>
      train(estimator, dataset, inputOf(estimator, dataset, settings), listener = null)
    }
    .fold(fitAsStock(estimator, dataset)(stock), identity)

  protected def takeOver(stock: E, stockClass: Class[E], dataset: Dataset[_]): M =
    StockCall.handlingExactly(stock, stockClass)(fitInPlaceOf(stock, dataset)(stock.fit))

  /** Returns `None` where stock's RDD API must run, which alone can refuse an unknown distance. */
  protected def takeOverRdd[T](data: RDD[Vector], distance: String)(run: FitInput => T): Option[T] =
    if (distance != "euclidean" && distance != "cosine") None
    else
      Fallback
        .inPlaceOfStock(step, Settings.confOf(data.sparkContext)) { settings =>
          run(FitInput(data.sparkContext, settings)(RowSource.of(data, "features", _)))
        }
        .toOption

  protected def fitAsStock(estimator: E, dataset: Dataset[_])(stock: Dataset[_] => M)(
      reason: FallbackReason
  ): M = {
    val rows = FeaturesColumn.forStock(dataset, estimator.getFeaturesCol)
    val model = FiresteelArrayModels.suitedTo(StockCall.run(stock(rows)), dataset)
    FitReport.note(summaryOf(model), ExecutionReport.ofMllib(reason.message))
    model
  }

  /** Checks the dataset's schema, and says how to read its rows. */
  protected def inputOf(estimator: E, dataset: Dataset[_], settings: Settings): FitInput = {
    FastTransform.install(dataset.sparkSession)
    NoFallback.marking {
      FiresteelArrays.allowingNulls(dataset.schema, estimator.getFeaturesCol)(
        estimator.transformSchema
      )
    }
    val weights = estimator.get(estimator.weightCol).filter(_.nonEmpty)
    FitInput(dataset.sparkSession.sparkContext, settings) {
      RowSource.of(dataset, estimator.getFeaturesCol, weights, _)
    }
  }
}
