package firesteel.sql.join

import java.util.BitSet

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow

/**
 * Divides the stored partitions of a join within a distance among `count` tasks. A left row is copied to
 * each task that has one of its cells. So the bytes grow with the visits, where those of passes over the
 * whole right side grow with the product of the two sides.
 *
 * @param stored tells where the cells lie
 */
private[join] final class Regions(count: Int, stored: Placement) extends Serializable {
  private def regionOf(partition: Int): Int = (partition.toLong * count / stored.partitions).toInt

  def partitionsOf(region: Int): Range = {
    def first(of: Int) = ((of.toLong * stored.partitions + count - 1) / count).toInt
    first(region) until first(region + 1)
  }

  def spread(
      rows: RDD[UnsafeRow],
      left: LeftRows,
      route: Route,
      join: JoinTasks
  ): RDD[UnsafeRow] = {
    val copies = rows.mapPartitions { all =>
      val searches = new Searches(join)
      Block.cut(all, 4 * join.chunkBytes).flatMap { batch =>
        val visitors = route.visitors(batch.map(left.pointOf), join, searches)
        val regions = Array.fill(batch.length)(new BitSet)
        for {
          cell <- 0 until route.cells.count
          region <- stored.partitionsOf(cell).map(regionOf)
          row <- visitors.fold(batch.indices.toArray)(_(cell))
        } regions(row).set(region)
        batch.indices.iterator.flatMap(row => regions(row).stream.toArray.map((_, batch(row))))
      }
    }
    Shuffles.send(copies, left.fields, count)
  }
}

private[join] object Regions {

  /** A copy is written, read and routed once more, where a pass only reads. */
  final val CostOfACopy = 3

  private final val SampledPartitions = 8
  private final val SampledRows = 128

  /** Returns how many cells the first few `rows` of some partitions visit on average. */
  def visits(rows: RDD[UnsafeRow], left: LeftRows, route: Route, join: JoinTasks): Double = {
    val ofFirst = (all: Iterator[UnsafeRow]) => {
      val points =
        all.take(SampledRows).map(it => left.pointOf(it.copy())).filter(_ != null).toArray
      val visitors = route.visitors(points, join, new Searches(join))
      val ofCells =
        Seq.tabulate(route.cells.count)(cell => visitors.fold(points.length)(_(cell).length))
      Array(ofCells.sum, points.length)
    }
    val count = rows.getNumPartitions
    val counts =
      rows.context.runJob(rows, ofFirst, 0 until count by (count / SampledPartitions).max(1))
    counts.map(_(0)).sum.toDouble / counts.map(_(1)).sum
  }
}
