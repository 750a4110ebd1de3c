package firesteel.ml.clustering.kmeans

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** Declares the entry points of k-means. [[Library]] runs the rounds of the plans that they make. */
private[firesteel] final class KMeansLibrary private () extends Algorithm {

  /** Returns the most columns that `k` centres allow, or throws if `k` itself is too large. */
  @native def maxColumns(k: Int): Int

  /** Throws if `k` is too large for a silhouette. */
  @native def checkScorable(k: Int): Unit

  /** Returns the plan that trains on the partitions with these `stats`. `initialCenters` may be null. `maxRowsPerCenter` is zero unless the clusters are to be balanced. */
  @native def trainKMeans(
      k: Int,
      maxIterations: Int,
      tolerance: Double,
      cosine: Boolean,
      seed: Long,
      hierarchical: Boolean,
      maxRowsPerCenter: Int,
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

  /** Returns the cost at each iteration. */
  @native def costs(plan: Long): Array[Double]

  /** Counts the rows that changed cluster in each iteration, or gives -1 where that is unknown. */
  @native def movedRows(plan: Long): Array[Long]

  /** Returns the fields of [[KMeansScores]] in order. They are NaN unless they were asked for. */
  @native def scores(plan: Long): Array[Double]
}

private[firesteel] object KMeansLibrary {
  lazy val get: KMeansLibrary = Library.bound(new KMeansLibrary)
}
