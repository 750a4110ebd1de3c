package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.metric.SQLMetric

/**
 * Joins a left side that is one block. It goes to every task, and the right side is read once, where it
 * lies. A left row is known by its place in the broadcast, which no retry can change.
 */
private[join] object BroadcastJoin {
  private final val MatchesPerMerge = 20480

  /** Every task finds its own n nearest, so more tasks would only repeat that work. */
  def tasksFor(right: RDD[UnsafeRow]): Int = {
    val partitions = right.getNumPartitions
    (2 * right.context.defaultParallelism).max(partitions / 8).min(partitions).max(1)
  }

  def apply(
      left: Array[Array[Byte]],
      leftFields: Int,
      right: RDD[UnsafeRow],
      join: JoinTasks,
      output: Output,
      pairs: SQLMetric
  ): RDD[UnsafeRow] = {
    val shared = right.context.broadcast(left.toList)
    def leftRows() = shared.value.toArray.flatMap(PackedRows.unpack(_, leftFields))
    def search(left: Array[UnsafeRow], rows: Iterator[UnsafeRow]) = {
      val block =
        new Block(
          Block.Rows(left.map(join.left.in)),
          join,
          new Searches(join),
          None,
          join.blockBytes / 2
        )
      block.search(Chunk.gather(rows, join), None, pairs.add)
    }
    if (join.spec.mostMatches.isEmpty) right.mapPartitions { rows =>
      val (left, write) = (leftRows(), output.writer())
      search(left, rows).map(it => write(left(it.row), it.tag, it.score))
    }
    else {
      val found = right
        .coalesce(tasksFor(right))
        .mapPartitions(rows => NumberedMatches.encode(search(leftRows(), rows), join))
      val perMerge = (MatchesPerMerge / join.spec.mostMatches.get).max(1)
      val merges = (leftRows().length + perMerge - 1) / perMerge
      Shuffles
        .move(found, NumberedMatches.Fields, merges)((it, _) =>
          it.getInt(NumberedMatches.Row) / perMerge
        )
        .mapPartitionsWithIndex { (index, matches) =>
          val (rows, first) = (leftRows().iterator.zipWithIndex, index * perMerge)
          NumberedMatches.merge(rows.slice(first, first + perMerge), matches, join, output)
        }
    }
  }
}
