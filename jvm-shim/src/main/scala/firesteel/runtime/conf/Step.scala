package firesteel.runtime.conf

import scala.collection.mutable

/**
 * Names a step of a job that Firesteel can run. `spark.firesteel.<key>.enabled` is its switch.
 *
 * @param api what the manual calls it
 * @param noun what the log calls one call of it
 */
private[firesteel] final case class Step(key: String, api: String, noun: String)

private[firesteel] object Step {
  private val declared = mutable.Buffer.empty[Step]

  val KMeans: Step = add("kmeans", "`KMeans.fit`", "fit")
  val Bisecting: Step = add("bisecting", "`BisectingKMeans.fit`", "fit")
  val Mixture: Step = add("mixture", "`GaussianMixture.fit`", "fit")
  val Predict: Step = add("predict", "the predictions of a clustering model", "prediction")
  val Features: Step = add("features", "the `transform` of feature stages", "transform")
  val PCA: Step = add("pca", "`PCA.fit`", "PCA")
  val Scaler: Step = add("scaler", "`StandardScaler.fit`", "scaler's fit")
  val Quantizer: Step = add("quantizer", "`ProductQuantizer.fit`", "quantizer's fit")
  val Correlation: Step = add("correlation", "`Correlation.corr`", "correlation")
  val RowMatrix: Step = add("rowMatrix", "`RowMatrix`'s covariance and Gramian", "matrix")
  val Evaluator: Step = add("evaluator", "`ClusteringEvaluator.evaluate`", "evaluation")
  val Neighbors: Step = add("neighbors", "`NEAREST BY`", "join")

  val All: Seq[Step] = declared.toList

  private def add(key: String, api: String, noun: String) = (declared += Step(key, api, noun)).last
}
