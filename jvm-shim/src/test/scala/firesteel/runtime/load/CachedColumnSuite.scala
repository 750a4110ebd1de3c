package firesteel.runtime.load

import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.sql.{DataFrame, Observation}
import org.apache.spark.sql.execution.columnar.InMemoryTableScanExec
import org.apache.spark.sql.functions.{count, lit}
import org.apache.spark.storage.StorageLevel

import firesteel.ml.SparkSuite
import firesteel.runtime.DistributedRows
import firesteel.runtime.conf.Settings

/** Reading Spark's cache in place must load what Spark's own scan does. */
class CachedColumnSuite extends SparkSuite {
  private def source(rows: DataFrame, weightCol: Option[String] = None) =
    RowSource.of(rows, "features", weightCol, RowRules(false, Int.MaxValue, ""))

  private def isReadInPlace(rows: RowSource): Boolean =
    rows.scan(_.chunks.map(_.isInstanceOf[CachedColumn]).first())

  /** Each partition's statistics, which include a hash of its rows. */
  private def loaded(rows: DataFrame): List[List[Byte]] =
    DistributedRows.using(spark.sparkContext, Settings.from(spark.conf.getAll), "test")(
      source(rows)
    )(_.partitionStats.map(_.toList).toList)

  private def cached[T](rows: DataFrame, level: StorageLevel = StorageLevel.MEMORY_AND_DISK)(
      use: DataFrame => T
  ): T = {
    // A data frame remembers its plan, so `rows` itself may not come to read the cache.
    rows.persist(level).select("*").count()
    try use(rows.select("*"))
    finally rows.unpersist(blocking = true)
  }

  private def sameWhenCached[T](rows: DataFrame)(observe: DataFrame => T): T = {
    val expected = observe(rows)
    cached(rows) { rows =>
      assert(isReadInPlace(source(rows)))
      assert(observe(rows) == expected)
    }
    expected
  }

  private def arrays(count: Long, value: String, partitions: Int = 1) =
    spark.range(0, count, 1, partitions).selectExpr("id", s"$value as features", "-id as other")

  private def ramp(width: Int, kind: String) =
    s"transform(sequence(1, $width), i -> $kind(id + i / 7))"

  private val BatchRows = "spark.sql.inMemoryColumnarStorage.batchSize"

  test("arrays of any width and type, between other columns") {
    for (width <- Seq(1, 3, 64, 65, 4099); kind <- Seq("float", "double")) {
      withConf(BatchRows, 50)(sameWhenCached(arrays(203, ramp(width, kind), 2))(loaded))
    }
  }

  test("dense, sparse and mixed vectors, and empty partitions") {
    val random = new scala.util.Random(1)
    def dense: Vector = Vectors.dense(Array.fill(3)(random.nextGaussian()))
    def sparse(entries: Int): Vector =
      Vectors.sparse(3, Array.range(0, entries), Array.fill(entries)(random.nextGaussian()))
    // These three sparse records together are as long as three dense ones.
    val balanced = Seq(dense, dense, sparse(0), dense, sparse(2), sparse(1), dense)
    val mixed = Seq.fill(300)(if (random.nextInt(5) > 0) dense else sparse(random.nextInt(4)))
    val rows = vectors(Seq.fill(99)(dense), Nil, Seq.fill(99)(sparse(2)), balanced, mixed)
    for (size <- Seq(1, 4, 1000)) withConf(BatchRows, size)(sameWhenCached(rows)(loaded))
  }

  test("around the most rows and the most bytes of our own batch") {
    for (more <- Seq(0, 1); (count, width) <- Seq((1 << 18, 1), (1 << 12, 128))) {
      sameWhenCached(arrays(count.toLong + more, ramp(width, "double")))(loaded)
    }
    sameWhenCached(arrays(3, ramp((1 << 19) + 3, "double")))(loaded)
  }

  test("a bad row gets the same message") {
    val bad = Seq("null", "array(1d, null)", "array(1d, double('nan'))", "array(1d)", "array()")
    for (value <- bad; row <- Seq(10, 17)) withConf(BatchRows, 10) {
      val rows =
        arrays(30, s"case id when $row then $value when 18 then null else array(1d, id) end")
      val message = sameWhenCached(rows)(it => intercept[Exception](loaded(it)).getMessage)
      assert(message.contains(s"row $row)"))
    }
  }

  test("any storage level, with adaptive execution too") {
    val rows = arrays(100, ramp(3, "float"), 3)
    val expected = loaded(rows)
    val levels = Seq(StorageLevel.DISK_ONLY, StorageLevel.MEMORY_ONLY_SER)
    for (level <- levels) withConf("spark.sql.adaptive.enabled", true) {
      cached(rows, level)(it => assert(isReadInPlace(source(it)) && loaded(it) == expected))
    }
    // Only a cached plan that has a shuffle is adaptive.
    withConf("spark.sql.adaptive.enabled", true) {
      sameWhenCached(rows.repartition(2, rows("id")).sortWithinPartitions("id"))(loaded)
    }
  }

  test("anything more than a scan of a complete cache is left to Spark") {
    val rows = arrays(100, ramp(2, "double"), 2)
    cached(rows) { rows =>
      val observed = rows.observe(Observation(), count(lit(1)))
      val reversed = rows.selectExpr("reverse(features) as features")
      for (
        query <- Seq(rows.where("id > 3"), rows.limit(5), rows.union(rows), reversed, observed)
      ) {
        assert(!isReadInPlace(source(query)))
      }
      assert(!isReadInPlace(source(rows, Some("id"))))
    }
    rows.persist()
    try assert(!isReadInPlace(source(rows.select("*"))))
    finally rows.unpersist(blocking = true)
  }

  test("the SQL tab counts the scan's rows") {
    cached(arrays(100, ramp(2, "double"), 2)) { rows =>
      val plan = rows.select("features").queryExecution.executedPlan
      CachedColumn.scannedBy(plan).get.chunks.count()
      assert(plan.asInstanceOf[InMemoryTableScanExec].metrics("numOutputRows").value == 100)
    }
  }
}
