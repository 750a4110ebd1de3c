package firesteel.ml.evaluation.silhouette

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** Declares the entry points of the silhouette. [[Library]] runs the rounds of their plans. */
private[firesteel] final class SilhouetteLibrary private () extends Algorithm {
  @native def maxColumns(): Int

  /** Returns the plan for the labelled partitions with these `stats`. */
  @native def evaluate(cosine: Boolean, skipsWeightless: Boolean, stats: Array[Array[Byte]]): Long

  @native override def loadPlan(bytes: Long): Long

  // These read a plan that is done.
  @native def clusters(plan: Long): Int

  /** Describes any input that only stock can judge, or returns null. */
  @native def unsupported(plan: Long): String

  /** Returns NaN if there are fewer than two clusters, or if something is `unsupported`. */
  @native def silhouette(plan: Long): Double
}

private[firesteel] object SilhouetteLibrary {
  lazy val get: SilhouetteLibrary = Library.bound(new SilhouetteLibrary)
}
