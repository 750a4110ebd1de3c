package firesteel.sql.udf

import org.apache.spark.sql.catalyst.InternalRow

import firesteel.runtime.load.VectorBuffer

/** Subtracts `shift`, which makes a row dense, and multiplies by `scale`, as MLlib's scaler does. */
private[udf] final class Scale(shift: Option[Array[Double]], scale: Option[Array[Double]])
    extends RowFunction {
  private val row = new VectorBuffer
  private val (shifts, scales) = (shift.orNull, scale.orNull)
  private val columns = shift.orElse(scale).get.length

  override def apply(vector: AnyRef): AnyRef =
    if (!row.read(vector.asInstanceOf[InternalRow]) || row.size != columns) null
    else {
      if (shifts != null) row.makeDense()
      val values = row.values
      var entry = 0
      while (entry < row.count) {
        if (shifts != null) values(entry) -= shifts(entry)
        if (scales != null) values(entry) *= scales(row.columnOf(entry))
        entry += 1
      }
      row.toStruct
    }
}
