package firesteel.ml.stat.moments

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** Declares the entry points of the covariance and the Gramian. [[Library]] runs their plans' rounds. */
private[firesteel] final class MomentsLibrary private () extends Algorithm {
  @native def maxColumns(): Int

  /** Returns the plan of a covariance if `isCentered`, and otherwise of a Gramian. */
  @native def start(isCentered: Boolean, stats: Array[Array[Byte]]): Long

  @native override def loadPlan(bytes: Long): Long

  /** Returns all cells of the matrix of a finished plan. */
  @native def matrix(plan: Long): Array[Double]
}

private[firesteel] object MomentsLibrary {
  lazy val get: MomentsLibrary = Library.bound(new MomentsLibrary)
}
