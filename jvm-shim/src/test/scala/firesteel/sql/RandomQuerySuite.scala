package firesteel.sql

import scala.collection.mutable
import scala.util.Try

import org.apache.spark.ml.clustering.{BisectingKMeans, GaussianMixture}
import org.apache.spark.ml.feature.StandardScaler
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.sql.{DataFrame, functions}
import org.apache.spark.sql.functions.{col, expr, lit, when}
import org.scalatest.DoNotDiscover

import firesteel.ml.differential.Case
import firesteel.ml.feature.ProductQuantizer

/**
 * Runs random queries with the rewrite on and off. `QUERY_CASES=0-499` in the environment chooses them,
 * and the odd ones use Kryo. It starts its own contexts, so it must run before the suites that share one.
 */
@DoNotDiscover
class RandomQuerySuite extends QuerySuite {
  private val numbers = Case.numbersIn(sys.env.getOrElse("QUERY_CASES", "0-35"))
  private val tally = mutable.Map.empty[String, Int].withDefaultValue(0)
  private var models: RandomQuery.Models = _

  for (usesKryo <- Seq(false, true))
    test(s"a query that stock answers gets the same answer from no more files, Kryo $usesKryo") {
      inOwnSession(usesKryo)(withDirectory { directory =>
        val path = directory.resolve("rows").toString
        generated.coalesce(1).write.partitionBy("month").parquet(path)
        spark.udf.register("twice", (_: Long) * 2)
        if (models == null) models = fitted(generated.selectExpr("clean raw", "clean features"))
        // Spark cannot infer a schema with vectors where Kryo demands registration.
        val files = spark.read.schema(generated.schema).parquet(path)
        val cached = generated.cache()
        val tables = Seq(files, generated, files, cached, files)
        val chosen = numbers.filter(_ % 2 == (if (usesKryo) 1 else 0))
        val failures = chosen.flatMap(seed => problemOf(seed, tables(seed % tables.length)))
        if (failures.nonEmpty) fail(failures.mkString("\n"))
      })
    }

  test("most queries were compared, and ran in native batches") {
    info(tally.toList.sorted.mkString(", "))
    assert(tally("compared") >= numbers.size * 2 / 3 && tally("native") >= numbers.size / 3)
  }

  private def generated: DataFrame = {
    val clean = functions
      .udf { (id: Long) =>
        val row = Vectors.dense(Array.tabulate(4)(column => math.sin(1.0 + id * (column + 1.7))))
        if (id % 3 == 0) row.toSparse else row
      }
      .apply(col("id"))
    def unless(bad: Double*) =
      when(!expr(RandomQuery.IsBad), clean)
        .otherwise(functions.udf(() => Vectors.dense(bad.toArray)).apply())
    spark
      .range(0, RandomQuery.Rows, 1, 2)
      .select(
        col("id"),
        expr("concat('m', id % 4) month"),
        clean.as("clean"),
        when(!expr(RandomQuery.IsBad), clean).otherwise(lit(null)).as("nulls"),
        unless(1, Double.NaN, 2, 3).as("nans"),
        unless(1, 2).as("short")
      )
  }

  private def fitted(rows: DataFrame): RandomQuery.Models = RandomQuery.Models(
    new StandardScaler().setInputCol("raw").setOutputCol("features").fit(rows.select("raw")),
    modelOf(points(50, 4)),
    modelOf(points(40, 4), "cosine"),
    new ProductQuantizer()
      .setNumSubspaces(2)
      .setCoarseModel(modelOf(points(30, 4)))
      .setCellCol("cell")
      .fit(spark.range(400).selectExpr("transform(array(1, 2, 3, 4), x -> sin(x * id)) features")),
    Seq(
      modelOf(points(5, 4)),
      new BisectingKMeans().setK(3).setMaxIter(1).fit(rows),
      new GaussianMixture().setK(3).setMaxIter(1).fit(rows)
    )
  )

  private def problemOf(seed: Int, table: DataFrame): Option[String] = {
    val (stock, ours) = (new RandomQuery(seed, table, models), new RandomQuery(seed, table, models))
    def rowsOf(query: DataFrame) = query.collect().map(_.toString).sorted.toSeq
    def compare(): Unit = {
      val theirs = stock.build()
      // Where stock fails for a bad row, Firesteel may do without the value that failed.
      for (expected <- Try(rowsOf(theirs))) fast {
        val query = ours.build()
        val found = rowsOf(query)
        assert(found.diff(expected).take(3) == expected.diff(found).take(3))
        // Which scans an adaptive plan keeps depends on which of its stages ends first.
        if (ours.settings("spark.sql.adaptive.enabled") == false) {
          assert(filesRead(query) <= filesRead(theirs))
        }
        tally("compared") += 1
        if (nativeRows(query) > 0) tally("native") += 1
      }
    }
    val run = stock.settings.foldLeft(() => compare()) { case (inner, (name, value)) =>
      () => withConf(name, value)(inner())
    }
    Try(run()).failed.toOption.map(error => s"$stock: ${error.toString.take(600)}")
  }
}
