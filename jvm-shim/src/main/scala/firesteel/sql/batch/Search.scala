package firesteel.sql.batch

import org.apache.spark.sql.catalyst.expressions.{UnsafeArrayData, UnsafeRow}
import org.apache.spark.unsafe.Platform

import firesteel.runtime.load.RowBatch.Full
import firesteel.sql.nearest.{Centers, Shared}

/**
 * Asks a question about a set of centres, which the native library answers for a batch of rows at a
 * time. Equal searches share one operator. `toString` is what `explain` shows.
 */
private[sql] trait Search extends Serializable {
  def centers: Shared[Centers]

  /** `explain` and the SQL tab call the operator by this name. */
  def name: String

  /** A row has this many spare bytes at its end, for a result that does not fit into its field. */
  def resultBytes: Int

  /** Searches with equal keys share the handle that one of them opens. */
  def key: Any = centers.id

  /** The JVM would compare each value of a row with this many others. */
  def comparisons: Int = centers.value.count

  /** Copies the model into native memory, and returns the handle for `run`. */
  def open(instructionSet: String): Long =
    PredictionLibrary.get.newSearch(centers.value.values, centers.value.isCosine, instructionSet)

  /**
   * Writes the results of `batch` into the last field of the first `rows`, and returns their number.
   * That is zero if the batch has a bad row.
   */
  def run(handle: Long, batch: Full, floats: Boolean, rows: Array[UnsafeRow]): Int
}

/** Finds the number of each row's nearest centre. */
private[sql] final case class LabelSearch(centers: Shared[Centers]) extends Search {
  override def name: String = "FiresteelPredict"
  override def toString: String = s"k=${centers.value.count}, ${centers.value.distanceMeasure}"
  override def resultBytes: Int = 0

  override def run(handle: Long, batch: Full, floats: Boolean, rows: Array[UnsafeRow]): Int = {
    import batch.{columns, entries, indices, values}
    val labels = PredictionLibrary.get.labels(handle, columns, entries, values, floats, indices)
    var at = 0
    while (labels != null && at < labels.length) {
      rows(at).setInt(rows(at).numFields - 1, labels(at))
      at += 1
    }
    at
  }
}

/** Finds each row's `n` nearest centres, as an `array<struct<cluster:int, distance:double>>`. */
private[sql] final case class NearestSearch(centers: Shared[Centers], n: Int) extends Search {
  private val headerBytes = UnsafeArrayData.calculateHeaderPortionInBytes(n)

  override def name: String = "FiresteelNearest"
  override def toString: String = s"n=$n, ${LabelSearch(centers)}"
  override def resultBytes: Int = headerBytes + 32 * n

  override def run(handle: Long, batch: Full, floats: Boolean, rows: Array[UnsafeRow]): Int = {
    import batch.{columns, entries, indices, values}
    val pairs = PredictionLibrary.get.rank(handle, n, columns, entries, values, floats, indices)
    val count = if (pairs == null) 0 else pairs.length / (2 * n)
    for (at <- 0 until count) write(pairs, 2 * n * at, rows(at))
    count
  }

  /**
   * Spark lays out such an array as its length, its null bits, a word for the place and size of each
   * struct, and the structs. Each of those has a word of null bits and a word for each field.
   */
  private def write(pairs: Array[Double], first: Int, row: UnsafeRow): Unit = {
    val start = row.getSizeInBytes - resultBytes
    def put(at: Int, word: Long): Unit =
      Platform.putLong(row.getBaseObject, row.getBaseOffset + start + at, word)
    row.setLong(row.numFields - 1, start.toLong << 32 | resultBytes)
    put(0, n.toLong)
    for (word <- 1 until headerBytes / 8) put(8 * word, 0)
    for (rank <- 0 until n) {
      val struct = headerBytes + 8 * n + 24 * rank
      val distance = centers.value.distanceOf(pairs(first + 2 * rank + 1))
      put(headerBytes + 8 * rank, struct.toLong << 32 | 24)
      put(struct, 0)
      put(struct + 8, pairs(first + 2 * rank).toLong)
      put(struct + 16, java.lang.Double.doubleToLongBits(distance))
    }
  }
}
