package firesteel.runtime.load

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeArrayData, UnsafeRow}
import org.apache.spark.sql.catalyst.util.ArrayData

/**
 * Reads the struct of Spark's `VectorUDT` where it lies. The fields describe the vector that was read
 * last. For an `UnsafeRow` the arrays are `UnsafeArrayData`, and nothing is allocated.
 */
private[firesteel] final class VectorStruct {
  import VectorStruct._

  var isSparse: Boolean = false
  var size: Int = 0
  var indices: ArrayData = _
  var values: ArrayData = _

  private val unsafeIndices = new UnsafeArrayData
  private val unsafeValues = new UnsafeArrayData

  /** Returns the problem if the struct has the wrong shape. It does not look at the numbers. */
  def read(struct: InternalRow): Option[String] = {
    isSparse = struct.getByte(KindField) != DenseKind
    if (struct.isNullAt(ValuesField) || isSparse && struct.isNullAt(IndicesField)) {
      Some("Vectors MUST NOT be Null, nor lack their indices or values")
    } else {
      values = arrayAt(struct, ValuesField, unsafeValues)
      size = values.numElements()
      if (isSparse) readSparse(struct) else None
    }
  }

  private def readSparse(struct: InternalRow): Option[String] = {
    indices = arrayAt(struct, IndicesField, unsafeIndices)
    size = struct.getInt(SizeField)
    if (indices.numElements() != values.numElements()) {
      Some("A sparse vector must have as many indices as values")
    } else if (values.numElements() > size) Some("A sparse vector has more values than its size")
    else None
  }

  private def arrayAt(struct: InternalRow, field: Int, view: UnsafeArrayData): ArrayData =
    struct match {
      case row: UnsafeRow =>
        val place = row.getLong(field)
        view.pointTo(row.getBaseObject, row.getBaseOffset + (place >> 32), place.toInt)
        view
      case _ => struct.getArray(field)
    }
}

/** The layout cannot change, because it is part of the Parquet format. */
private[firesteel] object VectorStruct {
  final val VectorFields = 4
  private[load] final val KindField = 0
  private[load] final val SizeField = 1
  private[load] final val IndicesField = 2
  private[load] final val ValuesField = 3
  private[load] final val SparseKind = 0
  private[load] final val DenseKind = 1
}
