package firesteel.runtime.load

import java.util.Arrays

import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, udf}

import firesteel.ml.SparkSuite
import firesteel.runtime.DistributedRows
import firesteel.runtime.conf.Settings

/**
 * A partition's statistics include a hash of each block, so they show where blocks end. The
 * expected digests are those of release 0.2.0.
 */
class BlocksSuite extends SparkSuite {
  private def digest(rows: DataFrame): Int = {
    val rules = RowRules.ofAnyWidth(needsDirection = false)
    val source = RowSource.labelled(rows, "features", Some("id"), Some("id"), rules)
    DistributedRows.using(spark.sparkContext, Settings.from(spark.conf.getAll), "test")(source) {
      loaded => Arrays.hashCode(loaded.partitionStats.head)
    }
  }

  private def numbers(count: Long) = spark.range(0, count, 1, 1)

  test("blocks of arrays end at the most rows or the most bytes") {
    val digests = for ((count, width) <- List((270000L, 1), (1100L, 1000))) yield {
      val values = s"array_repeat(float(id / 7), $width) as features"
      digest(numbers(count).selectExpr("id", values))
    }
    assert(digests == List(-584145610, -207231496))
  }

  // The wide row leaves a buffer that holds more than a block, so later rows are left over.
  test("blocks of vectors end at the same rows after one that is wider than a block") {
    val vector = udf(BlocksSuite.vector _)
    assert(digest(numbers(60).withColumn("features", vector(col("id")))) == -580717121)
  }
}

private object BlocksSuite {
  def vector(id: Long): Vector = {
    val values = Array.tabulate(if (id % 40 == 3) 700000 else 9000 * (id % 11).toInt)(_ + id / 7.0)
    if (id % 40 == 3) Vectors.dense(values)
    else Vectors.sparse(700000, values.indices.toArray, values)
  }
}
