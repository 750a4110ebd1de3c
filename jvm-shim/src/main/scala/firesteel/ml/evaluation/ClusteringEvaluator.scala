package firesteel.ml.evaluation

import org.apache.spark.ml.evaluation.{ClusteringMetrics, ClusteringEvaluator => StockEvaluator}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader}
import org.apache.spark.sql.Dataset

import firesteel.NeedsItsSpark
import firesteel.ml.common.{DropInReader, FeaturesColumn}

/**
 * Replaces MLlib's `ClusteringEvaluator`. It reads its input once, and measures the silhouette in
 * native code.
 *
 * It has MLlib's params and defaults, and gives MLlib's result up to rounding. Where Firesteel cannot
 * do the evaluation, MLlib does and one warning says why; with `spark.firesteel.strict=true` the
 * evaluation fails.
 */
class ClusteringEvaluator(uid: String) extends StockEvaluator(uid) with NeedsItsSpark {
  def this() = this(Identifiable.randomUID("cluEval"))

  override def evaluate(dataset: Dataset[_]): Double =
    EvaluatorTakeover.nativeOrStock(this, dataset)(super.evaluate(dataset))

  override def getMetrics(dataset: Dataset[_]): ClusteringMetrics =
    super.getMetrics(FeaturesColumn.forStock(dataset, getFeaturesCol))

  override def copy(extra: ParamMap): ClusteringEvaluator = defaultCopy[ClusteringEvaluator](extra)

  // Java does not see `this.type`: without these, a chain of setters would end in the stock type.
  override def setFeaturesCol(value: String): this.type = set(featuresCol, value)
  override def setPredictionCol(value: String): this.type = set(predictionCol, value)
  override def setWeightCol(value: String): this.type = set(weightCol, value)
  override def setMetricName(value: String): this.type = set(metricName, value)
  override def setDistanceMeasure(value: String): this.type = set(distanceMeasure, value)
}

object ClusteringEvaluator extends MLReadable[ClusteringEvaluator] {

  /** Reads an evaluator that was saved by this class or by MLlib's. */
  override def read: MLReader[ClusteringEvaluator] =
    new DropInReader(StockEvaluator.read, new ClusteringEvaluator(_))

  override def load(path: String): ClusteringEvaluator = read.load(path)
}
