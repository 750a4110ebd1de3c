package firesteel.runtime.load

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeArrayData, UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.vectorized.ColumnVector
import org.apache.spark.unsafe.Platform

/**
 * Takes Spark's rows apart, allocating nothing, and checks their shape. The library checks the
 * numbers.
 */
private[firesteel] final class RowReader(format: RowFormat, batch: RowBatch) {
  private val isVector = format.isVector
  private val isWeighted = format.isWeighted
  private val labelField = if (format.isLabelled) format.schema.length - 1 else -1
  private val struct = new UnsafeRow(VectorStruct.VectorFields)
  private val vector = new VectorStruct
  private val array = new UnsafeArrayData
  private lazy val toUnsafe = UnsafeProjection.create(format.schema)

  var rows: Long = 0
  var columns: Int = 0

  def read(internal: InternalRow): Unit = {
    val row = internal match {
      case row: UnsafeRow => row
      case other => toUnsafe(other)
    }
    if (row.isNullAt(0)) refuseNull()
    val weight = if (isWeighted) RowReader.number(row, 1) else 1.0
    val label = if (labelField < 0) 0.0 else checkedLabel(RowReader.number(row, labelField))
    val place = row.getLong(0)
    readFeatures(row.getBaseObject, row.getBaseOffset + (place >> 32), place.toInt, weight)
    if (labelField >= 0) batch.addLabel(label)
  }

  /** Reads one row of a column batch. The weight and the label count only if the format has them. */
  def readColumn(features: ColumnVector, row: Int, weight: Double, label: Double): Unit = {
    if (features.isNullAt(row)) refuseNull()
    if (labelField >= 0) checkedLabel(label)
    if (isVector) readVector(features.getStruct(row), weight)
    else readDense(features.getArray(row), weight)
    rows += 1
    if (labelField >= 0) batch.addLabel(label)
  }

  /** Reads features that lie in `bytes` by themselves, with no weight and no label. */
  def readStored(bytes: Array[Byte], start: Int, length: Int): Unit =
    readFeatures(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + start, length, 1.0)

  /**
   * Follows `readStored`, whose row is in the record at `start`. Reads up to `most` of the next
   * records while they differ from that one only in their values, and returns how many.
   */
  def readAlike(bytes: Array[Byte], start: Int, stride: Int, most: Int): Int =
    if (isVector && vector.isSparse) 0
    else {
      val values = if (isVector) vector.values.asInstanceOf[UnsafeArrayData] else array
      val first = values.getBaseOffset + UnsafeArrayData.calculateHeaderPortionInBytes(columns)
      val heading = (first - Platform.BYTE_ARRAY_OFFSET).toInt - start
      val count = batch.addAlike(bytes, start, stride, heading, most)
      rows += count
      count
    }

  def refuseNull(): Nothing = refuse("Vectors MUST NOT be Null", BadRow.Value)

  private def readFeatures(base: AnyRef, offset: Long, length: Int, weight: Double): Unit = {
    if (isVector) {
      struct.pointTo(base, offset, length)
      readVector(struct, weight)
    } else {
      array.pointTo(base, offset, length)
      readDense(array, weight)
    }
    rows += 1
  }

  private def checkedLabel(label: Double): Double = {
    if (java.lang.Double.isNaN(label)) refuse("Labels MUST NOT be Null or NaN", BadRow.Label)
    label
  }

  private def readVector(row: InternalRow, weight: Double): Unit = vector.read(row) match {
    case Some(problem) => refuse(problem)
    case None if vector.isSparse =>
      checkWidth(vector.size)
      batch.addSparse(vector.size, vector.indices, vector.values, weight)
    case None => readDense(vector.values, weight)
  }

  private def readDense(array: ArrayData, weight: Double): Unit = {
    checkWidth(array.numElements())
    val index = if (isVector) -1 else NumberArrays.firstNull(array)
    if (index >= 0) refuse(NumberArrays.nullProblem(index), BadRow.NullElement)
    batch.addDense(array, weight)
  }

  private def checkWidth(width: Int): Unit =
    if (rows == 0) {
      if (width > format.rules.maxColumns)
        refuse(s"${format.rules.widthLimit}, but got $width", BadRow.Width)
      columns = width
    } else if (width != columns) {
      refuse(s"All rows must have the same length, but got $width after rows of length $columns")
    }

  private def refuse(problem: String, kind: BadRow.Kind = BadRow.Shape): Nothing = {
    // An earlier row may be bad too, and the first one should be named.
    batch.flush()
    throw new BadRow(problem, rows, kind)
  }
}

private[load] object RowReader {

  /** Reads a weight or a label. Null becomes NaN, since the two share a message. */
  def number(row: InternalRow, field: Int): Double =
    if (row.isNullAt(field)) Double.NaN else row.getDouble(field)
}
