package firesteel.sql.join

import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.catalyst.expressions.{UnsafeArrayData, UnsafeRow, XXH64}
import org.apache.spark.sql.types.{ArrayType, DataType, FloatType}

import firesteel.runtime.load.VectorStruct

/**
 * Views a vector or an array where it lies. Points are equal if they are stored alike.
 *
 * @param indices is null unless the vector is sparse
 */
private[join] final case class Point(
    size: Int,
    indices: UnsafeArrayData,
    values: UnsafeArrayData,
    holdsFloats: Boolean
) {
  private val count = values.numElements

  lazy val squaredNorm: Double = dot(this)

  lazy val hash: Long = Seq(values, indices).filter(_ != null).foldLeft(0L) { (seed, array) =>
    XXH64.hashUnsafeBytes(array.getBaseObject, array.getBaseOffset, array.getSizeInBytes, seed)
  }

  override def hashCode: Int = hash.toInt

  def isSparse: Boolean = indices != null

  /** Returns a point that no longer depends on its row. */
  def detached: Point =
    copy(indices = if (isSparse) indices.copy() else null, values = values.copy())

  def dot(other: Point): Double = sum(other, ofProducts = true)

  def squaredDistance(other: Point): Double = sum(other, ofProducts = false)

  /** Adds the point to `sums`, as a unit vector if `isCosine`. */
  def addTo(sums: Array[Double], isCosine: Boolean): Unit = {
    val factor = if (isCosine) 1 / math.sqrt(squaredNorm) else 1.0
    var entry = 0
    while (entry < count) {
      sums(column(entry)) += factor * value(entry)
      entry += 1
    }
  }

  def toArray(isCosine: Boolean): Array[Double] = {
    val all = new Array[Double](size)
    addTo(all, isCosine)
    all
  }

  def value(entry: Int): Double =
    if (holdsFloats) values.getFloat(entry).toDouble else values.getDouble(entry)

  private def column(entry: Int): Int =
    if (entry == count) size else if (isSparse) indices.getInt(entry) else entry

  /** Sums in the order of the columns, so that a sparse vector gives the bits of its dense form. */
  private def sum(other: Point, ofProducts: Boolean): Double = {
    var sum = 0.0
    var own, others = 0
    if (!isSparse && !other.isSparse) while (own < size) {
      val x = value(own)
      val y = other.value(own)
      sum += (if (ofProducts) x * y else (x - y) * (x - y))
      own += 1
    }
    else
      while (own < count || others < other.count) {
        val order = column(own) - other.column(others)
        val x = if (order <= 0) value(own) else 0.0
        val y = if (order >= 0) other.value(others) else 0.0
        sum += (if (ofProducts) x * y else (x - y) * (x - y))
        if (order <= 0) own += 1
        if (order >= 0) others += 1
      }
    sum
  }

  private[join] def hasRisingIndices: Boolean =
    !isSparse || (0 to count).forall(at => column(at) > (if (at == 0) -1 else column(at - 1)))
}

private[join] object Point {
  def dense(values: Array[Double]): Point =
    Point(values.length, null, UnsafeArrayData.fromPrimitiveArray(values), holdsFloats = false)
}

/** Says where a side's rows have their vectors, and what errors call them. */
private[join] final case class Features(name: String, dataType: DataType, field: Int) {
  val holdsFloats: Boolean = dataType match {
    case ArrayType(FloatType, _) => true
    case _ => false
  }

  /** Returns null for a null. */
  def in(row: UnsafeRow): Point =
    if (row.isNullAt(field)) null
    else if (dataType != VectorType) {
      val values = row.getArray(field)
      Point(values.numElements, null, values, holdsFloats)
    } else {
      val vector = new VectorStruct
      vector.read(row.getStruct(field, VectorStruct.VectorFields)).foreach(refuse)
      val indices = vector.indices.asInstanceOf[UnsafeArrayData]
      val point = Point(vector.size, indices, vector.values.asInstanceOf[UnsafeArrayData], false)
      if (!point.hasRisingIndices) refuse("A sparse vector's indices must rise, within its size")
      point
    }

  /** The low half of a field's word is the length of its value. */
  def bytesIn(row: UnsafeRow): Int = row.getLong(field).toInt

  def refuse(problem: String): Nothing =
    throw new IllegalArgumentException(s"$problem (column $name)")
}
