package firesteel.sql

import java.util.SplittableRandom

import scala.collection.mutable

import org.apache.spark.ml.Transformer
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.feature.{Normalizer, VectorAssembler}
import org.apache.spark.sql.{Column, DataFrame}
import org.apache.spark.sql.expressions.Window
import org.apache.spark.sql.functions._

import firesteel.ml.functions.nearest_centers

/**
 * Builds the query of one seed from random steps. Every step keeps these columns: a unique `key`, the
 * table's `id` and `month`, the vector `raw`, a label `p`, a distance `d` and a number `v`.
 *
 * @param table has `id`, `month` and the vectors `clean`, `nulls`, `nans` and `short`. The last three
 *   are bad in the rows that `RandomQuery.IsBad` describes.
 */
private final class RandomQuery(seed: Int, table: DataFrame, models: RandomQuery.Models) {
  import RandomQuery._

  private val random = new SplittableRandom(seed.toLong)
  private val spark = table.sparkSession
  private val steps = mutable.Buffer.empty[String]
  private val hasBadRows = chance(0.4)

  /** Limits, samples and random numbers have only one right answer while this holds. */
  private var isOrdered = true

  val settings: Map[String, Any] = Map(
    "spark.sql.codegen.wholeStage" -> chance(0.75),
    "spark.sql.codegen.factoryMode" -> oneOf("FALLBACK", "CODEGEN_ONLY", "NO_CODEGEN", "FALLBACK"),
    "spark.sql.adaptive.enabled" -> chance(0.4),
    "spark.sql.ansi.enabled" -> chance(0.5),
    "spark.sql.shuffle.partitions" -> oneOf(1, 3)
  )

  override def toString: String = s"query $seed: ${steps.mkString(", ")}; $settings"

  /** This may be called only once. */
  def build(): DataFrame = {
    val raw = if (hasBadRows) named("bad")(oneOf("nulls", "nulls", "nans", "short")) else "clean"
    val input = table.selectExpr("id key", "id", "month", s"$raw raw", "0 p", "0d d", "id % 7 v")
    val scored = score(some(input, oneOf(0, 0, 1, 2)))
    finish(some(if (hasBadRows) dropBadRows(scored) else scored, oneOf(0, 1, 2, 3)))
  }

  private def chance(probability: Double): Boolean = random.nextDouble < probability
  private def oneOf[T](choices: T*): T = choices(random.nextInt(choices.length))

  private def named[T](name: String)(value: T): T = {
    steps += s"$name $value"
    value
  }

  private def choose(choices: (String, () => DataFrame)*): DataFrame = {
    val (name, step) = oneOf(choices: _*)
    steps += name
    step()
  }

  private def shuffled(rows: DataFrame): DataFrame = {
    isOrdered = false
    rows
  }

  private def some(rows: DataFrame, count: Int): DataFrame =
    (0 until count).foldLeft(rows)((rows, _) => step(rows))

  private def nearest(features: Column): Column =
    nearest_centers(oneOf(models.large, models.cosine), features, oneOf(1, 2, 5))

  private def score(rows: DataFrame): DataFrame = {
    val normalizer = new Normalizer().setInputCol("raw").setOutputCol("features")
    val assembler = new VectorAssembler().setInputCols(Array("v", "id", "d", "p"))
    val prepared = choose(
      "raw" -> (() => rows.withColumn("features", col("raw"))),
      "scaled" -> (() => models.scaler.transform(rows)),
      "normalized" -> (() => normalizer.transform(rows)),
      "assembled" -> (() => assembler.setOutputCol("features").transform(rows))
    )
    def by(model: Transformer) = () => model.transform(prepared).withColumn("p", col("prediction"))
    lazy val found = nearest(col("features"))(0)
    val scored = choose(
      "large" -> by(models.large),
      "large" -> by(models.large),
      "cosine" -> by(models.cosine),
      "by row" -> by(oneOf(models.byRow: _*)),
      "quantized" -> (() =>
        models.quantizer
          .transform(prepared)
          .withColumns(Map("p" -> col("cell"), "v" -> expr("crc32(code) % 11")))
      ),
      "distance" -> (() => prepared.withColumn("d", found("distance"))),
      "nearest" -> (() =>
        prepared.withColumns(Map("p" -> found("cluster"), "d" -> found("distance")))
      )
    )
    val keepsFeatures = !hasBadRows && chance(0.3)
    (if (keepsFeatures) scored.withColumn("raw", col("features")) else scored).select(Columns: _*)
  }

  private def dropBadRows(rows: DataFrame): DataFrame = {
    // The good ids are computed, since Spark would copy a filter across the join.
    val good = spark.range(Rows).selectExpr(s"id + id div ${BadEvery - 1} + 1 id")
    def guarded(name: String) = when(!expr(IsBad), col(name)).otherwise(lit(0))
    choose(
      "filter bad" -> (() => rows.where(s"not ($IsBad)")),
      "join good" -> (() => rows.join(broadcast(good), "id")),
      "semi-join good" -> (() => rows.join(broadcast(good), Seq("id"), "left_semi")),
      "guard bad" -> (() => rows.withColumns(Seq("p", "d", "v").map(it => it -> guarded(it)).toMap))
    ).select(Columns: _*)
  }

  private def condition(): String = {
    def part = oneOf(
      "p % 3 > 0",
      "p in (1, 2, 3, 5, 8, 13, 21)",
      "d < 1.5",
      "d is not null",
      "month like 'm1%'",
      "upper(month) rlike '[023]'",
      "id > 40",
      "twice(v) < 9",
      s"100 div (id % $BadEvery) > 9"
    )
    named("where")(oneOf(part, s"$part and $part", s"$part and $part or $part and $part"))
  }

  private def join(rows: DataFrame): DataFrame = {
    val strategy = named("by")(oneOf("broadcast", "broadcast", "merge", "shuffle_hash"))
    val kind = named("as")(oneOf("inner", "left", "left_semi", "left_anti"))
    val (column, other) = named("on")(oneOf("id", "p", "month", "key")) match {
      case "month" => "month" -> spark.range(4).where("id > 1").selectExpr("concat('m', id) month")
      case "key" => "key" -> rows.where(condition()).select("key")
      case name => name -> spark.range(0, Rows, 2).toDF(name)
    }
    if (strategy != "broadcast") isOrdered = false
    rows.join(other.hint(strategy), Seq(column), kind)
  }

  private def subquery(rows: DataFrame): DataFrame = {
    val view = s"rows_${steps.length}"
    rows.createOrReplaceTempView(view)
    val condition = oneOf(
      s"p <= (select avg(p) from $view)",
      s"id in (select p from $view)",
      s"exists (select 1 from $view b where b.p = a.v and b.d < 2)",
      s"d >= (select min(d) from $view b where b.month = a.month)"
    )
    shuffled(spark.sql(s"select * from $view a where ${named("where")(condition)}"))
  }

  private def step(rows: DataFrame): DataFrame = {
    def ordered = if (isOrdered) rows else rows.coalesce(1).sortWithinPartitions("key")
    def lastOfEach = Columns.tail.map(it => max_by(it, col("key")).as(it.toString))
    def rank = row_number().over(Window.partitionBy("p").orderBy("d", "key"))
    def copy = rows.where(condition()).withColumn("key", -col("key") - 1000000L * steps.length)
    def exploded = rows.select(col("*"), posexplode(nearest(col("raw")))).where("pos < 2")
    val (near, newKey) = (col("col.distance"), col("key") * 2 + col("pos"))
    choose(
      "score" -> (() => score(rows)),
      "filter" -> (() => rows.where(condition())),
      "filter" -> (() => rows.where(condition())),
      "join" -> (() => join(rows)),
      "join" -> (() => join(rows)),
      "subquery" -> (() => subquery(rows)),
      "group" -> (() =>
        shuffled(rows.groupBy(expr("key div 3 as key")).agg(count("*"), lastOfEach: _*))
      ),
      "window" -> (() => shuffled(rows.withColumn("v", rank))),
      "sample" -> (() => ordered.sample(0.7, seed.toLong)),
      "random" -> (() => ordered.where(rand(seed.toLong) < 0.8 && col("p") < 40)),
      "number" -> (() => ordered.withColumn("v", monotonically_increasing_id() % 11 + col("p"))),
      "limit" -> (() => ordered.limit(oneOf(2, 50))),
      "top" -> (() => shuffled(rows.orderBy("p", "key").limit(60))),
      "sort" -> (() => shuffled(rows.orderBy(desc("key")))),
      "udf" -> (() => rows.withColumn("v", expr("twice(p) + v"))),
      "branch" -> (() => rows.withColumn("d", expr("if(id % 2 = 0, d, p)"))),
      "may fail" -> (() =>
        rows.withColumn("v", expr(if (hasBadRows) s"9 div (id % $BadEvery)" else "id div 9"))
      ),
      "union" -> (() => rows.union(copy)),
      "explode" -> (() => exploded.withColumns(Map("d" -> near, "key" -> newKey))),
      "repartition" -> (() => shuffled(rows.repartition(2, col("p")))),
      "coalesce" -> (() => rows.coalesce(1))
    ).select(Columns: _*)
  }

  private def finish(rows: DataFrame): DataFrame = {
    def direct = nearest(col("raw"))(0)("distance")
    def objects = Seq("percentile_approx(d, 0.9)", "sort_array(collect_list(v))").map(expr)
    choose(
      "all" -> (() => rows),
      "some" -> (() => rows.select("id", "p", "d", "v")),
      "counts" -> (() => rows.groupBy("p").agg(count("*"), max("d"), sum("v"))),
      "objects" -> (() => rows.groupBy("id").agg(max_by(col("p"), col("key")), objects: _*)),
      "direct" -> (() => rows.groupBy("p").agg(max(direct), countDistinct(direct))),
      "rollup" -> (() => rows.rollup(col("month"), col("p")).agg(min("d"), countDistinct("v")))
    )
  }
}

private object RandomQuery {
  val Rows: Long = 240
  private val BadEvery = 17
  val IsBad: String = s"id % $BadEvery = 0"
  private val Columns = Seq("key", "id", "month", "raw", "p", "d", "v").map(col)

  /** `scaler` makes `features` from `raw`. All models but `byRow` run in batches. */
  final case class Models(
      scaler: Transformer,
      large: KMeansModel,
      cosine: KMeansModel,
      quantizer: Transformer,
      byRow: Seq[Transformer]
  )
}
