package firesteel.sql.join

import java.util.Random

import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, expr}
import org.apache.spark.sql.types.{ArrayType, DoubleType}

import firesteel.ml.differential.Case
import firesteel.ml.neighbors.{distance_join, near_duplicates, nearest_join}

/** Compares random joins with all pairs, bit for bit. `JOIN_CASES=0-499` in the environment chooses them. */
class RandomJoinSuite extends JoinSuite {
  for (seed <- Case.numbersIn(sys.env.getOrElse("JOIN_CASES", "0-8"))) test(s"random join $seed") {
    val random = new Random(new Random(seed.toLong).nextLong())
    def oneOf[T](choices: T*): T = choices(random.nextInt(choices.length))
    val (columns, isCosine) = (oneOf(1, 2, 3, 8, 20, 40), random.nextBoolean())
    val measure = if (isCosine) "cosine" else "euclidean"
    val (scale, offset) =
      oneOf((1.0, 0.0), (1.0, 0.0), (1.0, 4096.0), (math.pow(2, -60), 0.0), (math.pow(2, 90), 0.0))
    val (isCoarse, isSparse, hasOutliers) =
      (oneOf(true, false, false), oneOf(true, false, false), oneOf(true, false, false))
    def draw(count: Int): Table = {
      val rows = clustered(random, count, columns).map(_.zipWithIndex.map { case (x, at) =>
        // Coarse values make many ties, and the first is never zero, so each row has a direction.
        val value = (if (isCoarse) math.rint(2 * x) + 0.5 else x) * scale + offset
        if (isSparse && at > 0 && x < 0.5) 0 else value.toFloat.toDouble
      })
      rows.map { row =>
        random.nextInt(50) match {
          case 0 => null
          case 1 | 2 => rows.head
          case 3 => rows(random.nextInt(count))
          case 4 if hasOutliers => row.updated(0, 3e38f.toDouble)
          case _ => row
        }
      }
    }
    // More zeros change no distance, but make the rows fill many blocks.
    val width = oneOf(columns, columns, columns, 700)
    def stored(rows: Table) = table(
      rows.map(Option(_).map(_.padTo(width, 0.0)).orNull),
      oneOf(Floats, ArrayType(DoubleType), VectorType),
      oneOf(1, 2, 5)
    )
    def size() = oneOf(0, 3, 150, 1400, 1400, 1400, 1400)
    val (left, right) = (draw(size()), draw(size()))
    val typical =
      allPairs(left.take(20), right.take(600) ++ left.slice(20, 40), isCosine, 1e300, oneOf(1, 4))
    val distances = typical.flatMap(_.lastOption).map(_._1).sortWith(_ < _)
    val limit = oneOf(1, 1, 1, 1, 0) * distances.lift(distances.length / 3).getOrElse(scale)
    val text = expr(s"repeat(concat('row', id), ${oneOf(1, 40)})").as("text")

    def checkPairs(join: (DataFrame, DataFrame) => DataFrame, limit: Double, n: Int): Unit = {
      def side(rows: Table, name: String) = stored(rows).select(col("*"), text).as(name)
      def textOf(name: String) = oneOf(s"$name.text", s"concat('row', $name.id)")
      val found = join(side(left, "l"), side(right, "r"))
        .selectExpr("l.id", "r.id", "distance", textOf("l"), textOf("r"))
        .collect()
      for (row <- found; at <- 0 to 1)
        assert(row.getString(3 + at).endsWith(s"row${row.getInt(at)}"))
      val pairs = found.toSeq.map(row => (row.getInt(0), row.getInt(1), row.getDouble(2)))
      assertSame(pairs, expectedPairs(left, right, isCosine, limit, n))
    }
    def check(): Unit = seed % 3 match {
      case 0 =>
        val n = oneOf(1, 2, 10, 40)
        checkPairs(nearest_join(_, _, "v", "v", n, measure), Double.PositiveInfinity, n)
      case 1 => checkPairs(distance_join(_, _, "v", "v", limit, measure), limit, Int.MaxValue)
      case _ =>
        val rows = near_duplicates(stored(left), "v", "id", limit, measure).collect().toSeq
        val found = rows.map(row => row.getInt(0) -> Option(row.get(2)))
        assertSame(found, expectedDuplicates(left, isCosine, limit))
    }
    withSetting("neighbors.blockSize", oneOf("1m", "1m", "1m", "auto")) {
      withSetting("neighbors.enabled", (random.nextInt(8) > 0).toString) {
        withConf("spark.sql.adaptive.enabled", random.nextBoolean())(check())
      }
    }
  }
}
