package firesteel.runtime.load

import java.lang.reflect.Field

import org.apache.arrow.vector.BaseFixedWidthVector
import org.apache.commons.lang3.reflect.FieldUtils
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.execution.vectorized.{
  OffHeapColumnVector,
  OnHeapColumnVector,
  WritableColumnVector
}
import org.apache.spark.sql.types.{DataType, DoubleType, FloatType}
import org.apache.spark.sql.vectorized.{ArrowColumnVector, ColumnarArray, ColumnVector}
import org.apache.spark.unsafe.Platform

/**
 * Reads Spark's arrays of floats, doubles or ints in one piece wherever their elements lie side by
 * side. Spark's own code takes the array of a column batch element by element.
 */
private[firesteel] object NumberArrays {

  // Spark has no getters for these. If it lacks one, the elements are read one by one.
  private val elementsField = field(classOf[ColumnarArray], "data")
  private val offsetField = field(classOf[ColumnarArray], "offset")
  private val floatsField = field(classOf[OnHeapColumnVector], "floatData")
  private val doublesField = field(classOf[OnHeapColumnVector], "doubleData")
  private val intsField = field(classOf[OnHeapColumnVector], "intData")
  private val knowsFields =
    !Seq(elementsField, offsetField, floatsField, doublesField, intsField).contains(null)

  /** Returns the index of the first element that is null, or -1. */
  def firstNull(array: ArrayData): Int = {
    val count = array.numElements()
    var at = if (isKnownToLackNulls(array)) count else 0
    while (at < count && !array.isNullAt(at)) at += 1
    if (at < count) at else -1
  }

  def nullProblem(index: Int): String =
    s"Vector values MUST NOT be NaN or Infinity, nor null, but got null at index $index"

  /** Copies the elements, which are of this `kind`, to `offset` in `base`. A null becomes zero. */
  def copy(array: ArrayData, kind: DataType, base: AnyRef, offset: Long): Unit = array match {
    case unsafe: UnsafeArrayData =>
      val count = unsafe.numElements
      val first = unsafe.getBaseOffset + UnsafeArrayData.calculateHeaderPortionInBytes(count)
      Platform.copyMemory(unsafe.getBaseObject, first, base, offset, bytesOf(kind) * count.toLong)
    case columnar: ColumnarArray if copiedInOnePiece(columnar, kind, base, offset) =>
    case _ =>
      var at = 0
      while (at < array.numElements()) {
        val isNull = array.isNullAt(at)
        if (kind eq FloatType) {
          Platform.putFloat(base, offset + 4L * at, if (isNull) 0 else array.getFloat(at))
        } else if (kind eq DoubleType) {
          Platform.putDouble(base, offset + 8L * at, if (isNull) 0 else array.getDouble(at))
        } else Platform.putInt(base, offset + 4L * at, if (isNull) 0 else array.getInt(at))
        at += 1
      }
  }

  def bytesOf(kind: DataType): Int = if (kind eq DoubleType) 8 else 4

  private def copiedInOnePiece(array: ColumnarArray, kind: DataType, base: AnyRef, offset: Long) =
    isKnownToLackNulls(array) && {
      val first = offsetField.getInt(array).toLong
      val width = bytesOf(kind)
      def copyFrom(source: AnyRef, start: Long, length: Long): Boolean = {
        val isInside = first >= 0 && first + array.numElements() <= length
        val bytes = array.numElements().toLong * width
        if (isInside) Platform.copyMemory(source, start + first * width, base, offset, bytes)
        isInside
      }
      elementsOf(array) match {
        case coded: WritableColumnVector if coded.hasDictionary || (coded.dataType ne kind) => false
        case onHeap: OnHeapColumnVector =>
          val field =
            if (kind eq FloatType) floatsField else if (width == 8) doublesField else intsField
          field.get(onHeap) match {
            case all: Array[Float] =>
              copyFrom(all, Platform.FLOAT_ARRAY_OFFSET.toLong, all.length.toLong)
            case all: Array[Double] =>
              copyFrom(all, Platform.DOUBLE_ARRAY_OFFSET.toLong, all.length.toLong)
            case all: Array[Int] =>
              copyFrom(all, Platform.INT_ARRAY_OFFSET.toLong, all.length.toLong)
            case _ => false
          }
        // This vector hides its length, and Spark's own getters do not check it either.
        case offHeap: OffHeapColumnVector =>
          copyFrom(null, offHeap.valuesNativeAddress, Long.MaxValue)
        case arrow: ArrowColumnVector if arrow.dataType eq kind =>
          val values = arrow.getValueVector.getDataBuffer
          copyFrom(null, values.memoryAddress, values.capacity / width)
        case _ => false
      }
    }

  /** Answers without looking at each element, and so may say no for an array that has no null. */
  private def isKnownToLackNulls(array: ArrayData): Boolean = array match {
    case unsafe: UnsafeArrayData =>
      // Such an array starts with its length, in 8 bytes, and one bit for each element that is null.
      val end = UnsafeArrayData.calculateHeaderPortionInBytes(unsafe.numElements)
      var at = 8
      while (at < end && Platform.getLong(unsafe.getBaseObject, unsafe.getBaseOffset + at) == 0) {
        at += 8
      }
      at == end
    case columnar: ColumnarArray if knowsFields =>
      val first = offsetField.getInt(columnar)
      elementsOf(columnar) match {
        case own: WritableColumnVector =>
          !own.hasNull || hasNoNullIn(own, first, array.numElements())
        // Arrow's `hasNull` would count the nulls of the whole batch for each row.
        case arrow: ArrowColumnVector =>
          arrow.getValueVector match {
            case numbers: BaseFixedWidthVector => isAllValid(numbers, first, array.numElements())
            case _ => false
          }
        case _ => false
      }
    case _ => false
  }

  private def hasNoNullIn(elements: ColumnVector, first: Int, count: Int): Boolean = {
    var at = 0
    while (at < count && !elements.isNullAt(first + at)) at += 1
    at == count
  }

  /** Arrow has a set bit for each element that is not null. This tests their whole bytes. */
  private def isAllValid(elements: BaseFixedWidthVector, first: Int, count: Int): Boolean = {
    val (bits, end) = (elements.getValidityBuffer, (first + 7L + count) / 8)
    var at = first / 8L
    while (at < end && at < bits.capacity && bits.getByte(at) == -1) at += 1
    at == end
  }

  private def elementsOf(array: ColumnarArray): ColumnVector =
    elementsField.get(array).asInstanceOf[ColumnVector]

  private def field(owner: Class[_], name: String): Field =
    FieldUtils.getDeclaredField(owner, name, true)
}
