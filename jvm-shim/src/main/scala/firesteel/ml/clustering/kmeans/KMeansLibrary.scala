package firesteel.ml.clustering.kmeans

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** The entry points that know k-means. [[Library]] runs the rounds of the plans that they make. */
private[firesteel] final class KMeansLibrary private () extends Algorithm {

  /** The widest rows that `k` centres allow. Refuses a `k` past its limit. */
  @native def maxColumns(k: Int): Int

  /** Refuses a `k` past the limit of a silhouette. */
  @native def checkScorable(k: Int): Unit

  /** The plan that trains on the partitions with these `stats`; `initialCenters` may be null. */
  @native def trainKMeans(
      k: Int,
      maxIterations: Int,
      tolerance: Double,
      cosine: Boolean,
      seed: Long,
      hierarchical: Boolean,
      seedAtRandom: Boolean,
      seedingSteps: Int,
      initialCenters: Array[Array[Double]],
      silhouette: Boolean,
      stats: Array[Array[Byte]]
  ): Long

  @native override def loadPlan(bytes: Long): Long

  // These read a plan that is done.
  @native def centres(plan: Long): Array[Array[Double]]
  @native def sizes(plan: Long): Array[Long]
  @native def cost(plan: Long): Double

  /** One for each iteration. */
  @native def costs(plan: Long): Array[Double]

  /** One for each iteration; -1 where it is unknown. */
  @native def movedRows(plan: Long): Array[Long]

  /** The fields of [[KMeansScores]], one after another. They are NaN unless they were asked for. */
  @native def scores(plan: Long): Array[Double]
}

private[firesteel] object KMeansLibrary {
  lazy val get: KMeansLibrary = Library.bound(new KMeansLibrary)
}
