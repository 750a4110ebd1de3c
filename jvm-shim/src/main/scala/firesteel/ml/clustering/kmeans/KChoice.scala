package firesteel.ml.clustering.kmeans

import org.apache.spark.ml.clustering.KMeansSummary

import firesteel.ml.common.Formats.{count, counted}

/** Describes one model of a search for k. */
private[clustering] final class KCandidate(val summary: KMeansSummary, val scores: KMeansScores) {
  private val sizes = summary.clusterSizes
  private val filled = sizes.indices.filter(sizes(_) > 0)

  val rows: Long = sizes.sum
  val smallestSize: Long = filled.map(sizes(_)).min

  /**
   * These are the sizes of the clusters that hold only a few outliers. The limit grows as the
   * square root of the rows, so that a small segment of a large table is not tiny. A row that
   * weighs as much as many others counts as that many.
   */
  val tinySizes: Seq[Long] = {
    val (few, total) = (math.sqrt(rows.toDouble).min(0.1 * rows / filled.size), scores.weights.sum)
    def isLight(cluster: Int) = scores.weights.lift(cluster).forall(_ / total * rows <= few)
    filled.filter(cluster => sizes(cluster) <= few && isLight(cluster)).map(sizes(_))
  }

  /** This counts the clusters that are neither empty nor tiny. */
  val substantial: Int = filled.size - tinySizes.size
}

/** Decides which model of a search wins. */
private[clustering] final class KChoice(
    val candidates: IndexedSeq[KCandidate],
    skipOutlierSplits: Boolean
) {

  /** A cluster of outliers is no fault as long as the model also finds more among the other rows. */
  val outlierSplits: IndexedSeq[Boolean] = candidates.map { candidate =>
    val smaller = candidates.filter(_.summary.k < candidate.summary.k)
    val foundAlready = smaller.map(_.substantial).foldLeft(1)(_ max _)
    candidate.tinySizes.nonEmpty && candidate.substantial <= foundAlready
  }

  /** This is the index of the first candidate that has the highest silhouette. */
  val highest: Int = highestOf(candidates.indices).getOrElse(0)

  private val highestOfTheRest = highestOf(candidates.indices.filterNot(outlierSplits))

  val best: Int = highestOfTheRest.filter(_ => skipOutlierSplits).getOrElse(highest)

  val warning: Option[String] = Some(candidates(best)).filter(_ => outlierSplits(best)).map { won =>
    val alternative = highestOfTheRest.fold(
      "No k of this search does more, so remove or clip the outliers, or try a larger k."
    )(other => s"Of those that do more, k = ${candidates(other).summary.k} scores highest.")
    s"k = ${won.summary.k} only isolates a few outliers: ${count(won.tinySizes.sum)} of the " +
      s"${count(won.rows)} rows form ${counted(won.tinySizes.size.toLong, "cluster")} of their " +
      s"own, which raises the silhouette. $alternative"
  }

  /** Adds advice that applies only to a caller of `searchK`. */
  def warningWithAdvice: Option[String] = warning.map { text =>
    if (highestOfTheRest.isEmpty) text else s"$text Set skipOutlierSplits to choose that one."
  }

  private def highestOf(indices: Seq[Int]): Option[Int] = {
    def silhouette(index: Int) = candidates(index).scores.silhouette
    indices.filterNot(silhouette(_).isNaN).reduceOption { (best, next) =>
      if (silhouette(next) > silhouette(best)) next else best
    }
  }
}
