package firesteel.ml

import java.nio.file.{Files, Path}

import scala.reflect.ClassTag

import dev.ludovic.netlib.lapack.LAPACK
import org.apache.commons.io.FileUtils
import org.apache.spark.{SparkConf, TinyJobsContext}
import org.apache.spark.ml.clustering.{KMeansModel, KMeans => StockKMeans}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.types.{DataType, DoubleType, StructType}
import org.apache.spark.util.LongAccumulator
import org.scalatest.funsuite.AnyFunSuite

/** Gives suites one strict session, and short ways to make rows and to ask stock MLlib. */
abstract class SparkSuite extends AnyFunSuite {
  // The JVM's LAPACK keeps wrong constants for good if two of MLlib's tasks make its first call.
  LAPACK.getInstance.dlamch("E")

  protected def spark: SparkSession = SparkSuite.session

  /** Makes a data frame with exactly these partitions. */
  protected def frame(schema: StructType, partitions: Seq[Seq[Row]]): DataFrame =
    spark.createDataFrame(SparkSuite.partitioned(partitions), schema)

  protected def features(dataType: DataType, partitions: Seq[Any]*): DataFrame =
    frame(new StructType().add("features", dataType), partitions.map(_.map(Row(_))))

  protected def vectors(partitions: Seq[Vector]*): DataFrame = features(VectorType, partitions: _*)

  protected def weighted(rows: Seq[(Vector, Any)], weightType: DataType = DoubleType): DataFrame =
    frame(
      new StructType().add("features", VectorType).add("weight", weightType),
      Seq(rows.map(Row.fromTuple))
    )

  protected def onALine(values: Double*): Seq[Vector] = values.map(Vectors.dense(_))

  /** Makes noisy rows around `count` far-apart points. Row i belongs to point i % count. */
  protected def blobs(rows: Int, count: Int, columns: Int = 3): Seq[Vector] = {
    val random = new java.util.Random(rows.toLong)
    val means = Seq.fill(count)(Array.fill(columns)(100 * random.nextGaussian()))
    Seq.tabulate(rows)(i => Vectors.dense(means(i % count).map(_ + random.nextGaussian())))
  }

  /** Fits, requires stock's result for the same params, and returns our model. */
  protected def fitLikeStock(estimator: StockKMeans, rows: DataFrame): KMeansModel = {
    val model = estimator.fit(rows)
    val stock = Fitted(SparkSuite.stockTwin(estimator).fit(rows))
    assert(Fitted(model).differenceFrom(stock).isEmpty)
    model
  }

  /** `key` is what follows `spark.firesteel.`. */
  protected def withSetting[T](key: String, value: String)(body: => T): T =
    withConf(s"spark.firesteel.$key", value)(body)

  protected def withConf[T](name: String, value: Any)(body: => T): T = {
    val before = spark.conf.getOption(name)
    spark.conf.set(name, value.toString)
    try body
    finally before.fold(spark.conf.unset(name))(spark.conf.set(name, _))
  }

  /** Returns the same rows, and a count of how many of them have been read. */
  protected def counting(rows: DataFrame): (DataFrame, LongAccumulator) = {
    val reads = spark.sparkContext.longAccumulator
    (spark.createDataFrame(SparkSuite.counted(rows.rdd, reads), rows.schema), reads)
  }

  protected def withDirectory[T](body: Path => T): T = {
    val directory = Files.createTempDirectory("firesteel-test")
    try body(directory)
    finally FileUtils.deleteDirectory(directory.toFile)
  }
}

object SparkSuite {

  /** These settings suit thousands of tiny jobs. */
  def conf: SparkConf = new SparkConf()
    .set("spark.firesteel.strict", "true")
    // Stock's fit counts its clusters with `transform`, and the oracle must be stock throughout.
    .set("spark.firesteel.predict.enabled", "false")
    .set("spark.firesteel.features.enabled", "false")
    .set("spark.ui.enabled", "false")
    .set("spark.scheduler.minRegisteredResourcesRatio", "1")
    .set("spark.scheduler.maxRegisteredResourcesWaitingTime", "5min")
    .set("spark.default.parallelism", "1")
    .set("spark.sql.shuffle.partitions", "1")
    .set("spark.sql.adaptive.enabled", "false")
    .set("spark.sql.ui.explainMode", "simple")
    .set("spark.broadcast.blockSize", "64k")
    .set("spark.broadcast.compress", "false")
    .set("spark.shuffle.compress", "false")
    .set("spark.shuffle.checksum.enabled", "false")
    .set("spark.buffer.pageSize", "1m")

  lazy val session: SparkSession = {
    new TinyJobsContext(conf) // It becomes the active context, which the builder takes.
    SparkSession.builder().getOrCreate()
  }

  /** A broadcast is serialised once, where `parallelize` would send the rows with every task. */
  def partitioned[T: ClassTag](partitions: Seq[Seq[T]]): RDD[T] = {
    val shared = session.sparkContext.broadcast(partitions.map(_.toArray).toArray)
    session.sparkContext.parallelize(partitions.indices, partitions.size).flatMap(shared.value(_))
  }

  private def counted(rows: RDD[Row], reads: LongAccumulator): RDD[Row] = rows.map { row =>
    reads.add(1)
    row
  }

  /** Makes the oracle, which is MLlib's estimator with the same explicit params and its `row` solver. */
  def stockTwin(estimator: StockKMeans): StockKMeans = {
    val stock = new StockKMeans()
    for (param <- estimator.params; value <- estimator.get(param)) {
      stock.set(stock.getParam(param.name), value)
    }
    stock.setSolver("row")
  }
}
