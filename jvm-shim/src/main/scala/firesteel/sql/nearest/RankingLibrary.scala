package firesteel.sql.nearest

import java.nio.ByteBuffer

import firesteel.jni.Library

/** Declares the entry points that rank a model's centres for batches of rows. */
private[sql] final class RankingLibrary private () {

  /** Copies the centres into native memory. A null `instructionSet` chooses the fastest. */
  @native def newRanking(
      centers: Array[Array[Double]],
      cosine: Boolean,
      instructionSet: String
  ): Long

  /**
   * Returns `n` pairs of a centre and its cost for each row, or null if any row is bad. The batch is
   * as for `Library.loadRows`.
   */
  @native def rank(
      ranking: Long,
      n: Int,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer
  ): Array[Double]
}

private[sql] object RankingLibrary {
  lazy val get: RankingLibrary = Library.bound(new RankingLibrary)
}
