package firesteel.ml.stat.moments

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** The entry points for the covariance and the Gramian. [[Library]] runs their plans' rounds. */
private[firesteel] final class MomentsLibrary private () extends Algorithm {
  @native def maxColumns(): Int

  /** The plan for the partitions with these `stats`: a covariance if `isCentered`, or a Gramian. */
  @native def start(isCentered: Boolean, stats: Array[Array[Byte]]): Long

  @native override def loadPlan(bytes: Long): Long

  /** All cells of the matrix of a plan that is done. */
  @native def matrix(plan: Long): Array[Double]
}

private[firesteel] object MomentsLibrary {
  lazy val get: MomentsLibrary = Library.bound(new MomentsLibrary)
}
