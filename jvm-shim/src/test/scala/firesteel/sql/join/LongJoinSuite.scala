package firesteel.sql.join

import java.util.Random

import org.apache.spark.{NarrowDependency, OneToOneDependency, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.expr
import org.apache.spark.sql.streaming.Trigger
import org.apache.spark.sql.types.{ArrayType, DoubleType}

import firesteel.ml.neighbors.{distance_join, near_duplicates, nearest_join}

/** Has the joins that take seconds. They run only where `JOIN_CASES` is set, as in `make soak`. */
class LongJoinSuite extends JoinSuite {
  private val random = new Random(1)

  /** Counts the shuffled rows and chunks that the last stage of a query reads. */
  private def recordsRead(query: DataFrame): Long = {
    val counts = query.queryExecution.toRdd.mapPartitions { all =>
      all.foreach(_ => ())
      Iterator(TaskContext.get().taskMetrics().shuffleReadMetrics.recordsRead)
    }
    counts.collect().sum
  }

  if (sys.env.contains("JOIN_CASES")) {
    test("cells that outgrow the native budget are searched in halves, with the same result") {
      val rows = clustered(random, 2000, 10, spread = 0.8)
      val stored = table(rows.map(_.padTo(1000, 0.0)))
      def joins() = inSmallBlocks {
        val (l, r) = (stored.as("l"), stored.as("r"))
        val joined =
          Seq(nearest_join(l, r, "v", "v", 2, recall = 0.5), distance_join(l, r, "v", "v", 2))
        for (pairs <- joined.map(pairsOf))
          yield (collected(pairs).sorted, metric(pairs, "numCells"))
      }
      val (ample, tight) = (joins(), withSetting("memory", "1m")(joins()))
      assert(ample == tight && ample.forall(_._2 > 40))
    }

    test("wide left rows stay out of the blocks, and so cost no more passes") {
      val (left, right) = (clustered(random, 1500, 2) :+ null, clustered(random, 5000, 2))
      val wide = table(left).withColumn("text", expr("repeat(concat(id, ' '), 1000)")).as("l")
      def check(joined: DataFrame, limit: Double, n: Int) = inSmallBlocks {
        val (narrow, all) = (pairsOf(joined), joined.select("l.id", "r.id", "distance", "text"))
        val found = all.collect()
        assert(found.forall(row => row.getString(3) == s"${row.getInt(0)} " * 1000))
        assertSame(collected(all), expectedPairs(left, right, false, limit, n))
        assert(recordsRead(all) == recordsRead(narrow))
      }
      check(nearest_join(wide, table(right).as("r"), "v", "v", 2), Far, 2)
      check(distance_join(wide, table(right).as("r"), "v", "v", 0.01), 0.01, Int.MaxValue)
    }

    test("rows that visit few cells are sent to them, and no task reads the whole right side") {
      val rows = Vector.fill(3000)(Array.fill(2)(random.nextFloat().toDouble))
      val stored = table(rows.map(_.padTo(500, 0.0)), ArrayType(DoubleType))
      val pairs = pairsOf(distance_join(stored.as("l"), stored.as("r"), "v", "v", 0.01))
      val duplicates = near_duplicates(stored, "v", "id", 0.01, "euclidean").drop("v")
      inSmallBlocks {
        assertSame(collected(pairs), expectedPairs(rows, rows, false, 0.01, Int.MaxValue))
        assertSame(duplicatesOf(duplicates), expectedDuplicates(rows, false, 0.01))
      }
      def hasRegions(rdd: RDD[_]): Boolean = rdd.dependencies.exists {
        case some: NarrowDependency[_]
            if rdd.dependencies.length == 2 && !some.isInstanceOf[OneToOneDependency[_]] =>
          rdd.partitions.indices.flatMap(some.getParents).length < some.rdd.getNumPartitions
        case other => hasRegions(other.rdd)
      }
      assert(Seq(pairs, duplicates).forall(it => hasRegions(it.queryExecution.toRdd)))
    }

    test("foreachBatch joins its rows with a table of the outer session, on either side") {
      withDirectory { directory =>
        val (path, session) = (directory.resolve("rows").toString, spark.newSession())
        line(1, 2).toDF("key", "q").write.parquet(path)
        val outer = session.sql("select 7 id, array(1d) v")
        val counts = List.newBuilder[Long]
        val join: (DataFrame, Long) => Unit = (batch, _) => {
          counts += nearest_join(batch, outer, "q", "v", 1).count()
          counts += distance_join(outer, batch, "v", "q", 0.5).count()
          counts += outer
            .crossJoin(near_duplicates(batch, "q", "key", 0.5))
            .where("duplicate_of = 0")
            .count()
          ()
        }
        session.readStream
          .schema("key int, q array<float>")
          .parquet(path)
          .writeStream
          .foreachBatch(join)
          .trigger(Trigger.AvailableNow())
          .start()
          .awaitTermination()
        assert(counts.result() == Seq(2, 1, 1))
      }
    }
  }
}
