package firesteel.sql.join

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.LazilyGeneratedOrdering
import org.apache.spark.sql.types.{DataType, StructField, StructType}
import org.apache.spark.unsafe.types.ByteArray

import firesteel.runtime.conf.Settings

/**
 * Describes the *tags* of a join, and orders them by their columns. A tag is all that a right row
 * takes through the search beside its vector: its own columns, or else a number that stands for them.
 */
private[join] final case class Tags(types: Seq[DataType]) extends Ordering[UnsafeRow] {
  @transient private lazy val byColumns = new LazilyGeneratedOrdering(
    for ((dataType, at) <- types.zipWithIndex if RowOrdering.isOrderable(dataType))
      yield SortOrder(BoundReference(at, dataType, nullable = true), Ascending)
  )

  /** The bytes decide among maps, and among values that Spark takes to be equal. */
  override def compare(a: UnsafeRow, b: UnsafeRow): Int = byColumns.compare(a, b) match {
    case 0 => ByteArray.compareBinary(a.getBytes, b.getBytes)
    case order => order
  }

  def struct: StructType = StructType(types.map(StructField("", _)))

  /** Returns a view of the tag of a [[RightRow]]. */
  def in(row: UnsafeRow): UnsafeRow = row.getStruct(RightRow.Tag, types.length)
}

/** Names the fields that a right row has. The last is a long, whose high half is the row's cell. */
private[join] object RightRow {
  final val Vector = 0
  final val Tag = 1
  final val Place = 2
  final val Fields = 3

  /** Every left row visits the rows of this cell. */
  final val NoCell = -1

  def of(vector: Expression, tag: Seq[Expression]): Seq[Expression] =
    Seq(vector, CreateStruct(tag), Literal(place(NoCell, 0)))

  def place(cell: Int, hash: Int): Long = cell.toLong << 32 | hash & 0xffffffffL

  def cellOf(row: UnsafeRow): Int = (row.getLong(Place) >> 32).toInt
}

/**
 * Holds what all tasks of a join know.
 *
 * @param id is the left rows' own tag, in a table that is joined with itself
 * @param isNative is false if the user has switched the library off
 * @param blockBytes is how much of the heap one task may fill
 * @param isMutual tells whether only one row of a pair may visit the other, so that a match must count for both
 */
private[join] final case class JoinTasks(
    spec: JoinSpec,
    left: Features,
    right: Features,
    tags: Tags,
    id: Option[BoundReference],
    settings: Settings,
    isNative: Boolean,
    blockBytes: Long,
    isMutual: Boolean = false
) {

  /** A chunk has at most this many vectors. */
  def chunkRows: Int = (blockBytes >> 13).min(2048).toInt

  /** Its vectors take at most this much, which fits into one `RowBatch`. */
  def chunkBytes: Long = 1536L * chunkRows
}
