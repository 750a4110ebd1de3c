package firesteel.sql.join

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.types._

/** Brings matches together with left rows that they know only by a number. */
private[join] object NumberedMatches {
  final val Row = 0
  private final val Score = 1
  private final val Tag = 2
  final val Fields = 3

  /** Lays out the `matches` that have a tag. */
  def encode(matches: Iterator[Match], join: JoinTasks): Iterator[UnsafeRow] = {
    val toUnsafe =
      UnsafeProjection.create(Array[DataType](IntegerType, DoubleType, join.tags.struct))
    for (it <- matches if it.tag != null) yield toUnsafe(InternalRow(it.row, it.score, it.tag))
  }

  /** Gives each of the left `rows`, whose numbers rise, the best of its encoded `matches`. */
  def merge(
      rows: Iterator[(UnsafeRow, Int)],
      matches: Iterator[UnsafeRow],
      join: JoinTasks,
      output: Output
  ): Iterator[UnsafeRow] = {
    def tagOf(row: UnsafeRow) = row.getStruct(Tag, join.tags.types.length)
    def order(a: UnsafeRow, b: UnsafeRow) = a.getDouble(Score).compare(b.getDouble(Score)) match {
      case 0 => join.tags.compare(tagOf(a), tagOf(b))
      case unequal => unequal
    }
    val sorted = Shuffles.sort(matches, Fields)(_.getInt(Row).toLong, order).buffered
    val (write, most) = (output.writer(), join.spec.mostMatches.getOrElse(Int.MaxValue))
    rows.flatMap { case (row, number) =>
      while (sorted.hasNext && sorted.head.getInt(Row) < number) sorted.next()
      def hasMore = sorted.hasNext && sorted.head.getInt(Row) == number
      if (!hasMore && join.spec.keepsLeft) Iterator(write(row, null, 0))
      else
        Iterator.range(0, most).takeWhile(_ => hasMore).map { _ =>
          val next = sorted.next()
          write(row, tagOf(next), next.getDouble(Score))
        }
    }
  }
}
