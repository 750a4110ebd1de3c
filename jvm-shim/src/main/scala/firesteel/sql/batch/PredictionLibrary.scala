package firesteel.sql.batch

import java.nio.ByteBuffer

import firesteel.jni.Library

/** Declares the entry points that label, rank, encode or join batches of rows with a model's centres. */
private[sql] final class PredictionLibrary private () {

  /** Copies the centres into native memory. A null `instructionSet` chooses the fastest. */
  @native def newSearch(
      centers: Array[Array[Double]],
      cosine: Boolean,
      instructionSet: String
  ): Long

  /** Returns each row's label, or null if any row is bad. The batch is as for `Library.loadRows`. */
  @native def labels(
      search: Long,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer
  ): Array[Int]

  /**
   * Returns `n` pairs of a centre and its cost for each row, or null if any row is bad. The batch is
   * as for `Library.loadRows`.
   */
  @native def rank(
      search: Long,
      n: Int,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer
  ): Array[Double]

  /** Does what `newSearch` does, for `encode`. Each codebook holds its centres back to back. */
  @native def newEncoder(
      cells: Array[Array[Double]],
      cosine: Boolean,
      codebooks: Array[Array[Double]],
      instructionSet: String
  ): Long

  /** Returns each row's cell in four bytes and then its code, or null if any row is bad. */
  @native def encode(
      encoder: Long,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer
  ): Array[Byte]

  /** Takes the rows of a batch as the centres. */
  @native def newSearchOfBatch(
      cosine: Boolean,
      instructionSet: String,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer
  ): Long

  /**
   * Returns a row, a centre and their cost for each pair that costs at most the sum of its two limits.
   * A row's nearest centre comes first. Centres that have no limit are left out.
   *
   * @param listing is 0 for that. With 1 it gives each row's lowest centre and each centre's lowest
   *   row, and with 2 all pairs that the screens cannot rule out, without their costs.
   */
  @native def within(
      search: Long,
      centerLimits: Array[Double],
      rowLimits: Array[Double],
      listing: Int,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer
  ): Array[Double]

  /**
   * Returns a row and a centre for each pair of sketches whose squared distance is at most `limit`.
   * A row with more than `most` of them gets only the centre -1. The pairs come in no order.
   */
  @native def nearSketches(
      instructionSet: String,
      rows: Array[Byte],
      rowCount: Int,
      centers: Array[Byte],
      limit: Int,
      most: Int
  ): Array[Int]
}

private[sql] object PredictionLibrary {
  lazy val get: PredictionLibrary = Library.bound(new PredictionLibrary)
}
