package firesteel.ml.clustering.mixture

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** The entry points that know Gaussian mixtures. */
private[firesteel] final class MixtureLibrary private () extends Algorithm {

  /** Refuses a `k` that is past the limit. */
  @native def maxColumns(k: Int): Int

  /** Refuses input that is past a limit. */
  @native def check(k: Int, stats: Array[Array[Byte]]): Unit

  /** The plan that starts each component from five samples, given by their partitions and rows. */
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

  /** The lower triangle, row by row. */
  @native def covariance(plan: Long, component: Int): Array[Double]

  /** One for each iteration. */
  @native def likelihoods(plan: Long): Array[Double]

  @native def sizes(plan: Long): Array[Long]
}

private[firesteel] object MixtureLibrary {
  lazy val get: MixtureLibrary = Library.bound(new MixtureLibrary)
}
