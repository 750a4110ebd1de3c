package firesteel.sql.join

import java.util.Arrays

/**
 * Projects wide vectors onto the few directions in which they vary most, and rounds them to bytes.
 * Only the rounding can make a distance longer, so the search can rule pairs out by these *sketches*.
 *
 * @param scale turns a distance into the unit of the bytes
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

  /** Returns the greatest squared distance between the sketches of a pair within `score`. */
  def limit(score: Double): Int = {
    val distance = math.sqrt(measure.limit(score, columns) * (if (measure.isCosine) 2 else 1))
    // Each number of a sketch is a sum of floats, with a rounding for every column.
    val error = math.sqrt(Width.toDouble) * (columns + 8) * math.ulp(1f)
    math.pow(distance * scale * (1 + error) + 2 * (Farthest * error + Rounding), 2).toInt
  }

  /** Sketches the `points` that fit. Others may be null, and get sketches that mean nothing. */
  def of(points: Array[Point]): Array[Byte] = {
    // The points lie side by side here, in the long loops that the JVM turns into vector code.
    val byColumn = Array.ofDim[Float]((columns + 3) / 4 * 4, AtOnce.min(points.length))
    val sums = Array.ofDim[Float](Width, AtOnce.min(points.length))
    val (row, projected) = (new Array[Double](columns), new Array[Double](Width))
    val sketches = new Array[Byte](points.length * Width)
    for (start <- points.indices by AtOnce) {
      val some = points.slice(start, start + AtOnce)
      for (at <- some.indices if some(at) != null && fits(some(at)))
        center(some(at), row, byColumn, at)
      sums.foreach(Arrays.fill(_, 0f))
      for (first <- 0 until columns by 4; to <- 0 until Width) {
        addFour(sums(to), directions(to), byColumn, first)
      }
      for (at <- some.indices) {
        for (to <- 0 until Width) projected(to) = sums(to)(at).toDouble
        round(projected, sketches, (start + at) * Width)
      }
    }
    sketches
  }

  /** Pulls a far point in to `Farthest`, which bounds its error and makes no distance longer. */
  private def center(
      point: Point,
      row: Array[Double],
      byColumn: Array[Array[Float]],
      at: Int
  ): Unit = {
    Arrays.fill(row, 0.0)
    point.addTo(row, measure.isCosine)
    addMultiple(row, -1, origin)
    val factor = scale.min(Farthest / math.sqrt(dot(row, row)))
    var column = 0
    while (column < row.length) {
      byColumn(column)(at) = (row(column) * factor).toFloat
      column += 1
    }
  }
}

private[join] object Sketch {

  /** A sketch has this many bytes. The library looks at the `Leading` ones first. */
  final val Width = 96
  private final val Leading = 64

  /** Rounding moves a sketch at most this far. */
  private val Rounding = 0.5 * math.sqrt(Width.toDouble)

  // The library takes a Euclidean length of at most 181, and no larger byte than this.
  private val Radius = 181 - Rounding
  private final val LargestByte = 64.0

  private val Farthest = 4 * Radius
  private final val AtOnce = 256
  private final val Iterations = 3

  final val SampleRows = 1536

  /** A sketch pays only if it leaves at most this share of all pairs to be settled in vain. */
  private final val MostInVain = 4e-4

  /** Returns nothing unless a sketch tells which of these different points are within `distance`. */
  def fit(sample: Array[Point], distance: Double, measure: Measure): Option[Sketch] =
    if (sample.length < SampleRows / 2 || sample.head.size < 2 * Width) None
    else {
      val (tried, learnt) = sample.splitAt(sample.length / 3)
      val rows = learnt.map(_.toArray(measure.isCosine))
      val origin = Array.tabulate(rows.head.length)(column => quantile(rows.map(_(column)), 0.5))
      rows.foreach(addMultiple(_, -1, origin))
      val directions = mixed(principal(rows.map(_.clone)))
      val lengths = rows.map(row => math.sqrt(directions.map(it => math.pow(dot(it, row), 2)).sum))
      val padded = directions.map(it => Arrays.copyOf(it.map(_.toFloat), origin.length + 3))
      // Most sketches then fit the ball, and a few long ones do not make the others coarse.
      Some(quantile(lengths, 0.9).min(2 * quantile(lengths, 0.5)))
        .filter(_ > 1e-100)
        .map(long => new Sketch(origin, Radius / long, padded, measure))
        .filter { sketch =>
          val sketches = sketch.of(tried).map(_.toDouble).grouped(Width).map(Point.dense).toArray
          val limit = sketch.limit(distance)
          val inVain = tried.indices.map { a =>
            (0 until a).count { b =>
              sketches(a).squaredDistance(sketches(b)) <= limit &&
              measure.score(tried(a), tried(b)) > distance
            }
          }
          inVain.sum <= MostInVain * tried.length * tried.length / 2
        }
    }

  /** Moves a point to the nearest one of a ball, and then of a cube. Neither makes a distance longer. */
  private def round(projected: Array[Double], sketches: Array[Byte], first: Int): Unit = {
    val factor = math.min(1, Radius / math.sqrt(dot(projected, projected)))
    for (at <- 0 until Width) {
      val value = math.max(-LargestByte, math.min(LargestByte, projected(at) * factor))
      sketches(first + at) = math.rint(value).toByte
    }
  }

  /** Turns the leading directions by Hadamard's transform, so that none is too large for a byte. */
  private def mixed(directions: Array[Array[Double]]): Array[Array[Double]] = {
    for (bit <- Iterator.iterate(1)(2 * _).takeWhile(_ < Leading); at <- 0 until Leading) {
      val (a, b) = (directions(at & ~bit), directions(at | bit))
      if ((at & bit) == 0) {
        directions(at) = Array.tabulate(a.length)(it => (a(it) + b(it)) / math.sqrt(2))
        directions(at | bit) = Array.tabulate(a.length)(it => (a(it) - b(it)) / math.sqrt(2))
      }
    }
    directions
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

  private def quantile(values: Array[Double], share: Double): Double = {
    Arrays.sort(values)
    values((values.length * share).toInt)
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
