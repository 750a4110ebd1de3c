package firesteel.runtime.load

import java.util.Arrays

import org.apache.spark.ml.linalg.{DenseVector, SparseVector, Vector}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{GenericInternalRow, UnsafeArrayData}
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types.{DoubleType, IntegerType}
import org.apache.spark.unsafe.Platform

import firesteel.runtime.load.VectorStruct._

/**
 * Holds a copy of one vector, in arrays that are reused for the next. The vector has `size` columns,
 * and its entries are the first `count` elements of `values` and, if it is sparse, of `indices`.
 */
private[firesteel] final class VectorBuffer {
  var size: Int = 0
  var count: Int = 0
  var isSparse: Boolean = false
  var indices: Array[Int] = Array.emptyIntArray
  var values: Array[Double] = Array.emptyDoubleArray

  private val input = new VectorStruct
  private val struct = new GenericInternalRow(VectorFields)
  private val indexArray = new ArrayOutput(IntegerType)
  private val valueArray = new ArrayOutput(DoubleType)

  /** Makes room for `entries` values, and keeps those that are there. */
  def reserve(entries: Int): Unit = if (entries > values.length) {
    val capacity = entries.max(values.length + values.length / 2)
    values = Arrays.copyOf(values, capacity)
    indices = Arrays.copyOf(indices, capacity)
  }

  /** Copies a vector's struct, and returns whether it is well formed. */
  def read(vector: InternalRow): Boolean = input.read(vector).isEmpty && {
    readDoubles(input.values)
    size = input.size
    isSparse = input.isSparse
    !isSparse || readIndices(input.indices)
  }

  /** Copies a vector's struct or an array, and returns whether it is well formed. */
  def readFeatures(features: AnyRef, holdsFloats: Boolean): Boolean = features match {
    case vector: InternalRow => read(vector)
    case array =>
      readArray(array.asInstanceOf[ArrayData], holdsFloats)
      true
  }

  def set(vector: Vector): Unit = {
    startDense(vector.numActives)
    size = vector.size
    vector match {
      case sparse: SparseVector =>
        isSparse = true
        System.arraycopy(sparse.indices, 0, indices, 0, count)
        System.arraycopy(sparse.values, 0, values, 0, count)
      case _ => System.arraycopy(vector.toArray, 0, values, 0, count)
    }
  }

  def columnOf(entry: Int): Int = if (isSparse) indices(entry) else entry

  /** A null element becomes NaN. */
  private def readArray(array: ArrayData, holdsFloats: Boolean): Unit = {
    startDense(array.numElements())
    var at = 0
    while (at < count) {
      values(at) =
        if (array.isNullAt(at)) Double.NaN
        else if (holdsFloats) array.getFloat(at).toDouble
        else array.getDouble(at)
      at += 1
    }
  }

  def startDense(length: Int): Unit = {
    reserve(length)
    size = length
    count = length
    isSparse = false
  }

  def makeDense(): Unit = if (isSparse) {
    var entry = count - 1
    startDense(size)
    // Values only move to the right, so working from the end overwrites none that is still needed.
    var column = size - 1
    while (column >= 0) {
      val isGiven = entry >= 0 && indices(entry) == column
      values(column) = if (isGiven) values(entry) else 0.0
      if (isGiven) entry -= 1
      column -= 1
    }
  }

  def toVector: Vector =
    if (isSparse)
      new SparseVector(size, Arrays.copyOf(indices, count), Arrays.copyOf(values, count))
    else new DenseVector(Arrays.copyOf(values, count))

  /** Returns the struct of Spark's `VectorUDT`, which is valid until the next call. */
  def toStruct: InternalRow = {
    struct.update(KindField, if (isSparse) SparseKind.toByte else DenseKind.toByte)
    struct.update(SizeField, if (isSparse) size else null)
    val at = if (isSparse) indexArray.of(indices, Platform.INT_ARRAY_OFFSET, count) else null
    struct.update(IndicesField, at)
    struct.update(ValuesField, valueArray.of(values, Platform.DOUBLE_ARRAY_OFFSET, count))
    struct
  }

  private def readDoubles(array: ArrayData): Unit = array match {
    case unsafe: UnsafeArrayData =>
      startDense(unsafe.numElements)
      val first = unsafe.getBaseOffset + UnsafeArrayData.calculateHeaderPortionInBytes(count)
      val target = Platform.DOUBLE_ARRAY_OFFSET.toLong
      // For a few values, the call of `copyMemory` takes longer than a loop.
      if (count > 16) Platform.copyMemory(unsafe.getBaseObject, first, values, target, 8L * count)
      else {
        var at = 0
        while (at < count) {
          values(at) = Platform.getDouble(unsafe.getBaseObject, first + 8L * at)
          at += 1
        }
      }
    case _ => readArray(array, holdsFloats = false)
  }

  /** Returns whether the indices increase and stay below `size`. */
  private def readIndices(array: ArrayData): Boolean = {
    var isValid = true
    var previous = -1
    var entry = 0
    while (isValid && entry < count) {
      indices(entry) = array.getInt(entry)
      isValid = indices(entry) > previous
      previous = indices(entry)
      entry += 1
    }
    isValid && previous < size
  }
}
