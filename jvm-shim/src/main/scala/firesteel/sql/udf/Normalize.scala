package firesteel.sql.udf

import org.apache.spark.sql.catalyst.InternalRow

import firesteel.runtime.load.VectorBuffer

/** Divides a row by its `p`-norm unless that is zero, as `Normalizer` does. */
private[udf] final class Normalize(p: Double) extends RowFunction {
  private val row = new VectorBuffer

  override def apply(vector: AnyRef): AnyRef =
    if (!row.read(vector.asInstanceOf[InternalRow])) null
    else {
      val length = norm()
      var entry = 0
      while (length != 0 && entry < row.count) {
        row.values(entry) /= length
        entry += 1
      }
      row.toStruct
    }

  private def norm(): Double = {
    var total = 0.0
    var entry = 0
    while (entry < row.count) {
      val value = math.abs(row.values(entry))
      if (p == 2) total += value * value
      else if (p == 1) total += value
      else if (p.isInfinite) total = if (value > total) value else total
      else total += math.pow(value, p)
      entry += 1
    }
    if (p == 2) math.sqrt(total) else if (p == 1 || p.isInfinite) total else math.pow(total, 1 / p)
  }
}
