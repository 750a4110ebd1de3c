package firesteel.sql.join

import java.util.BitSet

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow

import firesteel.sql.nearest.Shared

/**
 * Divides the right rows into k-means cells, so that a left row need visit only some of them. The
 * centres affect the speed of an exact join, and never its result. For the cosine they are unit vectors.
 */
private[join] final class Cells(shared: Shared[Array[Array[Double]]], isCosine: Boolean)
    extends Serializable {
  def centers: Array[Array[Double]] = shared.value
  def count: Int = centers.length

  def fits(point: Point): Boolean = point.size == centers.head.length

  def searching[T](searches: Searches)(body: searches.Search => T): Option[T] =
    searches.using(centers, isCosine)(body)

  /** Writes its cell into each of some [[RightRow]]s that can have one. */
  def label(rows: Array[UnsafeRow], join: JoinTasks, searches: Searches): Unit = {
    val (placed, points) = rows
      .map(row => (row, join.right.in(row)))
      .filter { case (_, point) =>
        fits(point) && join.spec.measure.kindOf(point, join.right) == Measure.Regular
      }
      .unzip
    for (nearest <- searching(searches)(_.rank(points, 1)); at <- placed.indices) {
      val place = RightRow.place(nearest(2 * at).toInt, points(at).hashCode)
      placed(at).setLong(RightRow.Place, place)
    }
  }
}

private[join] object Cells {
  private final val Fewest = 8
  private final val Most = 2048
  private final val MostValues = 3 << 18
  private final val Iterations = 6

  /** Each centre is fitted to about this many rows. */
  private final val RowsPerCenter = 32

  /**
   * Fits cells to a sample on the driver. It returns nothing if a side has too few rows to repay them,
   * or if the vectors are too wide.
   */
  def fit(right: RDD[UnsafeRow], survey: Survey, leftRows: Long, join: JoinTasks): Option[Cells] = {
    val rowsPerCell = (join.chunkBytes / survey.vectorBytes).min(join.chunkRows.toLong).max(2) / 2
    val wanted = (survey.rows / rowsPerCell).min(leftRows / 16).min(Most.toLong)
    if (wanted < Fewest || !join.isNative) None
    else {
      val sample = survey
        .sample(wanted * RowsPerCenter, None)
        .map(join.right.in)
        .filter(join.spec.measure.kindOf(_, join.right) == Measure.Regular)
      val columns = sample.headOption.fold(1)(_.size)
      val points = sample.filter(_.size == columns)
      val count = wanted.toInt.min(2 * points.length / RowsPerCenter).min(MostValues / columns)
      if (count < Fewest || columns > Chunk.WidestDense) None
      else
        lloyd(points, count, join).map { centers =>
          new Cells(Shared(centers, right.context), join.spec.measure.isCosine)
        }
    }
  }

  /** Returns the mean of `points`, as a unit vector if `isCosine`, unless there is none. */
  private def mean(points: Seq[Point], isCosine: Boolean): Option[Array[Double]] =
    points.headOption.flatMap { first =>
      val sums = new Array[Double](first.size)
      points.foreach(_.addTo(sums, isCosine))
      val divisor =
        if (isCosine) math.sqrt(Point.dense(sums).squaredNorm) else points.length.toDouble
      if (divisor > 1e-100) Some(sums.map(_ / divisor)) else None
    }

  private def lloyd(points: Array[Point], count: Int, join: JoinTasks) = {
    val (searches, isCosine) = (new Searches(join), join.spec.measure.isCosine)
    def step(centers: Array[Array[Double]]) =
      searches.using(centers, isCosine)(_.rank(points, 1)).map { nearest =>
        val members = points.indices.groupBy(at => nearest(2 * at).toInt)
        Array.tabulate(count) { cell =>
          mean(members.getOrElse(cell, Nil).map(points), isCosine).getOrElse(centers(cell))
        }
      }
    val first = points.take(count).map(point => mean(Seq(point), isCosine).get)
    try Seq.range(0, Iterations).foldLeft(Option(first))((centers, _) => centers.flatMap(step))
    finally searches.close()
  }
}

/** Says which cells a left row visits. */
private[join] abstract class Route extends Serializable {
  def cells: Cells

  /** Calls `visit` with the number of each point and each of its cells. */
  protected def trace(search: Searches#Search, points: Array[Point], measure: Measure)(
      visit: (Int, Int) => Unit
  ): Unit

  /** Returns the rows of `block` that visit each cell, or nothing if the library has failed. */
  def visitors(block: Block, measure: Measure, searches: Searches): Option[Int => Array[Int]] = {
    val (placed, others) = block.rows.indices.filter(block.points(_) != null).toArray.partition {
      row => block.isRegular(row) && cells.fits(block.points(row))
    }
    val sets = Array.fill(cells.count)(new BitSet(block.rows.length))
    for (set <- sets; row <- others) set.set(row)
    cells.searching(searches) { search =>
      trace(search, placed.map(block.points), measure)((at, cell) => sets(cell).set(placed(at)))
      (cell: Int) => sets(cell).stream.toArray
    }
  }
}
