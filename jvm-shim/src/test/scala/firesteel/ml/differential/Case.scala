package firesteel.ml.differential

import java.util.SplittableRandom

import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.types._

import firesteel.ml.SparkSuite
import firesteel.ml.clustering.KMeans

final case class Point(features: Vector, weight: Double)

/** Draws one input and one set of params from the case's number. */
final class Case(val number: Int) {
  private val random = new SplittableRandom(number.toLong)

  private def oneOf[T](choices: T*): T = choices(random.nextInt(choices.size))
  private def chance(probability: Double) = random.nextDouble() < probability
  private def logUniform(low: Double, high: Double) =
    low * math.pow(high / low, random.nextDouble())
  private def size(low: Int, usual: Int, rare: Int) =
    (if (chance(0.04)) logUniform(usual, rare) else logUniform(low, usual + 1)).toInt
  private def normal() =
    math.sqrt(-2 * math.log(1 - random.nextDouble())) * math.cos(2 * math.Pi * random.nextDouble())

  private val storage =
    oneOf("dense", "dense", "dense floats", "sparse", "sparse", "mixed", "doubles", "floats")
  private val shape = oneOf("blobs", "blobs", "blobs", "uniform", "heavy tails", "grid", "repeats")
  private val scale = oneOf("unit", "unit", "unit", "global", "per column", "per row", "offset")
  private val weighting = oneOf("none", "none", "none", "fractions", "counts", "wide")
  private val cosine = chance(0.35)
  private val rows = if (chance(0.1)) size(1, 20, 21) else size(20, 600, 6000)
  private val columns = if (storage == "sparse") size(2, 200, 3000) else size(1, 40, 400)
  private val density = storage match {
    case "sparse" | "mixed" => math.min(1, logUniform(1, 30) / columns)
    case _ => oneOf(1.0, 1.0, 1.0, 0.5)
  }
  private val magnitude = if (scale == "global") logUniform(1e-30, 1e30) else 1.0

  val estimator: KMeans = new KMeans()
    .setK(size(2, 24, 150))
    .setDistanceMeasure(if (cosine) "cosine" else "euclidean")
    .setInitMode(oneOf("k-means||", "k-means||", "random"))
    .setInitSteps(oneOf(1, 2, 2, 2, 3, 5))
    .setMaxIter(oneOf(0, 1, 2, 3, 5, 5, 10, 20))
    .setTol(oneOf(0, 1e-4, 1e-4, logUniform(1e-8, 1) * (if (cosine) 1 else magnitude)))
    .setWeightCol(if (weighting == "none") "" else "weight")
  if (chance(0.9)) estimator.setSeed(oneOf(random.nextLong(), random.nextInt(100).toLong))

  private val featuresType = storage match {
    case "doubles" => ArrayType(DoubleType, containsNull = false)
    case "floats" => ArrayType(FloatType, containsNull = false)
    case _ => VectorType
  }
  private val weightType = weighting match {
    case "counts" => oneOf(IntegerType, LongType, DecimalType(10, 0))
    case "fractions" => oneOf(DoubleType, FloatType)
    case _ => DoubleType
  }
  private val schema = new StructType().add("features", featuresType).add("weight", weightType)

  val partitions: Seq[Seq[Point]] = {
    val points = values().map(row => Point(stored(row), weight()))
    val cuts = Seq.fill(oneOf(0, 0, 1, 1, 2, 4))(oneOf(0, rows, rows, rows, rows))
    val ends = (0 +: rows +: cuts.map(limit => random.nextInt(limit + 1))).sorted
    ends.zip(ends.tail).map { case (from, until) => points.slice(from, until) }
  }

  private def values(): IndexedSeq[Array[Double]] = {
    def thinned(row: Array[Double]) = {
      val kept = row.map(value => if (chance(density)) value else 0.0)
      if (cosine && kept.forall(_ == 0)) kept(random.nextInt(columns)) = magnitude
      kept
    }
    val means = Seq.fill(size(1, 12, 40))(Array.fill(columns)(4 * normal()))
    val units =
      Array.fill(columns)(if (scale == "per column") logUniform(1e-30, 1e30) else magnitude)
    val offset = if (scale == "offset") logUniform(10, 1e12).round.toDouble else 0.0
    def draw() = {
      val row = shape match {
        case "blobs" => oneOf(means: _*).map(_ + normal())
        case "heavy tails" => Array.fill(columns)(normal() * math.exp(2 * normal()))
        case "grid" => Array.fill(columns)(random.nextInt(-2, 5).toDouble)
        case _ => Array.fill(columns)(random.nextDouble())
      }
      val factor = if (scale == "per row") logUniform(1e-30, 1e30) else 1.0
      thinned(Array.tabulate(columns)(i => row(i) * units(i) * factor + offset))
    }
    val distinct = IndexedSeq.fill(if (shape == "repeats") size(1, 40, 200) else rows)(draw())
    if (shape == "repeats") IndexedSeq.fill(rows)(oneOf(distinct: _*)) else distinct
  }

  private def stored(row: Array[Double]): Vector = storage match {
    case "floats" | "dense floats" => Vectors.dense(row.map(_.toFloat.toDouble))
    case "sparse" => Vectors.dense(row).toSparse
    case "mixed" if chance(0.5) => Vectors.dense(row).toSparse
    case _ => Vectors.dense(row)
  }

  private def weight(): Double = weighting match {
    case "none" => 1
    case "counts" => random.nextInt(5).toDouble
    case "wide" => logUniform(1e-9, 1e9)
    case _ if weightType == FloatType => random.nextDouble().toFloat.toDouble
    case _ => random.nextDouble()
  }

  def frame: DataFrame =
    SparkSuite.session.createDataFrame(SparkSuite.partitioned(partitions.map(_.map(toRow))), schema)

  private def toRow(point: Point): Row = Row(
    featuresType match {
      case ArrayType(FloatType, _) => point.features.toArray.map(_.toFloat).toSeq
      case ArrayType(_, _) => point.features.toArray.toSeq
      case _ => point.features
    },
    weightType match {
      case IntegerType => Int.box(point.weight.toInt)
      case LongType => Long.box(point.weight.toLong)
      case FloatType => Float.box(point.weight.toFloat)
      case DoubleType => Double.box(point.weight)
      case _ => java.math.BigDecimal.valueOf(point.weight.toLong)
    }
  )

  override def toString: String = {
    import estimator._
    s"case $number ($shape, $storage, scale $scale, weights $weighting, " +
      s"${partitions.map(_.size).mkString("+")} x $columns, k $getK, $getDistanceMeasure, " +
      s"$getInitMode x $getInitSteps, maxIter $getMaxIter, tol $getTol, seed $getSeed)"
  }
}

object Case {

  /** Reads a list such as `17,340-349`. */
  def numbersIn(ranges: String): IndexedSeq[Int] = ranges.split(',').toVector.flatMap { range =>
    val ends = range.split('-').map(_.toInt)
    ends.head to ends.last
  }
}
