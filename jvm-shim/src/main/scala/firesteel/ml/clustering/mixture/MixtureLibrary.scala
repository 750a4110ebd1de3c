package firesteel.ml.clustering.mixture

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** Declares the entry points of Gaussian mixtures. */
private[firesteel] final class MixtureLibrary private () extends Algorithm {

  /** Returns the most columns that `k` components allow, or throws if `k` itself is too large. */
  @native def maxColumns(k: Int): Int

  /** Throws if the partitions with these `stats` are past a limit. */
  @native def check(k: Int, stats: Array[Array[Byte]]): Unit

  /** Returns the first plan. `partitions` and `rows` locate five samples for each component. */
  @native def start(
      maxIterations: Int,
      tolerance: Double,
      partitions: Array[Int],
      rows: Array[Long],
      stats: Array[Array[Byte]]
  ): Long

  @native override def loadPlan(bytes: Long): Long

  // These read a plan that is done.
  @native def weight(plan: Long, component: Int): Double
  @native def mean(plan: Long, component: Int): Array[Double]

  /** Returns the lower triangle, row by row. */
  @native def covariance(plan: Long, component: Int): Array[Double]

  /** Returns the log-likelihood at each iteration. */
  @native def likelihoods(plan: Long): Array[Double]

  @native def sizes(plan: Long): Array[Long]
}

private[firesteel] object MixtureLibrary {
  lazy val get: MixtureLibrary = Library.bound(new MixtureLibrary)
}
