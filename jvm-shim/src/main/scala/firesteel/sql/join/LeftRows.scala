package firesteel.sql.join

import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}

/** Says how a task of a [[ShuffledJoin]] makes blocks of its left rows, and rows of their matches. */
private[join] abstract class LeftRows extends Serializable {
  def fields: Int

  /** Returns null for a row without a vector. */
  def pointOf(row: UnsafeRow): Point

  /** Takes one block from `rows`. `search` gives its matches. */
  def joinNext(rows: Iterator[UnsafeRow])(
      search: Block.Rows => Iterator[Match]
  ): Iterator[UnsafeRow]
}

/**
 * Gives the `output` of a join of two tables.
 *
 * @param isWide tells whether the rows wait in Spark's sorter, while a block has only their vectors
 * @param more is what a row and its matches take of the heap, beside the bytes that are kept of it
 */
private[join] final class PlainRows(
    val fields: Int,
    isWide: Boolean,
    more: Long,
    join: JoinTasks,
    output: Output
) extends LeftRows {
  override def pointOf(row: UnsafeRow): Point = join.left.in(row)

  override def joinNext(rows: Iterator[UnsafeRow])(
      search: Block.Rows => Iterator[Match]
  ): Iterator[UnsafeRow] = if (isWide) {
    val (points, project) = (Array.newBuilder[Point], UnsafeProjection.create(output.columns))
    val kept = Block.next(rows, join.blockBytes)(join.left.bytesIn(_) + more).map { row =>
      points += Option(pointOf(row)).map(_.detached).orNull
      project(row)
    }
    val numbers = Iterator.from(0)
    val waiting = Shuffles.sort(kept, output.columns.length)(_ => numbers.next().toLong)
    val matches = NumberedMatches.encode(search(Block.Rows(points.result())), join)
    NumberedMatches.merge(waiting.zipWithIndex, matches, join, output.renumbered)
  } else {
    val kept = Block.copyNext(rows, join.blockBytes, more)
    val write = output.writer()
    search(Block.Rows(kept.map(pointOf))).map(it => write(kept(it.row), it.tag, it.score))
  }
}
