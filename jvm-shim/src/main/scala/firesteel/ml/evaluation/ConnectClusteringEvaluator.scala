package firesteel.ml.evaluation

import org.apache.spark.ml.evaluation.{ClusteringMetrics, ClusteringEvaluator => StockEvaluator}
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader, MLWriter}
import org.apache.spark.sql.Dataset

import firesteel.ml.common.FeaturesColumn

/**
 * A Spark Connect server makes this class when a client asks for stock's `ClusteringEvaluator`. It
 * is saved as stock's, since the client has no other class to load it with.
 */
private[firesteel] final class ConnectClusteringEvaluator(uid: String) extends StockEvaluator(uid) {

  // The server's `ServiceLoader` needs a constructor without arguments.
  def this() = this(Identifiable.randomUID("cluEval"))

  override def evaluate(dataset: Dataset[_]): Double =
    EvaluatorTakeover.nativeOrStock(this, dataset)(super.evaluate(dataset))

  override def getMetrics(dataset: Dataset[_]): ClusteringMetrics =
    super.getMetrics(FeaturesColumn.forStock(dataset, getFeaturesCol))

  override def write: MLWriter = copyValues(new StockEvaluator(uid)).write
}

/** The server finds `read` and `load` by reflection. */
private[firesteel] object ConnectClusteringEvaluator extends MLReadable[StockEvaluator] {
  override def read: MLReader[StockEvaluator] = StockEvaluator.read
}
