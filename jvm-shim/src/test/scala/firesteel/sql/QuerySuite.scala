package firesteel.sql

import java.util.Random

import org.apache.spark.ml.clustering.{FiresteelBridge, KMeansModel, KMeans => StockKMeans}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.execution.{FileSourceScanExec, SparkPlan}
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper
import org.apache.spark.sql.types.{DataType, IntegerType, StructType}

import firesteel.ml.SparkSuite

/** Runs a query with Firesteel's `transform` and with stock's, and requires the same result. */
abstract class QuerySuite extends SparkSuite {
  protected val random = new Random(1)
  private var ownSession = Option.empty[SparkSession]

  override protected def spark: SparkSession = ownSession.getOrElse(super.spark)

  /** Runs `body` in a new context, so its suite must run before those that share one. */
  protected def inOwnSession(usesKryo: Boolean)(body: => Any): Unit = {
    val serializer = s"org.apache.spark.serializer.${if (usesKryo) "Kryo" else "Java"}Serializer"
    val conf = SparkSuite.conf
      .set("spark.serializer", serializer)
      .set("spark.kryo.registrationRequired", "true")
    ownSession = Some(SparkSession.builder().config(conf).getOrCreate())
    try body
    finally {
      spark.stop()
      ownSession = None
    }
  }

  protected def modelOf(centers: Seq[Vector], distance: String = "euclidean"): KMeansModel =
    FiresteelBridge.model(new StockKMeans().setDistanceMeasure(distance), centers.toArray, 0, 0)

  protected def points(count: Int, columns: Int, density: Double = 1): Seq[Vector] =
    Seq.fill(count) {
      val values = Array.fill(columns)(if (random.nextDouble < density) random.nextGaussian else 0)
      values(random.nextInt(columns)) = 1 + random.nextDouble
      Vectors.dense(values)
    }

  protected def numbered(rows: Seq[Any], dataType: DataType = VectorType): DataFrame = frame(
    new StructType().add("id", IntegerType).add("features", dataType),
    rows.zipWithIndex.map { case (row, id) => Row(id, row) }.grouped(rows.length / 2 + 1).toList
  )

  protected def absentInstructionSet: String =
    if (sys.props("os.arch") == "amd64") "neon" else "avx2"

  protected def fast[T](body: => T): T = {
    FastTransform.install(spark)
    withSetting("predict.enabled", "true")(withSetting("features.enabled", "true")(body))
  }
  protected def planOf(query: DataFrame) = query.queryExecution.executedPlan
  protected def isOurs(query: DataFrame) =
    Seq("FiresteelPredict", "firesteel_").exists(planOf(query).toString.contains(_))

  /** Counts the rows that a query which has run searched in native batches. */
  protected def nativeRows(query: DataFrame): Long = sumOf(query, "numNativeRows")(_ => true)

  protected def filesRead(query: DataFrame): Long =
    sumOf(query, "numFiles")(_.isInstanceOf[FileSourceScanExec])

  private def sumOf(query: DataFrame, metric: String)(counts: SparkPlan => Boolean): Long = {
    val nodes = new AdaptiveSparkPlanHelper {}.collectWithSubqueries(planOf(query)) { case it =>
      it
    }
    nodes.filter(counts).flatMap(_.metrics.get(metric)).distinct.map(_.value).sum
  }

  /** Returns the fast query, which has run. */
  protected def likeStock(query: => DataFrame): DataFrame = {
    val stock = query
    val expected = stock.collect().toSeq
    assert(!isOurs(stock))
    fast {
      val ours = query
      assert(ours.collect().toSeq == expected && ours.schema == stock.schema)
      ours
    }
  }

  /** Returns the failure, or the rows as text, which shows NaN and which vectors are sparse. */
  protected def outcome(query: DataFrame): Any =
    try query.collect().toSeq.map(_.toString)
    catch {
      case error: Exception =>
        val causes = Iterator.iterate[Throwable](error)(_.getCause).takeWhile(_ != null).toList
        (causes.map(_.getClass), causes.last.getMessage)
    }
}
