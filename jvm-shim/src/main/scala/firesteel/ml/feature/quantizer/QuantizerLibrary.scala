package firesteel.ml.feature.quantizer

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** Declares the entry points that train a product quantizer. */
private[firesteel] final class QuantizerLibrary private () extends Algorithm {

  /** Returns the first plan, which trains on the rows' residuals from the nearest of `cells`. */
  @native def start(
      subspaces: Int,
      sampleRows: Int,
      seed: Long,
      cells: Array[Array[Double]],
      cosine: Boolean,
      stats: Array[Array[Byte]]
  ): Long

  @native override def loadPlan(bytes: Long): Long

  /** Counts up to 256 distinct rows in the sample of a plan that is done. */
  @native def distinctRows(plan: Long): Int

  /** Returns all centres back to back. They mean nothing if too few rows were distinct. */
  @native def codebooks(plan: Long): Array[Double]
}

private[firesteel] object QuantizerLibrary {
  lazy val get: QuantizerLibrary = Library.bound(new QuantizerLibrary)
}
