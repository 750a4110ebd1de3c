package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{IntegerType, LongType}

/**
 * Keeps wide tags out of the search. The right rows are sorted by their tags, and each gets its place
 * in that order as its number. So numbers break ties as the tags would, and a partition that is
 * computed again gives the same numbers, in whatever order its rows arrive.
 */
private[join] final class Numbering(right: RDD[UnsafeRow], survey: Survey, join: JoinTasks) {
  import Numbering._

  private val ranges: RDD[UnsafeRow] = {
    val (tags, fields) = (join.tags, join.tags.types.length)
    val wanted = survey.bytes / (join.blockBytes / 4) + right.context.defaultParallelism
    val share = (32 * wanted).min(Survey.DriverBytes / survey.rowBytes).toDouble / survey.rows
    val sample = right
      .sample(withReplacement = false, share.min(1), seed = 0)
      .mapPartitions(rows => Iterator(PackedRows(rows.map(tags.in))))
      .collect()
      .flatMap(PackedRows.unpack(_, fields).map(_.copy()))
      .sorted(tags)
    val firsts = sample.grouped((sample.length / wanted).toInt.max(1)).map(_.head).drop(1).toArray
    val packed = right.context.broadcast(PackedRows(firsts.iterator))
    lazy val bounds = PackedRows.unpack(packed.value, fields).map(_.copy())
    Shuffles.move(right, RightRow.Fields, firsts.length + 1) { (row, _) =>
      val at = java.util.Arrays.binarySearch(bounds, tags.in(row), tags)
      if (at < 0) -at - 1 else at + 1
    }
  }

  /** Has the same [[RightRow]]s, each with a number and the hash of its old tag as its new one. */
  def numbered: RDD[UnsafeRow] = {
    val (tags, vector) = (join.tags, BoundReference(RightRow.Vector, join.right.dataType, true))
    ranges.mapPartitionsWithIndex { (range, rows) =>
      val tag =
        Numbers.types.zipWithIndex.map(it => BoundReference(RightRow.Fields + it._2, it._1, false))
      val (projection, joined) = (UnsafeProjection.create(RightRow.of(vector, tag)), new JoinedRow)
      inOrder(range, rows, tags).map { case (number, row) =>
        projection(joined(row, InternalRow(number, tags.in(row).hashCode)))
      }
    }
  }

  /** Returns the `output`, given the rows that [[Numbering.withNumbers]] of it lays out. */
  def restore(matches: RDD[UnsafeRow], output: Output): RDD[UnsafeRow] = {
    val (tags, at, fields) = (join.tags, output.columns.length, withNumbers(output).types.length)
    val moved = Shuffles.move(matches, fields, ranges.getNumPartitions) { (row, from) =>
      if (row.isNullAt(at)) from else (row.getLong(at) >> PlaceBits).toInt
    }
    moved.zipPartitions(ranges) { (found, rows) =>
      val write = output.renumbered.writer()
      val sorted =
        Shuffles.sort(found, fields)(row => if (row.isNullAt(at)) -1 else row.getLong(at))
      var originals: Iterator[(Long, UnsafeRow)] = null
      var current = (-1L, null: UnsafeRow)
      sorted.map { row =>
        if (row.isNullAt(at)) write(row, null, 0)
        else {
          val number = row.getLong(at)
          if (originals == null) originals = inOrder((number >> PlaceBits).toInt, rows, tags)
          while (current._1 < number && originals.hasNext) current = originals.next()
          if (current._1 != number || tags.in(current._2).hashCode != row.getInt(at + 1)) {
            throw changed("The right side")
          }
          write(row, tags.in(current._2), row.getDouble(at + 2))
        }
      }
    }
  }
}

private[join] object Numbering {
  val Numbers: Tags = Tags(Seq(LongType, IntegerType))

  /** The low bits of a number count within a partition, and the high bits are that partition's. */
  private final val PlaceBits = 38

  def withNumbers(output: Output): Output = output.copy(tags = Numbers, hasScore = true)

  private def inOrder(range: Int, rows: Iterator[UnsafeRow], tags: Tags) = {
    val sorted =
      Shuffles.sort(rows, RightRow.Fields)(_ => 0, (a, b) => tags.compare(tags.in(a), tags.in(b)))
    Iterator.iterate(range.toLong << PlaceBits)(_ + 1).zip(sorted)
  }
}
