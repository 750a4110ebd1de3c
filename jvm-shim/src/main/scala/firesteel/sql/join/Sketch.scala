package firesteel.sql.join

import java.util.Arrays

import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.unsafe.Platform

/**
 * Projects wide vectors onto the few directions in which they vary most. That never makes a distance
 * longer, so the search can rule pairs out by their *sketches*, which are Euclidean.
 *
 * @param scale makes a typical vector 1 away from the `origin`
 * @param directions are orthonormal
 */
private[join] final class Sketch private (
    origin: Array[Double],
    scale: Double,
    directions: Array[Array[Float]],
    measure: Measure
) extends Serializable {
  import Sketch._

  private def columns = origin.length

  def fits(point: Point): Boolean = point.size == columns

  /** Returns the most that the sketches of a pair can cost, if its score is at most `score`. */
  def limit(score: Double): Double = {
    val distance = math.sqrt(measure.limit(score, columns) * (if (measure.isCosine) 2 else 1))
    // Each number of a sketch is a sum of floats, with a rounding for every column.
    val error = math.sqrt(Width.toDouble) * (columns + 8) * math.ulp(1f)
    math.pow(distance * scale * (1 + error) + 2 * Radius * error, 2)
  }

  /** Sketches the `points` that fit. Others may be null, and get sketches that mean nothing. */
  def of(points: Array[Point]): Sketches = {
    // The points lie side by side here, in the long loops that the JVM turns into vector code.
    val byColumn = Array.ofDim[Float]((columns + 3) / 4 * 4, AtOnce.min(points.length))
    val sums = Array.ofDim[Float](Width, AtOnce.min(points.length))
    val (row, sketch) = (new Array[Double](columns), new Array[Float](Width))
    val sketches = new Sketches(points.length)
    for (start <- points.indices by AtOnce) {
      val some = points.slice(start, start + AtOnce)
      for (at <- some.indices if some(at) != null && fits(some(at)))
        center(some(at), row, byColumn, at)
      sums.foreach(Arrays.fill(_, 0f))
      for (first <- 0 until columns by 4; to <- 0 until Width) {
        addFour(sums(to), directions(to), byColumn, first)
      }
      for (at <- some.indices) {
        for (to <- 0 until Width) sketch(to) = sums(to)(at)
        sketches(start + at) = sketch
      }
    }
    sketches
  }

  /** Pulls a far point in to `Radius`, which bounds its error and makes no distance longer either. */
  private def center(
      point: Point,
      row: Array[Double],
      byColumn: Array[Array[Float]],
      at: Int
  ): Unit = {
    Arrays.fill(row, 0.0)
    point.addTo(row, measure.isCosine)
    addMultiple(row, -1, origin)
    val factor = scale.min(Radius / math.sqrt(dot(row, row)))
    var column = 0
    while (column < row.length) {
      byColumn(column)(at) = (row(column) * factor).toFloat
      column += 1
    }
  }
}

private[join] object Sketch {

  /** The search takes no fewer columns in 8 bits. */
  private final val Width = 96
  private final val Radius = 4.0
  private final val AtOnce = 256
  private final val Iterations = 3

  final val SampleRows = 1536

  /** A sketch takes this much, as an array of Spark's. */
  val Bytes: Int = UnsafeArrayData.calculateHeaderPortionInBytes(Width) + 4 * Width

  /** Keeps `count` sketches in one array, since a visit would miss the cache for each object too. */
  final class Sketches(count: Int) {
    private val words = new Array[Long](count * (Bytes / 8))
    private def offset(at: Int) = Platform.LONG_ARRAY_OFFSET + at.toLong * Bytes

    def apply(at: Int): Point = {
      val values = new UnsafeArrayData
      values.pointTo(words, offset(at), Bytes)
      Point.floats(values)
    }

    def update(at: Int, sketch: Array[Float]): Unit =
      UnsafeArrayData.fromPrimitiveArray(sketch).writeToMemory(words, offset(at))
  }

  /** A sketch pays only if it leaves at most this share of all pairs to be settled in vain. */
  private final val MostInVain = 1e-4

  /** Returns nothing unless a sketch tells which of these different points are within `distance`. */
  def fit(sample: Array[Point], distance: Double, measure: Measure): Option[Sketch] =
    if (sample.length < SampleRows / 2 || sample.head.size < 2 * Width) None
    else {
      val (tried, learnt) = sample.splitAt(sample.length / 3)
      val rows = learnt.map(_.toArray(measure.isCosine))
      val origin = Array.tabulate(rows.head.length)(column => median(rows.map(_(column))))
      rows.foreach(addMultiple(_, -1, origin))
      val typical = math.sqrt(median(rows.map(row => dot(row, row))))
      Some(typical)
        .filter(_ > 1e-100)
        .map { _ =>
          // The search takes its first columns from both halves of a vector.
          val (even, odd) = principal(rows).zipWithIndex.partition(_._2 % 2 == 0)
          val directions =
            (even ++ odd).map(it => Arrays.copyOf(it._1.map(_.toFloat), origin.length + 3))
          new Sketch(origin, 1 / typical, directions, measure)
        }
        .filter { sketch =>
          val (sketches, limit) = (sketch.of(tried), sketch.limit(distance))
          val inVain = tried.indices.map { a =>
            (0 until a).count { b =>
              sketches(a).squaredDistance(sketches(b)) <= limit && measure.score(
                tried(a),
                tried(b)
              ) > distance
            }
          }
          inVain.sum <= MostInVain * tried.length * tried.length / 2
        }
    }

  /** Approaches the principal directions of `rows` by repeated products. Spare ones are zero. */
  private def principal(rows: Array[Array[Double]]): Array[Array[Double]] = {
    rows.foreach(normalize)
    Iterator.range(0, Iterations).foldLeft(rows.take(Width)) { (directions, _) =>
      val next = directions.map { direction =>
        val sum = new Array[Double](direction.length)
        rows.foreach(row => addMultiple(sum, dot(row, direction), row))
        sum
      }
      for ((direction, at) <- next.zipWithIndex) {
        normalize(direction)
        // The second round removes what rounding has left of the earlier directions.
        for (_ <- 1 to 2; other <- next.take(at))
          addMultiple(direction, -dot(direction, other), other)
        if (dot(direction, direction) < 1e-12) Arrays.fill(direction, 0.0) else normalize(direction)
      }
      next
    }
  }

  private def median(values: Array[Double]): Double = {
    Arrays.sort(values)
    values(values.length / 2)
  }

  private def normalize(row: Array[Double]): Unit = {
    val length = math.sqrt(dot(row, row))
    for (at <- row.indices) row(at) = if (length > 1e-140) row(at) / length else 0
  }

  private def dot(a: Array[Double], b: Array[Double]): Double = {
    var sum = 0.0
    var at = 0
    while (at < a.length) {
      sum += a(at) * b(at)
      at += 1
    }
    sum
  }

  private def addMultiple(sums: Array[Double], factor: Double, row: Array[Double]): Unit = {
    var at = 0
    while (at < sums.length) {
      sums(at) += factor * row(at)
      at += 1
    }
  }

  private def addFour(
      sums: Array[Float],
      by: Array[Float],
      rows: Array[Array[Float]],
      first: Int
  ): Unit = {
    val a = rows(first)
    val b = rows(first + 1)
    val c = rows(first + 2)
    val d = rows(first + 3)
    val ofA = by(first)
    val ofB = by(first + 1)
    val ofC = by(first + 2)
    val ofD = by(first + 3)
    var at = 0
    while (at < sums.length) {
      sums(at) += (ofA * a(at) + ofB * b(at)) + (ofC * c(at) + ofD * d(at))
      at += 1
    }
  }
}
