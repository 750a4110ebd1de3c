package firesteel.runtime.load

import java.util.Arrays

import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types.DataType
import org.apache.spark.unsafe.Platform

/**
 * Makes arrays of numbers in the form that Spark copies in one piece. Each is valid until the next
 * call, since they share their memory.
 */
private[firesteel] final class ArrayOutput(kind: DataType) {
  private val elementBytes = NumberArrays.bytesOf(kind)
  private val array = new UnsafeArrayData
  private var words = Array.emptyLongArray

  /** Copies `count` numbers from `offset` in a Java array. */
  def of(elements: AnyRef, offset: Int, count: Int): UnsafeArrayData = {
    val first = start(count)
    Platform.copyMemory(elements, offset.toLong, words, first, count.toLong * elementBytes)
    array
  }

  /** Copies an array, unless it has that form already or holds a null. */
  def of(source: ArrayData): ArrayData =
    if (source.isInstanceOf[UnsafeArrayData] || NumberArrays.firstNull(source) >= 0) source
    else {
      val first = start(source.numElements())
      NumberArrays.copy(source, kind, words, first)
      array
    }

  /** Writes the length and a null bit for each element, and returns where the elements go. */
  private def start(count: Int): Long = {
    val header = UnsafeArrayData.calculateHeaderPortionInBytes(count)
    val length = Math.toIntExact((header + count.toLong * elementBytes + 7) / 8)
    if (length > words.length) words = new Array[Long](length)
    // Spark compares and hashes the padding too.
    words(length - 1) = 0
    Arrays.fill(words, 0, header / 8, 0L)
    words(0) = count.toLong
    array.pointTo(words, Platform.LONG_ARRAY_OFFSET.toLong, Math.multiplyExact(length, 8))
    array.getBaseOffset + header
  }
}
