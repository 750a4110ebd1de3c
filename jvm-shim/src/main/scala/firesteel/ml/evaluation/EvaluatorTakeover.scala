package firesteel.ml.evaluation

import org.apache.spark.SparkException
import org.apache.spark.ml.attribute.AttributeGroup
import org.apache.spark.ml.evaluation.{ClusteringMetrics, ClusteringEvaluator => StockEvaluator}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.Dataset

import firesteel.ml.common.{FitInput, StockCall}
import firesteel.ml.evaluation.silhouette.Silhouette
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.failure.{InputRefused, NoFallback}
import firesteel.runtime.load.RowSource

/** Evaluates natively in the place of stock's code, for the import, the agent and Spark Connect. */
private[firesteel] object EvaluatorTakeover {

  /** Under the agent, stock's `evaluate` calls this first. */
  def evaluate(stock: StockEvaluator, dataset: Dataset[_]): java.lang.Double =
    StockCall.handlingExactly(stock, classOf[StockEvaluator]) {
      Double.box(nativeOrStock(stock, dataset)(stock.evaluate(dataset)))
    }

  /** Stock's `silhouette()` calls this first. `dataset` has cluster ids, vectors and weights. */
  def silhouette(stock: ClusteringMetrics, dataset: Dataset[_]): java.lang.Double =
    StockCall.handling {
      val isCosine = stock.getDistanceMeasure.equalsIgnoreCase("cosine")
      val evaluator = new StockEvaluator()
        .setPredictionCol(dataset.columns(0))
        .setFeaturesCol(dataset.columns(1))
        .setWeightCol(dataset.columns(2))
        .setDistanceMeasure(if (isCosine) "cosine" else "squaredEuclidean")
      Double.box(nativeOrStock(evaluator, dataset)(stock.silhouette()))
    }

  /** Stock accepts rows that we refuse, so it gets those even if the job asked for our class. */
  private[evaluation] def nativeOrStock(evaluator: StockEvaluator, dataset: Dataset[_])(
      stock: => Double
  ): Double = StockCall.unlessNative(Step.Evaluator, dataset.sparkSession.conf.getAll)(
    evaluateNatively(evaluator, dataset, _)
  )(stock)

  private def evaluateNatively(
      evaluator: StockEvaluator,
      dataset: Dataset[_],
      settings: Settings
  ): Double = {
    // This is stock's check of the schema. It reads no row.
    NoFallback.marking(evaluator.getMetrics(dataset))
    val (features, ids) = (evaluator.getFeaturesCol, evaluator.getPredictionCol)
    val input = FitInput(dataset.sparkSession.sparkContext, settings) {
      RowSource.labelled(dataset, features, evaluator.get(evaluator.weightCol), Some(ids), _)
    }
    val silhouette = Silhouette.measure(input, evaluator.getDistanceMeasure == "cosine")
    for (size <- declaredSize(dataset, features) if size != silhouette.columns) {
      val problem = s"The rows have length ${silhouette.columns}, but their metadata says $size"
      throw new InputRefused(new SparkException(s"$problem (column $features)"))
    }
    if (silhouette.clusters == 1) {
      val problem = "assertion failed: Number of clusters must be greater than one."
      throw new NoFallback(new AssertionError(problem))
    }
    silhouette.value
  }

  /** Stock believes a column's metadata rather than its rows. */
  private def declaredSize(dataset: Dataset[_], column: String): Option[Int] =
    dataset.schema
      .find(_.name == column)
      .map(field => AttributeGroup.fromStructField(field.copy(dataType = VectorType)).size)
      .filter(_ >= 0)
}
