package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.types._

/**
 * Joins a left side that is one block. It goes to every task, and the right side is read once, where it
 * lies. A left row is known by its place in the broadcast, which no retry can change.
 */
private[join] object BroadcastJoin {

  // A task's match has these fields until the best are chosen.
  private final val Row = 0
  private final val Score = 1
  private final val Tag = 2
  private final val Fields = 3

  private final val RowsPerMerge = 2048

  def apply(
      left: Array[Array[Byte]],
      leftFields: Int,
      right: RDD[UnsafeRow],
      join: JoinTasks,
      output: Output,
      pairs: SQLMetric
  ): RDD[UnsafeRow] = {
    val (slots, shared) = (right.context.defaultParallelism, right.context.broadcast(left.toList))
    def leftRows() = shared.value.toArray.flatMap(PackedRows.unpack(_, leftFields))
    def search(rows: Iterator[UnsafeRow]) = {
      val block = new Block(leftRows(), join, new Searches(join), join.blockBytes / 2)
      (
        block.rows,
        block.search(Chunk.gather(rows, join), None) ++ {
          pairs += block.pairs
          Iterator.empty
        }
      )
    }
    join.spec.mostMatches.fold {
      right.mapPartitions { rows =>
        val ((left, matches), write) = (search(rows), output.writer())
        matches.map(it => write(left(it.row), it.tag, it.score))
      }
    } { n =>
      // Every task finds its own n nearest, so more tasks would only repeat that work.
      val found =
        right.coalesce((4 * slots).max(right.getNumPartitions / 8)).mapPartitions { rows =>
          val tag = StructType(join.tags.types.map(StructField("", _)))
          val toUnsafe = UnsafeProjection.create(Array[DataType](IntegerType, DoubleType, tag))
          for (it <- search(rows)._2 if it.tag != null)
            yield toUnsafe(InternalRow(it.row, it.score, it.tag))
        }
      val merges = (leftRows().length + RowsPerMerge - 1) / RowsPerMerge
      Shuffles
        .move(found, Fields, merges)((row, _) => row.getInt(Row) / RowsPerMerge)
        .mapPartitionsWithIndex { (index, matches) =>
          val rows = leftRows().iterator.zipWithIndex
          best(
            rows.slice(index * RowsPerMerge, (index + 1) * RowsPerMerge),
            matches,
            n,
            join,
            output
          )
        }
    }
  }

  /** Gives each of the numbered left `rows` the first `n` of its `matches`. */
  private def best(
      rows: Iterator[(UnsafeRow, Int)],
      matches: Iterator[UnsafeRow],
      n: Int,
      join: JoinTasks,
      output: Output
  ): Iterator[UnsafeRow] = {
    def tagOf(row: UnsafeRow) = row.getStruct(Tag, join.tags.types.length)
    def order(a: UnsafeRow, b: UnsafeRow) = a.getDouble(Score).compare(b.getDouble(Score)) match {
      case 0 => join.tags.compare(tagOf(a), tagOf(b))
      case unequal => unequal
    }
    val sorted = Shuffles.sort(matches, Fields)(_.getInt(Row).toLong, order).buffered
    val write = output.writer()
    rows.flatMap { case (row, number) =>
      while (sorted.hasNext && sorted.head.getInt(Row) < number) sorted.next()
      def hasMore = sorted.hasNext && sorted.head.getInt(Row) == number
      if (!hasMore && join.spec.keepsLeft) Iterator(write(row, null, 0))
      else
        Iterator.range(0, n).takeWhile(_ => hasMore).map { _ =>
          val next = sorted.next()
          write(row, tagOf(next), next.getDouble(Score))
        }
    }
  }
}
