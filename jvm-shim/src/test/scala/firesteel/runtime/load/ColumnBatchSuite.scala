package firesteel.runtime.load

import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Observation}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.execution.{ColumnarToRowExec, ColumnarToRowTransition, SparkPlan}
import org.apache.spark.sql.functions.{col, count, lit, monotonically_increasing_id, udf}

import firesteel.ml.SparkSuite
import firesteel.runtime.DistributedRows
import firesteel.runtime.conf.Settings

/** Reading Spark's column batches in place must load what reading its rows does. */
class ColumnBatchSuite extends SparkSuite {
  private val BatchRows = "spark.sql.parquet.columnarReaderBatchSize"

  /** The columns `weight` and `label` are read if they exist. */
  private def source(rows: DataFrame) = {
    def optional(name: String) = Some(name).filter(rows.columns.contains(_))
    val rules = RowRules.ofAnyWidth(needsDirection = false)
    RowSource.labelled(rows, "features", optional("weight"), optional("label"), rules)
  }

  private def isReadInPlace(rows: DataFrame): Boolean =
    source(rows).scan(_.decoder.getClass.getName.startsWith(classOf[ColumnBatch].getName))

  /** Returns each partition's statistics, which include a hash of its rows. */
  private def loaded(rows: DataFrame): List[List[Byte]] =
    DistributedRows.using(spark.sparkContext, Settings.from(spark.conf.getAll), "test")(
      source(rows)
    )(_.partitionStats.map(_.toList).toList)

  private def failure(rows: DataFrame): String = intercept[Exception](loaded(rows)).getMessage

  private def inParquet(rows: DataFrame)(use: DataFrame => Any): Unit = withDirectory { folder =>
    rows.write.parquet(s"$folder/rows")
    use(spark.read.parquet(s"$folder/rows"))
    ()
  }

  private def sameAsByRow[T](rows: DataFrame)(observe: DataFrame => T): T = {
    val expected = withConf("spark.sql.parquet.enableVectorizedReader", false) {
      assert(!isReadInPlace(rows))
      observe(rows)
    }
    assert(isReadInPlace(rows))
    for ((isOffHeap, size) <- Seq(false -> 4096, true -> 4096, false -> 7)) {
      withConf("spark.sql.columnVector.offheap.enabled", isOffHeap) {
        withConf(BatchRows, size)(assert(observe(rows) == expected))
      }
    }
    expected
  }

  private def table(count: Long, features: String, others: String*) =
    spark.range(0, count, 1, 1).selectExpr(Seq("id", s"$features as features") ++ others: _*)

  private def ramp(width: Int, value: String) = s"transform(sequence(1, $width), i -> $value)"

  test("plain and dictionary-encoded arrays, over several blocks and partitions") {
    val plain = table(1100, ramp(1000, "float(id + i / 1001)"))
    val coded = table(300, ramp(300, "double((id + i) % 5)"))
    for (rows <- Seq(plain, coded)) inParquet(rows.repartition(2))(sameAsByRow(_)(loaded))
  }

  test("dense, sparse and mixed vectors") {
    val random = new scala.util.Random(1)
    def dense: Vector = Vectors.dense(Array.fill(3)(random.nextGaussian()))
    def sparse: Vector = Vectors.sparse(3, Seq(random.nextInt(3) -> random.nextGaussian()))
    val mixed = Seq.fill(99)(Seq(dense, sparse, Vectors.zeros(3).toSparse)(random.nextInt(3)))
    val rows = vectors(Seq.fill(99)(dense), Seq.fill(99)(sparse), mixed)
    inParquet(rows.withColumn("weight", monotonically_increasing_id()))(sameAsByRow(_)(loaded))
  }

  test("weights, labels and a filter that drops the bad rows") {
    val features = s"if(id % 9 = 0, null, ${ramp(3, "if(id % 9 = 1, null, float(id / i))")})"
    inParquet(table(200, features, "int(id % 4) as weight", "-id as label")) { all =>
      val rows = all.where("id % 9 > 1")
      for (dropped <- Seq("id", "weight", "label")) sameAsByRow(rows.drop(dropped))(loaded)
    }
  }

  test("a filter's guards protect its later conditions, and the weight") {
    val others = Seq("id % 4 as d", "if(id % 3 = 0, null, repeat('x', int(id % 11))) as s")
    val length = udf(ColumnBatchSuite.length _).apply(col("s"))
    inParquet(table(60, ramp(2, "double(id)"), others: _*)) { rows =>
      withConf("spark.sql.ansi.enabled", true) {
        val divided = rows.where("d != 0 and id / d > 1 and id / d < 25")
        val queries = Seq(
          divided.selectExpr("features", "id / d as weight", "id / d as label"),
          rows.where(col("s").isNotNull && length > 1 && length < 9),
          rows.where(length > 1).where(col("s").isNotNull)
        )
        queries.foreach(sameAsByRow(_)(loaded))
      }
    }
  }

  test("a union of sources, unless one of them has only rows") {
    val others = table(7, ramp(2, "double(id)"), "id as weight")
    inParquet(table(50, ramp(2, "double(id + i)"), "id as weight").repartition(2)) { rows =>
      for (second <- Seq(rows, rows.where("id > 20"), rows.withColumn("weight", col("id") * 2))) {
        sameAsByRow(rows.union(second))(loaded)
      }
      assert(!isReadInPlace(rows.union(others)))
    }
  }

  test("an unknown plugin's way from batches to rows is not passed over") {
    inParquet(table(5, ramp(2, "double(id)"))) { rows =>
      val plan = rows.select("features").queryExecution.executedPlan
      val scan = plan.collectLeaves().head
      assert(ColumnBatch.scannedBy(ColumnarToRowExec(scan)).nonEmpty)
      assert(ColumnBatch.scannedBy(ColumnBatchSuite.Foreign(scan)).isEmpty)
    }
  }

  test("a bad row gets the same message") {
    val bad = Seq("null", "array(1d, null)", "array(1d, double('nan'))", "array(1d)", "array()")
    val cases = bad.zipWithIndex.map { case (value, at) => s"when ${10 + at} then $value" }
    val features = s"case id ${cases.mkString(" ")} else array(1d, id) end"
    val others = Seq("if(id = 15, null, 1) as weight", "if(id = 16, null, 1) as label")
    inParquet(table(17, features, others: _*)) { rows =>
      for (id <- 10 to 16) {
        assert(sameAsByRow(rows.where(s"id < 10 or id = $id"))(failure).contains("row 10)"))
      }
    }
  }

  test("Arrow's batches, and a null in any place of their bitmap") {
    def arrow = spark.read.format(classOf[ArrowSource].getName)
    assert(isReadInPlace(arrow.load()) && arrow.load().collect().length == 100)
    assert(loaded(arrow.load()) == loaded(table(100, ramp(21, "float(21 * id + i - 1)"))))
    for (hole <- Seq(0, 20, 21, 1000, 2099)) {
      val place = s"null at index ${hole % 21} (column features, partition 0, row ${hole / 21})"
      assert(failure(arrow.option("null", hole.toLong).load()).contains(place))
    }
  }

  test("any other query is left to Spark, and its observation completes") {
    inParquet(table(100, ramp(2, "double(id)"))) { rows =>
      val observation = Observation()
      val observed = rows.observe(observation, count(lit(1)).as("rows"))
      assert(loaded(observed) == loaded(rows) && observation.get == Map("rows" -> 100L))
      val reversed = rows.selectExpr("reverse(features) as features")
      assert(!Seq(rows.where("rand() < 0.5"), rows.limit(5), reversed).exists(isReadInPlace))
      withConf("spark.sql.codegen.wholeStage", false)(assert(!isReadInPlace(rows.where("id > 3"))))
    }
  }

  test("the SQL tab counts the rows of each operator") {
    inParquet(table(100, ramp(2, "double(id)"))) { rows =>
      def counts(run: DataFrame => Long) = {
        val query = rows.where("id % 4 = 0").select("features")
        run(query)
        query.queryExecution.executedPlan.collect { case node =>
          Seq("numOutputRows", "numInputBatches").flatMap(node.metrics.get).map(_.value)
        }
      }
      val expected = counts(_.queryExecution.toRdd.count())
      assert(expected.flatten == Seq(25, 100, 1, 100))
      assert(
        counts(it => ColumnBatch.scannedBy(it.queryExecution.executedPlan).get.chunks.count()) ==
          expected
      )
    }
  }
}

private object ColumnBatchSuite {
  def length(text: String): Int = text.length

  final case class Foreign(child: SparkPlan) extends ColumnarToRowTransition {
    override def output: Seq[Attribute] = child.output
    override protected def doExecute(): RDD[InternalRow] = ColumnarToRowExec(child).execute()
    override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan = copy(newChild)
  }
}
