package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.metric.SQLMetric

/**
 * Joins sides of any size. The right side is stored once, as chunks in shuffle files. Each task takes
 * one block of left rows after another, and reads for it all chunks, or those of its region.
 *
 * @param cells divide the right rows, if a left row may leave some out
 */
private[join] final class ShuffledJoin(
    right: RDD[UnsafeRow],
    val storedBytes: Long,
    cells: Option[Cells],
    join: JoinTasks
) {
  import ShuffledJoin._

  val placement: Placement = {
    val few = (storedBytes / (4 * join.chunkBytes) + 1).min(right.context.defaultParallelism.toLong)
    val partitions = (storedBytes / PartitionBytes.min(join.blockBytes / 4) + 1).max(few).toInt
    Placement(partitions, cells.map(partitions / _.count + 1))
  }

  /** Has one encoded [[Chunk]] in each row. */
  val chunks: RDD[UnsafeRow] = {
    val (join, cells, placement) = (this.join, this.cells, this.placement)
    val placed = right.mapPartitions(place(_, cells, join))
    // Equal vectors meet in one chunk, where all but a few of them may be dropped.
    val sorted = Shuffles.move(placed, RightRow.Fields, placement.total) { (row, _) =>
      placement.of(RightRow.cellOf(row), row.getLong(RightRow.Place).toInt)
    }
    val gathered = sorted.mapPartitions { rows =>
      val inOrder = Shuffles.sort(rows, RightRow.Fields)(_.getLong(RightRow.Place))
      Chunk.encode(Chunk.gather(inOrder, join), cells.flatMap(_.sketch), join)
    }
    Shuffles.move(gathered, Chunk.Fields, placement.total)((_, from) => from)
  }

  /** Tells whether some right rows have no cell, so that every left row must visit them. */
  def hasStrays: Boolean = cells.isEmpty ||
    chunks.context.runJob(chunks, (_: Iterator[UnsafeRow]).hasNext, Seq(placement.partitions)).head

  /** @param rows have one partition for each of the `regions`, if there are any */
  def run(
      rows: RDD[UnsafeRow],
      left: LeftRows,
      route: Option[Route],
      regions: Option[Regions],
      join: JoinTasks,
      pairs: SQLMetric
  ): RDD[UnsafeRow] =
    Shuffles.cross(rows, chunks, regions.map(it => it.partitionsOf(_))) { (all, encoded) =>
      val searches = new Searches(join)
      // Nothing may keep a block alive while the next one is read.
      flatten(() =>
        Some(all).filter(_.hasNext).map {
          left.joinNext(_) { block =>
            val visitors = route.flatMap(_.visitors(block.points, join, searches))
            new Block(block, join, searches, route.flatMap(_.cells.sketch))
              .search(encoded().map(Chunk.decode(_, join)), visitors, pairs.add)
          }
        }
      )
    }
}

private[join] object ShuffledJoin {

  /** Spark fetches a stored partition in one piece, and holds it outside the heap. */
  private final val PartitionBytes = 24L << 20

  /** Drops the rows without a vector, and gives each of the others its cell and hash. */
  private def place(rows: Iterator[UnsafeRow], cells: Option[Cells], join: JoinTasks) = {
    val searches = new Searches(join)
    val withVectors = rows.filterNot(_.isNullAt(RightRow.Vector))
    Block.cut(withVectors, 4 * join.chunkBytes).flatMap { batch =>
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
