package firesteel.sql.batch

import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.array.ByteArrayMethods

import firesteel.runtime.load.RowBatch.Full
import firesteel.sql.nearest.{Centers, Quantize, Shared}

/** Finds each row's cell and product code, as a `struct<cell:int, code:binary>`. */
private[sql] final case class CodeSearch(quantize: Quantize) extends Search {
  private val codeBytes = quantize.codebooks.value.length

  override def centers: Shared[Centers] = quantize.cells
  override def name: String = "FiresteelQuantize"
  override def toString: String = s"numSubspaces=$codeBytes, ${LabelSearch(centers)}"
  override def resultBytes: Int = 24 + ByteArrayMethods.roundNumberOfBytesToNearestWord(codeBytes)
  override def key: Any = (centers.id, quantize.codebooks.id)
  override def comparisons: Int = centers.value.count + Quantize.Codes

  override def open(instructionSet: String): Long = PredictionLibrary.get.newEncoder(
    centers.value.values,
    centers.value.isCosine,
    quantize.codebooks.value,
    instructionSet
  )

  override def run(handle: Long, batch: Full, floats: Boolean, rows: Array[UnsafeRow]): Int = {
    import batch.{columns, entries, indices, values}
    val records = PredictionLibrary.get.encode(handle, columns, entries, values, floats, indices)
    val count = if (records == null) 0 else records.length / (4 + codeBytes)
    for (at <- 0 until count) write(records, at * (4L + codeBytes), rows(at))
    count
  }

  /**
   * Spark lays out such a struct as a word of null bits, the cell, a word for the place and size of
   * the code, and the code. It compares rows by their bytes, so the padding must be zero.
   */
  private def write(records: Array[Byte], first: Long, row: UnsafeRow): Unit = {
    val start = row.getSizeInBytes - resultBytes
    val (base, struct) = (row.getBaseObject, row.getBaseOffset + start)
    val record = Platform.BYTE_ARRAY_OFFSET + first
    row.setLong(row.numFields - 1, start.toLong << 32 | resultBytes)
    Platform.putLong(base, struct, 0)
    Platform.putLong(base, struct + 8, Platform.getInt(records, record).toLong)
    Platform.putLong(base, struct + 16, 24L << 32 | codeBytes)
    Platform.putLong(base, struct + resultBytes - 8, 0)
    Platform.copyMemory(records, record + 4, base, struct + 24, codeBytes.toLong)
  }
}
