package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.metric.SQLMetric

/**
 * Joins sides of any size. The right side is stored once, as chunks in shuffle files. Each task takes
 * one block of left rows after another and reads all chunks for it, so a left row needs no id, and no
 * row is ever copied to the cells that it visits.
 *
 * @param cells divide the right rows, if a left row may leave some out
 */
private[join] final class ShuffledJoin(
    right: RDD[UnsafeRow],
    rightBytes: Long,
    cells: Option[Cells],
    join: JoinTasks
) {
  import ShuffledJoin._

  /** Has one encoded [[Chunk]] in each row. */
  val chunks: RDD[UnsafeRow] = {
    val (join, cells) = (this.join, this.cells)
    val few = (rightBytes / (4 * join.chunkBytes) + 1).min(right.context.defaultParallelism.toLong)
    val partitions = (rightBytes / StoredBytes.min(join.blockBytes / 4) + 1).max(few).toInt
    val parts = cells.fold(1)(partitions / _.count + 1)
    val placed = right.mapPartitions(place(_, cells, join))
    // Equal vectors meet in one chunk, where all but a few of them may be dropped.
    val sorted = Shuffles.move(placed, RightRow.Fields, partitions) { (row, _) =>
      val (cell, hash) = (RightRow.cellOf(row), row.getLong(RightRow.Place).toInt)
      if (cell == RightRow.NoCell) hash else cell * parts + Math.floorMod(hash, parts)
    }
    val gathered = sorted.mapPartitions { rows =>
      val inOrder = Shuffles.sort(rows, RightRow.Fields)(_.getLong(RightRow.Place))
      Chunk.encode(Chunk.gather(inOrder, join), join)
    }
    Shuffles.move(gathered, Chunk.Fields, partitions)((_, from) => from)
  }

  /** @param rowBytes is what a left row and its matches take of the heap, beside the row's own bytes */
  def run(
      left: RDD[UnsafeRow],
      rowBytes: Long,
      route: Option[Route],
      output: Output,
      pairs: SQLMetric
  ): RDD[UnsafeRow] = {
    val join = this.join
    Shuffles.cross(left, chunks) { (rows, encoded) =>
      val (searches, write) = (new Searches(join), output.writer())
      val blocks = Block.cut(rows, rowBytes, join.blockBytes)
      // Nothing may keep a block alive while the next one is read.
      flatten(() =>
        blocks.find(_ => true).map { rows =>
          val block = new Block(rows, join, searches)
          val visitors = route.flatMap(_.visitors(block, join.spec.measure, searches))
          val matches = block.search(encoded().map(Chunk.decode(_, join)), visitors)
          matches.map(it => write(block.rows(it.row), it.tag, it.score)) ++ {
            pairs += block.pairs
            Iterator.empty
          }
        }
      )
    }
  }
}

private[join] object ShuffledJoin {

  /** Spark fetches a stored partition in one piece, and holds it outside the heap. */
  private final val StoredBytes = 24L << 20

  /** Drops the rows without a vector, and gives each of the others its cell and hash. */
  private def place(rows: Iterator[UnsafeRow], cells: Option[Cells], join: JoinTasks) = {
    val searches = new Searches(join)
    val withVectors = rows.filterNot(_.isNullAt(RightRow.Vector))
    Block.cut(withVectors, Block.RowBytes.toLong, 4 * join.chunkBytes).flatMap { batch =>
      for (row <- batch) {
        row.setLong(RightRow.Place, RightRow.place(RightRow.NoCell, join.right.in(row).hashCode))
      }
      cells.foreach(_.label(batch, join, searches))
      batch.iterator
    }
  }

  /** Unlike `flatMap`, this lets go of each iterator before it asks for the next. */
  private def flatten[T](following: () => Option[Iterator[T]]): Iterator[T] = new Iterator[T] {
    private var current: Option[Iterator[T]] = Some(Iterator.empty)

    override def hasNext: Boolean = {
      while (current.exists(!_.hasNext)) {
        current = None
        current = following()
      }
      current.nonEmpty
    }

    override def next(): T = if (hasNext) current.get.next() else Iterator.empty.next()
  }
}
