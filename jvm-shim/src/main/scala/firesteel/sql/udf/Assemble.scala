package firesteel.sql.udf

import org.apache.spark.sql.catalyst.InternalRow

import firesteel.runtime.load.VectorBuffer
import firesteel.runtime.load.VectorStruct.VectorFields

/**
 * Joins the doubles and vectors of a struct into one vector, as `VectorAssembler` does.
 *
 * @param lengths for each field, how many NaN stand for a null if `keepInvalid` is set
 */
private[udf] final class Assemble(
    isVector: Array[Boolean],
    lengths: Array[Int],
    keepInvalid: Boolean
) extends RowFunction {
  private val (part, whole) = (new VectorBuffer, new VectorBuffer)

  override def apply(input: AnyRef): AnyRef = {
    val fields = input.asInstanceOf[InternalRow]
    whole.startDense(0)
    whole.isSparse = true
    var field = 0
    while (field < isVector.length && append(fields, field)) field += 1
    if (field < isVector.length) null
    else {
      // This chooses between dense and sparse as `Vector.compressed` does.
      if (1.5 * (whole.count + 1.0) >= whole.size) whole.makeDense()
      whole.toStruct
    }
  }

  /** Returns false for a field that stock refuses. */
  private def append(fields: InternalRow, field: Int): Boolean =
    if (fields.isNullAt(field)) {
      if (keepInvalid) for (_ <- 0 until lengths(field)) appendColumn(Double.NaN)
      keepInvalid
    } else if (isVector(field)) {
      part.read(fields.getStruct(field, VectorFields)) && appendPart()
    } else {
      val value = fields.getDouble(field)
      appendColumn(value)
      keepInvalid || !java.lang.Double.isNaN(value)
    }

  private def appendColumn(value: Double): Unit = {
    addEntry(whole.size, value)
    whole.size += 1
  }

  private def appendPart(): Boolean = {
    var entry = 0
    while (entry < part.count) {
      addEntry(whole.size + part.columnOf(entry), part.values(entry))
      entry += 1
    }
    whole.size += part.size
    whole.size >= 0
  }

  private def addEntry(column: Int, value: Double): Unit = if (value != 0) {
    whole.reserve(whole.count + 1)
    whole.indices(whole.count) = column
    whole.values(whole.count) = value
    whole.count += 1
  }
}
