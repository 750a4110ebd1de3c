package firesteel.ml.evaluation.silhouette

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** The entry points that know the silhouette. [[Library]] runs the rounds of their plans. */
private[firesteel] final class SilhouetteLibrary private () extends Algorithm {
  @native def maxColumns(): Int

  /** The plan for the labelled partitions with these `stats`. */
  @native def evaluate(cosine: Boolean, skipsWeightless: Boolean, stats: Array[Array[Byte]]): Long

  @native override def loadPlan(bytes: Long): Long

  // These read a plan that is done.
  @native def clusters(plan: Long): Int

  /** What it met that only stock can judge, or null. */
  @native def unsupported(plan: Long): String

  /** NaN unless there are two clusters, and nothing is unsupported. */
  @native def silhouette(plan: Long): Double
}

private[firesteel] object SilhouetteLibrary {
  lazy val get: SilhouetteLibrary = Library.bound(new SilhouetteLibrary)
}
