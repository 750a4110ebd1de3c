package firesteel.ml.clustering.kmeans

/**
 * Says how good a model's clusters are. The scores are NaN unless two clusters have weight.
 *
 * @param weights the total weight of each centre's rows; empty where the scores are NaN
 */
private[firesteel] final case class KMeansScores(
    silhouette: Double,
    daviesBouldin: Double,
    calinskiHarabasz: Double,
    weights: Array[Double]
)

private[firesteel] object KMeansScores {
  val Undefined: KMeansScores = KMeansScores(Double.NaN, Double.NaN, Double.NaN, Array())
}
