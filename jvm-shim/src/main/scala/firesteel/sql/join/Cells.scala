package firesteel.sql.join

import org.apache.spark.SparkException
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow

import firesteel.sql.nearest.Shared

/**
 * Divides the right rows into k-means cells, so that a left row need visit only some of them. The
 * centres affect the speed of an exact join, and never its result. For the cosine they are unit vectors.
 */
private[join] final class Cells(
    shared: Shared[(Array[Array[Double]], Option[Sketch])],
    isCosine: Boolean
) extends Serializable {
  def centers: Array[Array[Double]] = shared.value._1

  /** Is fitted to the same sample, for a join within a distance. */
  def sketch: Option[Sketch] = shared.value._2

  def sketchBytes: Int = sketch.size * Sketch.Width

  def count: Int = centers.length

  /** Tells whether a point of `column` can be compared with the centres. */
  def fits(point: Point, column: Features, measure: Measure): Boolean =
    measure.kindOf(point, column) == Measure.Regular && point.size == centers.head.length

  def searching[T](searches: Searches)(body: Search => T): Option[T] =
    searches.using(centers, isCosine)(body)

  /** Writes its cell into each of some [[RightRow]]s that can have one. */
  def label(rows: Array[UnsafeRow], join: JoinTasks, searches: Searches): Unit = {
    val (placed, points) = rows
      .map(row => (row, join.right.in(row)))
      .filter(it => fits(it._2, join.right, join.spec.measure))
      .unzip
    // A row must get the same cell when its task is repeated, so there is no doing without.
    val nearest = searching(searches)(_.rank(points, 1)).getOrElse {
      throw new SparkException(
        "Firesteel's native library failed in a join that had already used it. The executor's log " +
          "says why. Set spark.firesteel.neighbors.enabled=false to join without it"
      )
    }
    for (at <- placed.indices) {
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

  /** Each centre is fitted to about this many rows. A smaller sample makes rows visit more cells. */
  private final val RowsPerCenter = 100
  private final val FewestPerCenter = 16

  // The sample decides an inexact result, so these must not depend on the heap.
  private final val SampleBytes = 192L << 20
  private final val PartBytes = 16L << 20

  /**
   * Fits cells to a sample. It returns nothing if a side has too few rows to repay them, or if the
   * vectors are too wide.
   *
   * @param spared is the share of the rows that may measure the recall, and so must not shape the cells
   */
  def fit(survey: Survey, leftRows: Long, spared: Double, join: JoinTasks): Option[Cells] = {
    val rowsPerCell = (join.chunkBytes / survey.vectorBytes).min(join.chunkRows.toLong).max(2) / 2
    val wanted = (survey.rows / rowsPerCell).min(leftRows / 16).min(Most.toLong).toInt
    val drawn =
      (SampleBytes / survey.vectorBytes).min(wanted.toLong * RowsPerCenter).min(survey.rows)
    if (wanted < Fewest || !join.isNative) None
    else {
      val parts = (drawn * survey.vectorBytes / PartBytes + 1).toInt
      val rows = survey.draw(drawn, spared, None)
      val sample = Shuffles.move(rows, 1, parts)((row, _) => join.right.in(row).hashCode)
      val few = wanted.max(Sketch.SampleRows).min((Survey.SampleBytes / survey.vectorBytes).toInt)
      val firsts = sample
        .mapPartitions { all =>
          val part = regular(all, join)
          Iterator((part.length, PackedRows(part.iterator.take(few / parts + 1))))
        }
        .collect()
      val some = firsts.flatMap(it => PackedRows.unpack(it._2, 1)).map(join.right.in)
      val columns = some.headOption.fold(1)(_.size)
      val points = some.filter(_.size == columns)
      val count =
        Seq(wanted, points.length, firsts.map(_._1).sum / FewestPerCenter, MostValues / columns).min
      if (count < Fewest || columns > Chunk.WidestDense) None
      else {
        val (measure, tried) = (join.spec.measure, points.take(Sketch.SampleRows))
        var centers = Option(points.take(count).map(_.toArray(measure.isCosine)))
        for (_ <- 1 to Iterations) centers = centers.flatMap(step(sample, _, join))
        val sketch = join.spec.maxDistance.flatMap(Sketch.fit(tried, _, measure))
        centers.map(it => new Cells(Shared((it, sketch), sample.context), measure.isCosine))
      }
    }
  }

  /** Returns the different regular vectors of a part of the sample, in an order of their own. */
  private def regular(part: Iterator[UnsafeRow], join: JoinTasks): Array[UnsafeRow] =
    Survey.distinct(part, join.right).filter { row =>
      join.spec.measure.kindOf(join.right.in(row), join.right) == Measure.Regular
    }

  /** Moves each centre to the mean of its rows. It returns nothing if the library fails. */
  private def step(sample: RDD[UnsafeRow], centers: Array[Array[Double]], join: JoinTasks) = {
    val (isCosine, columns) = (join.spec.measure.isCosine, centers.head.length)
    val shared = Shared(centers, sample.context)
    val parts = sample
      .mapPartitions { all =>
        val points = regular(all, join).map(join.right.in).filter(_.size == columns)
        // The last number of each sum counts its rows.
        val sums = Array.ofDim[Double](shared.value.length, columns + 1)
        new Searches(join).using(shared.value, isCosine)(_.rank(points, 1)).iterator.map {
          nearest =>
            for (at <- points.indices; sum = sums(nearest(2 * at).toInt)) {
              points(at).addTo(sum, isCosine)
              sum(columns) += 1
            }
            sums
        }
      }
      .collect()
    if (parts.length < sample.getNumPartitions) None
    else
      Some(Array.tabulate(centers.length) { cell =>
        val sum = new Array[Double](columns + 1)
        for (part <- parts) Point.dense(part(cell)).addTo(sum, isCosine = false)
        val divisor = if (isCosine) math.sqrt(Point.dense(sum.init).squaredNorm) else sum.last
        if (divisor > 1e-100) Array.tabulate(columns)(sum(_) / divisor) else centers(cell)
      })
  }
}
