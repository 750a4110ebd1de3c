package firesteel.ml.clustering

import org.apache.spark.ml.clustering.KMeansModel

import firesteel.ml.clustering.kmeans.{KCandidate, KChoice, KMeansPages, KMeansScores}
import firesteel.ml.common.Page

/**
 * Holds what [[KMeans.searchK]] found. Its arrays are in the order in which the values of k were
 * given. The three scores are NaN for a model whose rows all fall in one cluster.
 *
 * @param models each is the model that `fit` returns for its k
 */
final class KSearch private[clustering] (
    val models: Array[KMeansModel],
    scores: Seq[KMeansScores],
    skipOutlierSplits: Boolean
) {
  private val choice = new KChoice(
    models.toVector.zip(scores).map { case (model, its) => new KCandidate(model.summary, its) },
    skipOutlierSplits
  )

  /**
   * These are what `ClusteringEvaluator` gives each model's predictions, with the estimator's
   * distance and weights. It squares Euclidean distances, and so reads higher than scikit-learn's
   * silhouette.
   */
  val silhouettes: Array[Double] = scores.map(_.silhouette).toArray

  def ks: Array[Int] = models.map(_.getK)

  /** Returns each model's `summary.trainingCost`. */
  def costs: Array[Double] = models.map(_.summary.trainingCost)

  /** These equal scikit-learn's `davies_bouldin_score`. Lower is better. */
  def daviesBouldinScores: Array[Double] = scores.map(_.daviesBouldin).toArray

  /** These equal scikit-learn's `calinski_harabasz_score`. Higher is better. */
  def calinskiHarabaszScores: Array[Double] = scores.map(_.calinskiHarabasz).toArray

  /** Counts the rows of each model's smallest cluster that is not empty. */
  def smallestSizes: Array[Long] = choice.candidates.map(_.smallestSize).toArray

  /**
   * Tells whether each k only isolates a few outliers. Such a model has tiny clusters, and beside
   * them either one cluster or no more than a smaller k of this search has.
   */
  def outlierSplits: Array[Boolean] = choice.outlierSplits.toArray

  /**
   * Returns the first model that has the highest silhouette. With `skipOutlierSplits` it is none of
   * the [[outlierSplits]], unless there is no other.
   */
  def bestModel: KMeansModel = models(choice.best)

  /** Gives any reasons to distrust [[bestModel]]. */
  def warnings: Array[String] = choice.warning.toArray

  /** Returns an HTML fragment that needs no script, style sheet or network. */
  def toHtml: String = page.html

  override def toString: String = page.text

  private[firesteel] def warningsWithAdvice: Array[String] = choice.warningWithAdvice.toArray

  private def page: Page = KMeansPages.search(choice, models.head.getDistanceMeasure == "cosine")
}
