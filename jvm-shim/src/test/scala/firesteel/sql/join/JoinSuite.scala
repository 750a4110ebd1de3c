package firesteel.sql.join

import java.util.Random

import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper
import org.apache.spark.sql.types._

import firesteel.ml.SparkSuite

/** Makes tables of vectors, and joins them by comparing every pair. */
abstract class JoinSuite extends SparkSuite {

  /** A row's id is its index. A null stands for a null vector. */
  protected type Table = IndexedSeq[Array[Double]]

  protected val Floats: DataType = ArrayType(FloatType)

  /** Draws rows around 30 points. Every value is a float, so all types of column hold the same rows. */
  protected def clustered(random: Random, rows: Int, columns: Int, spread: Double = 0.2): Table = {
    val fixed = new Random(columns.toLong)
    val means = Array.fill(30, columns)(fixed.nextGaussian())
    Vector.fill(rows) {
      means(random.nextInt(30)).map(it => (it + spread * random.nextGaussian()).toFloat.toDouble)
    }
  }

  /** Has the columns `id` and `v`, in an order that is not that of the ids. */
  protected def table(rows: Table, dataType: DataType = Floats, partitions: Int = 2): DataFrame = {
    def stored(values: Array[Double]): Any = dataType match {
      case VectorType => Vectors.dense(values).compressed
      case ArrayType(FloatType, _) => values.map(_.toFloat)
      case _ => values
    }
    val all = rows.indices.reverse.map(id => Row(id, Option(rows(id)).map(stored).orNull))
    val parts = Seq.tabulate(partitions)(part => all.filter(_.getInt(0) % partitions == part))
    frame(new StructType().add("id", IntegerType).add("v", dataType), parts)
  }

  /** Gives each left row the distance and id of every right row that is within `limit`, in order. */
  protected def allPairs(left: Table, right: Table, isCosine: Boolean, limit: Double, n: Int) = {
    def sum(a: Array[Double], b: Array[Double], ofProducts: Boolean) = {
      var (total, at) = (0.0, 0)
      while (at < a.length) {
        total += (if (ofProducts) a(at) * b(at) else (a(at) - b(at)) * (a(at) - b(at)))
        at += 1
      }
      total
    }
    val norms = right.map(it => if (it == null) 0.0 else math.sqrt(sum(it, it, true))).toArray
    val others = right.toArray
    left.map { x =>
      val distances = Array.fill(right.length)(Double.NaN)
      val norm = if (x == null) 0.0 else math.sqrt(sum(x, x, true))
      for (id <- others.indices) if (x != null && others(id) != null) {
        distances(id) =
          if (!isCosine) math.sqrt(sum(x, others(id), false))
          else if (java.util.Arrays.equals(x, others(id))) 0
          else math.min(2, math.max(0, 1 - sum(x, others(id), true) / (norm * norms(id))))
      }
      val sorted = if (n < right.length) distances.clone else Array.empty[Double]
      java.util.Arrays.sort(sorted)
      val reach = sorted.lift(n - 1).filterNot(_.isNaN).getOrElse(limit)
      val near = List.newBuilder[(Double, Int)]
      for (id <- others.indices) if (distances(id) <= reach) near += ((distances(id), id))
      near.result().sortWith(_._1 < _._1).take(n)
    }
  }

  /** Returns the left id, the right id and the distance of each pair. */
  protected def expectedPairs(left: Table, right: Table, isCosine: Boolean, limit: Double, n: Int) =
    allPairs(left, right, isCosine, limit, n).zipWithIndex.flatMap { case (near, id) =>
      near.map(it => (id, it._2, it._1))
    }

  protected def expectedDuplicates(rows: Table, isCosine: Boolean, limit: Double) =
    allPairs(rows, rows, isCosine, limit, Int.MaxValue).zipWithIndex.map { case (near, id) =>
      id -> Some((id :: near.map(_._2)).min).filter(_ < id)
    }

  protected val Far = Double.PositiveInfinity
  protected def line(values: Double*) = table(values.toVector.map(Array(_)))
  protected def pairsOf(joined: DataFrame) = joined.select("l.id", "r.id", "distance")
  protected def collected(pairs: DataFrame) =
    pairs.collect().toSeq.map(row => (row.getInt(0), row.getInt(1), row.getDouble(2)))
  protected def duplicatesOf(rows: DataFrame) =
    rows.collect().toSeq.map(row => row.getInt(0) -> Option(row.getAs[Any]("duplicate_of")))

  /** Fails with a few of the differences, where the whole would fill the screen. */
  protected def assertSame[T](found: Seq[T], expected: Seq[T]): Unit = {
    val (extra, missing) = (found.diff(expected).take(3), expected.diff(found).take(3))
    assert(extra.isEmpty && missing.isEmpty, s"of ${expected.length} rows")
  }

  /** A few thousand rows then fill several blocks, chunks and cells. */
  protected def inSmallBlocks[T](body: => T): T = withSetting("neighbors.blockSize", "1m")(body)

  /** Reads a metric of a query that has run. */
  protected def metric(query: DataFrame, name: String): Long = {
    val helper = new AdaptiveSparkPlanHelper {}
    val plan = query.queryExecution.executedPlan
    helper.collectWithSubqueries(plan) { case it: NeighborJoinExec => it }.head.metrics(name).value
  }

  protected def messageOf(body: => Any): String = {
    val error = intercept[Exception](body)
    Iterator.iterate[Throwable](error)(_.getCause).takeWhile(_ != null).toList.last.getMessage
  }
}
