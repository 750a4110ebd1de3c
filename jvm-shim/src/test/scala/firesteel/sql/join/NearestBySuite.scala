package firesteel.sql.join

import java.util.Random

import scala.util.Try

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.{DataFrame, SparkSession}

import firesteel.Extensions
import firesteel.ml.SparkSuite
import firesteel.ml.differential.Case

/** Compares `NEAREST BY` under the extension with stock Spark's. `NEAREST_CASES` chooses random cases. */
class NearestBySuite extends JoinSuite {
  override protected lazy val spark: SparkSession = {
    val plain = SparkSuite.session
    SparkSession.clearActiveSession()
    SparkSession.clearDefaultSession()
    try SparkSession.builder().withExtensions(new Extensions).getOrCreate()
    finally {
      SparkSession.setDefaultSession(plain)
      SparkSession.setActiveSession(plain)
    }
  }

  private val Rankings = Seq(
    "DISTANCE vector_l2_distance",
    "SIMILARITY vector_cosine_similarity",
    "SIMILARITY vector_inner_product"
  )

  private def isOurs(query: DataFrame) =
    query.queryExecution.executedPlan.toString.contains("FiresteelJoin")

  /** Requires stock's rows or stock's error. Tied rows may differ, so a query must not tell them apart. */
  private def likeStock(sql: String, isTaken: Boolean = true): Unit = {
    def outcome(isOn: Boolean) = withSetting("neighbors.enabled", isOn.toString) {
      val query = spark.sql(sql)
      val rows = Try(query.collect().toSeq.map(_.toString))
      assert(isOurs(query) == (isOn && isTaken), sql)
      val cause = rows.failed.toOption.map(error => messageOf(throw error).takeWhile(_ != ']'))
      (query.schema, rows.getOrElse(Nil), cause)
    }
    val (ours, stock) = (outcome(true), outcome(false))
    assert((ours._1, ours._3) == ((stock._1, stock._3)), sql)
    withClue(sql)(assertSame(ours._2, stock._2))
  }

  private def joined(ranking: String, n: Int, kind: String = "", vectors: String = "l.v, r.v") =
    s"SELECT l.id, ${ranking.split(' ')(1)}($vectors) + 0 FROM l $kind JOIN r EXACT NEAREST $n BY $ranking($vectors)"

  private def arrays(name: String, rows: String*): Unit = spark
    .sql(
      s"SELECT id, CAST(v AS array<float>) v FROM (SELECT posexplode(array(${rows.mkString(", ")})) AS (id, v))"
    )
    .createOrReplaceTempView(name)

  if (SPARK_VERSION >= "4.2") {
    for (seed <- Case.numbersIn(sys.env.getOrElse("NEAREST_CASES", "0-5")))
      test(s"random case $seed") {
        val random = new Random(new Random(seed.toLong).nextLong())
        def oneOf[T](choices: T*): T = choices(random.nextInt(choices.length))
        val (columns, spread) = (oneOf(2, 9, 100), oneOf(1e-6, 1e-3, 0.5))
        val scales =
          oneOf(Seq(1.0), Seq(0.5, 1.0, 30.0), Seq(1e-25, 1e-12, 1e-8, 0.0, 1.0, 1e8, 1e12, 1e25))
        def draw(rows: Int) = clustered(random, rows, columns, spread).map { row =>
          val scale = oneOf(scales: _*)
          if (random.nextInt(40) == 0) null else row.map(_ * scale)
        }
        val (left, right) = oneOf((20, 900), (20, 900), (1300, 30))
        table(draw(left)).createOrReplaceTempView("l")
        table(draw(right), partitions = oneOf(1, 3)).createOrReplaceTempView("r")
        val sql = joined(
          Rankings(seed % 3),
          oneOf(1, 3, 20),
          oneOf("", "LEFT OUTER"),
          oneOf("l.v, r.v", "r.v, l.v")
        )
        withSetting("neighbors.blockSize", oneOf("1m", "auto"))(likeStock(sql))
      }

    test("nulls, zero vectors, NaN, infinities and wrong lengths do what they do in Spark") {
      val odd = Seq(
        "null",
        "array(0, 0)",
        "array(1, null)",
        "array(float('NaN'), 1)",
        "array(float('inf'), 1)"
      )
      val rows = odd ++ (1 to 8).map(it => s"array($it, -2)")
      arrays("l", rows: _*)
      arrays("r", rows: _*)
      for (ranking <- Rankings) likeStock(joined(ranking, 3, "LEFT OUTER"))
      likeStock(joined(Rankings(1), 20))
      likeStock(
        joined(Rankings.head, 1, "LEFT OUTER")
          .replace("JOIN r", "JOIN (SELECT * FROM r WHERE id < 0) r")
      )
      arrays("r", "array(1, 2)", "array(1, null, 3)")
      likeStock(joined(Rankings.head, 1))
    }

    test("it is taken in views, subqueries and self-joins, and other rankings are left to Spark") {
      table(clustered(new Random(1), 30, 4)).createOrReplaceTempView("t")
      val by = "NEAREST 2 BY DISTANCE vector_l2_distance"
      val self = s"FROM t l JOIN t r APPROX $by(l.v, r.v)"
      spark.sql(s"CREATE OR REPLACE TEMP VIEW near AS SELECT l.id a, r.id b $self")
      likeStock(s"SELECT * $self WHERE r.id > 3")
      val some = "(SELECT * FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.id = 2 * a.id))"
      likeStock(s"SELECT l.id, r.id FROM $some l JOIN t r EXACT $by(l.v, r.v)")
      val scalar =
        "(SELECT id, v FROM t WHERE id > (SELECT min(id) FROM t) AND id IN (SELECT id FROM t))"
      likeStock(s"SELECT l.id, r.id FROM t l JOIN $scalar r EXACT $by(l.v, r.v)")
      likeStock("SELECT x.a, y.b FROM near x JOIN near y ON x.b = y.a")
      likeStock(
        s"WITH c AS (SELECT * FROM t) SELECT count(*), sum(r.id) FROM c l JOIN c r EXACT $by(l.v, reverse(r.v))"
      )
      likeStock(
        s"SELECT id FROM t WHERE id IN (SELECT r.id FROM range(1) JOIN t r EXACT $by(array(0f, 1f, 0f, 1f), r.v))"
      )
      likeStock(s"SELECT * ${self.replace("DISTANCE", "SIMILARITY")}", isTaken = false)
      likeStock(
        "SELECT * FROM t l JOIN t r EXACT NEAREST 1 BY DISTANCE abs(l.id - r.id)",
        isTaken = false
      )
    }

    test("APPROX reaches the recall of its setting") {
      val rows = clustered(new Random(1), 2000, 10, spread = 0.8)
      table(rows).createOrReplaceTempView("t")
      val query = spark.sql(
        s"SELECT l.id, r.id FROM t l JOIN t r APPROX NEAREST 5 BY ${Rankings.head}(l.v, r.v)"
      )
      val found = withSetting("neighbors.recall", "0.8")(inSmallBlocks(query.collect().toSeq))
      val exact =
        expectedPairs(rows, rows, false, Double.PositiveInfinity, 5).map(it => (it._1, it._2))
      val recall = found.map(row => (row.getInt(0), row.getInt(1))).intersect(exact).length / 1e4
      assert(found.length == 10000 && recall >= 0.8 && recall < 0.97)
    }
  }
}
