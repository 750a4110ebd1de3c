package firesteel.sql.join

import java.util.Random
import java.util.concurrent.{CountDownLatch, TimeUnit}
import java.util.concurrent.atomic.AtomicInteger

import scala.util.Try

import org.apache.spark.{LostShuffles, ShuffleDependency, TaskContext, TaskKilledException}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.firesteelbridge.UnrepeatableRDD
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{AnalysisException, Column, DataFrame, Row}
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.functions.{col, expr, udf}
import org.apache.spark.sql.types.{ArrayType, DoubleType, IntegerType, StructType}

import firesteel.ml.neighbors.{distance_join, near_duplicates, nearest_join}

class NeighborsSuite extends JoinSuite {
  private val random = new Random(1)

  test("Java calls each join") {
    assert(JavaJoinCaller.counts(line(1, 2, 4)).toSeq == Seq(3, 6, 3, 9, 2, 0))
  }

  test("the first columns break ties, whichever the query uses, and later ones are not read") {
    withDirectory { directory =>
      val path = directory.resolve("rows").toString
      val columns = Seq("id % 2 kind", "-id name", "v", "map(1, 2) map")
      line(1, -1, 1, -1, 1, 5).selectExpr(columns: _*).write.parquet(path)
      val joined =
        nearest_join(line(0).select(col("v").as("q")), spark.read.parquet(path), "q", "v", 2)
      val names = joined.where("distance > 0").select("name")
      assert(names.collect().toSeq == Seq(Row(-4), Row(-2)))
      assert(joined.collect().map(_.getAs[Int]("name")).toSeq == Seq(-4, -2) && joined.count() == 2)
      val read = names.queryExecution.executedPlan.collect { case it: FileSourceScanExec => it }
      assert(read.head.requiredSchema.fieldNames.toSeq == Seq("kind", "name", "v"))
    }
    val maps = line(1, 1, 1).selectExpr("map(1, 9 - id) m", "id", "v w")
    assert(nearest_join(line(0), maps, "v", "w", 1).selectExpr("m[1]").head() == Row(9))
  }

  test("a table joins itself, and a result joins itself, as in Spark's own joins") {
    val rows = line(0, 1, 5)
    val joined = nearest_join(rows.as("l"), rows.as("r"), "v", "r.v", 2)
    assert(joined.columns.toSeq == Seq("id", "v", "id", "v", "distance"))
    val others = joined.where("l.id != r.id").selectExpr("l.id a", "r.id b", "distance")
    val twice = others.as("x").join(others.as("y"), expr("x.b = y.a"))
    val paths = twice.selectExpr("x.a", "y.b", "x.distance + y.distance").orderBy("a")
    assert(collected(paths) == Seq((0, 0, 2.0), (1, 1, 2.0), (2, 0, 5.0)))
    val ambiguous = nearest_join(rows.where("id > 0"), rows, "v", "v", 1)
    assert(
      intercept[AnalysisException](ambiguous.select(rows("id"))).getMessage.contains("ambiguous")
    )
    val nested = rows.selectExpr("concat('row', id) name", "struct(v) s")
    val names = near_duplicates(nested, "s.v", "name", 1, "euclidean").orderBy("name")
    assert(names.collect().toSeq.map(_.get(2)) == Seq(null, "row0", null))
  }

  test("bad arguments and bad rows get an error that names the cause") {
    val rows = line(1, 2)
    def bad(values: String, measure: String = "euclidean") =
      nearest_join(rows, spark.sql(s"select $values w"), "v", "w", 1, measure).collect()
    Seq(
      messageOf(nearest_join(rows, rows, "v", "v", 0)) -> "n must be from 1",
      messageOf(nearest_join(rows, rows, "v", "w", 1)) -> "`w`",
      messageOf(nearest_join(rows, rows, "v", "id", 1)) -> "Column id must be of type Vector",
      messageOf(nearest_join(rows, rows, "v", "v", 1, "manhattan")) -> "euclidean or cosine",
      messageOf(nearest_join(rows, rows, "v", "v", 1, recall = 0)) -> "recall must be above 0",
      messageOf(distance_join(rows, rows, "v", "v", Double.NaN)) -> "maxDistance must be",
      messageOf(distance_join(rows, rows.toDF("Distance", "v"), "v", "v", 1)) -> "already exists",
      messageOf(near_duplicates(rows.withColumn("id", expr("map()")), "v", "id", 1)) -> "sorted",
      messageOf(
        near_duplicates(rows.withColumn("id", expr("nullif(id, 1)")), "v", "id", 1).collect()
      ) -> "has a null",
      messageOf(near_duplicates(rows.union(line(5)), "v", "id", 1).collect()) -> "has 0 twice",
      messageOf(bad("array(double('NaN'))")) -> "but got NaN (column w)",
      messageOf(bad("array(double(null))")) -> "null at index 0 (column w)",
      messageOf(bad("array(1e200)")) -> "at most 1e140 long",
      messageOf(bad("array(1d, 2d)")) -> "same length, but got 1 and 2",
      messageOf(bad("array(0d)", "cosine")) -> "zero-length vectors (column w)"
    ).foreach { case (message, cause) => assert(message.contains(cause)) }
  }

  test("embeddings are screened in bytes, in a native budget that holds only part of a chunk") {
    val right = clustered(random, 900, 128, spread = 1)
    val left = right.take(40).map(_.map(it => (it + 0.1 * random.nextGaussian()).toFloat.toDouble))
    val (l, r) = (table(left).as("l"), table(right, partitions = 1).as("r"))
    for (memory <- Seq("auto", "1m")) withSetting("memory", memory) {
      val nearest = pairsOf(nearest_join(l, r, "v", "v", 5, "cosine"))
      assertSame(collected(nearest), expectedPairs(left, right, true, Far, 5))
      val close = pairsOf(distance_join(l, r, "v", "v", 1.2))
      assertSame(collected(close), expectedPairs(left, right, false, 1.2, Int.MaxValue))
    }
  }

  test("among many near copies, a pair that only rounding puts too far hides no other") {
    val rows = for (by <- 1 to 400; row <- clustered(new Random(2), 3, 3)) yield row.map(_ * by / 7)
    val found = near_duplicates(table(rows, ArrayType(DoubleType)), "v", "id", 0)
    assertSame(inSmallBlocks(duplicatesOf(found)), expectedDuplicates(rows, true, 0))
  }

  test("sketches of wide vectors lose no pair, even of rows far from all others") {
    val originals = clustered(random, 900, 200, spread = 1).zipWithIndex.map { case (row, at) =>
      if (at % 150 == 0) row.updated(0, 1e30) else row
    }
    // The last rows are near so many others that their sketches leave them to the whole vectors.
    val rows = originals ++ originals.map(_.map(_ + 0.3 * random.nextGaussian())) ++
      Vector.fill(40)(originals(1).map(_ + 0.21 * random.nextGaussian()))
    val (measure, limit) = (Distance(isCosine = false), 4.25)
    assert(Sketch.fit(originals.map(Point.dense).toArray, limit, measure).nonEmpty)
    val found = near_duplicates(table(rows, ArrayType(DoubleType)), "v", "id", limit, "euclidean")
    val expected = expectedDuplicates(rows, false, limit)
    assertSame(withSetting("neighbors.blockSize", "2m")(duplicatesOf(found)), expected)
    assert(metric(found, "numCells") > 0 && expected.count(_._2.nonEmpty) > 300)
  }

  test("very sparse vectors of a million columns are never made dense") {
    val small = clustered(random, 200, 12).map(_.map(_.max(0)))
    val wide = small.zipWithIndex.map { case (row, id) =>
      Row(id, Vectors.sparse(1 << 20, row.indices.map(at => (at << 16, row(at))).filter(_._2 != 0)))
    }
    val rows = frame(new StructType().add("id", IntegerType).add("v", VectorType), Seq(wide))
    for (isCosine <- Seq(false, true)) withSetting("memory", "32m") {
      val joined =
        nearest_join(rows.as("l"), rows.as("r"), "v", "v", 3, Distance(isCosine).toString)
      assertSame(collected(pairsOf(joined)), expectedPairs(small, small, isCosine, Far, 3))
    }
  }

  test("cells spare most pairs, and copies of one row cost no more than one") {
    val distinct = clustered(random, 1200, 8)
    val rows = distinct ++ Vector.fill(1200)(distinct(7))
    val found = near_duplicates(table(rows), "v", "id", 0.3, "euclidean")
    val expected = expectedDuplicates(distinct, false, 0.3)
    val ofCopies = (1200 until 2400).map(_ -> expected(7)._2.orElse(Some(7)))
    inSmallBlocks(assertSame(duplicatesOf(found), expected ++ ofCopies))
    assert(metric(found, "numCells") >= 8 && metric(found, "numPairs") < 2400 * 1200 / 2)
  }

  test("wide matches that outgrow a task's memory are handed over early, and the best still win") {
    val (left, right) = (clustered(random, 60, 2), clustered(random, 700, 2).map(_.map(math.rint)))
    val wide = table(right).withColumn("text", expr("repeat('x', 4000)"))
    val joined = nearest_join(table(left).as("l"), wide.as("r"), "v", "v", 7)
    val pairs = joined.select("l.id", "r.id", "distance", "text")
    inSmallBlocks(assertSame(collected(pairs), expectedPairs(left, right, false, Far, 7)))
  }

  test("stages that are computed again give the same rows, unless the input has changed") {
    val (left, right) =
      (clustered(random, 1200, 3), clustered(random, 900, 3).map(_.map(math.rint)))
    def reordered(rows: DataFrame) =
      spark.createDataFrame(NeighborsSuite.reordered(rows), rows.schema)
    def joined(text: Column) = {
      val wide = reordered(table(right, partitions = 3)).withColumn("text", text)
      nearest_join(reordered(table(left)).as("l"), wide.as("r"), "v", "v", 2)
        .select("l.id", "r.id", "distance", "text")
    }
    inSmallBlocks {
      val same = joined(expr("repeat('x', 400)"))
      val expected = expectedPairs(left, right, false, Far, 2)
      assertSame(collected(same), expected)
      LostShuffles.below(same.queryExecution.toRdd)
      assertSame(collected(same), expected)

      val changing = joined(NeighborsSuite.newText(col("id")))
      assertSame(collected(changing), expected)
      LostShuffles.below(changing.queryExecution.toRdd)
      assert(messageOf(changing.collect()).contains("gave other rows when Spark computed it again"))
    }
  }

  test("a retry between two tasks loses no row, and Spark knows which inputs may change") {
    // Spark takes this function to be deterministic.
    val rows = table(clustered(random, 2500, 3)).withColumn("time", NeighborsSuite.time(col("id")))
    val joins = Seq(
      near_duplicates(rows, "v", "id", 0.01),
      nearest_join(rows, line(0).selectExpr("array(1d, 2d, 3d) w"), "v", "w", 1, recall = 0.5)
    )
    for (joined <- joins) inSmallBlocks {
      val ids = joined.queryExecution.toRdd.map(_.getInt(0))
      val first = NeighborsSuite.rowsOf(ids, Seq(0))
      LostShuffles.below(ids)
      assertSame(first ++ NeighborsSuite.rowsOf(ids, ids.partitions.indices.tail), 0 until 2500)
    }
    def mayChange(rows: DataFrame, column: Column) = UnrepeatableRDD.mayChange(
      near_duplicates(rows.withColumn("more", column), "v", "id", 1).queryExecution.toRdd
    )
    assert(mayChange(line(1, 2), NeighborsSuite.newVector()))
    assert(mayChange(line(1, 2).repartition(2, col("id")), expr("rand()")))
    assert(mayChange(line(1, 2).repartition(2, col("id")).limit(1), expr("0")))
    val cached = line(1, 2).withColumn("v", NeighborsSuite.newVector()).cache()
    assert(mayChange(cached, expr("0")))
    cached.unpersist()
    assert(!mayChange(line(1, 2), expr("monotonically_increasing_id()")))
  }

  test("two runs of an input that may change are never mixed") {
    val rows = clustered(random, 300, 3)
    def found(input: DataFrame) = near_duplicates(input, "v", "id", 0.2, "euclidean").drop("v")
    // A new run moves these rows to other partitions, but leaves each as it is.
    val moved = found(table(rows).repartition(3, NeighborsSuite.newVector()))
    val changing = found(table(rows).withColumn("v", NeighborsSuite.newVector()))
    for (query <- Seq(moved, changing)) {
      query.collect()
      // The rows are lost, and the pairs that were found among them stay.
      val lineage = Iterator.iterate[RDD[_]](query.queryExecution.toRdd)(_.dependencies.head.rdd)
      LostShuffles.below(lineage.find(_.dependencies.length == 2).get.dependencies.head.rdd)
    }
    val twice = table(Vector(Array(1.0), null), partitions = 1).selectExpr("7 id", "v")
    val flagged = twice.withColumn("more", NeighborsSuite.newVector())
    assert(messageOf(found(flagged).collect()).contains("has 7 twice"))
    assertSame(duplicatesOf(moved), expectedDuplicates(rows, false, 0.2))
    assert(messageOf(changing.collect()).contains("gave other rows when Spark computed it again"))
  }

  test("the many candidates of a broadcast leave the wide right columns behind") {
    val (left, right) = (clustered(random, 300, 2), clustered(random, 400, 2))
    val textOf = (id: Int) => new scala.util.Random(id).alphanumeric.take(1000).mkString
    val wide = table(right, partitions = 32).withColumn("text", udf(textOf).apply(col("id")))
    val joined = nearest_join(table(left).as("l"), wide.as("r"), "v", "v", 8)
    val pairs = joined.select("l.id", "r.id", "distance", "text")
    inSmallBlocks(assertSame(collected(pairs), expectedPairs(left, right, false, Far, 8)))
    assert(pairs.collect().forall(row => row.getString(3) == textOf(row.getInt(1))))
    // That is less than the texts of the result, which four tasks would each shuffle.
    assert(LostShuffles.bytesBelow(pairs.queryExecution.toRdd) < 300 * 8 * 1000)
  }

  test("a query of another session can use the result, as one in foreachBatch must") {
    val batch = spark.newSession().sql("select array(1d) q")
    val outer = spark.newSession().sql("select 7 id, array(1d) v")
    assert(outer.select("id").join(nearest_join(batch, outer, "q", "v", 1), "id").count() == 1)
  }

  test("an input that gives other rows each time is computed once") {
    val (rows, reads) = counting(spark.range(0, 1200, 1, 2).selectExpr("int(id) id"))
    val found = near_duplicates(
      rows.withColumn("v", NeighborsSuite.newVector()),
      "v",
      "id",
      0.01,
      "euclidean"
    )
    val all = inSmallBlocks(found.collect()).sortBy(_.getInt(0))
    val vectors = all.toVector.map(_.getSeq[Double](1).toArray)
    assertSame(
      all.toSeq.map(row => row.getInt(0) -> Option(row.get(2))),
      expectedDuplicates(vectors, false, 0.01)
    )
    assert(reads.value == 1200)
  }

  test("a recall below 1 is reached with some of the cells, whatever the partitions and columns") {
    val rows = clustered(random, 3000, 10, spread = 0.8)
    def joinedFrom(partitions: Int, more: String*) = {
      val stored =
        table(rows, ArrayType(DoubleType), partitions).selectExpr("*", "repeat(id, 800) t")
      val joined = nearest_join(stored.as("l"), stored.as("r"), "v", "v", 5, recall = 0.9)
      val pairs = joined.selectExpr(Seq("l.id", "r.id", "distance") ++ more: _*)
      (pairs, inSmallBlocks(collected(pairs)))
    }
    val (query, found) = joinedFrom(1)
    val share = found.intersect(expectedPairs(rows, rows, false, Far, 5)).length / 15000.0
    assert(found.length == 15000 && share >= 0.9 && share < 1)
    assert((metric(query, "recall") / 1000.0 - share).abs < 0.02)
    assert(metric(query, "numProbes") > 0 && metric(query, "numPairs") < 3000 * 3000 / 3)
    assertSame(joinedFrom(3, "length(r.t)")._2, found)
  }

  test("near duplicates reach their recall, and a sample without matches leaves the join exact") {
    val originals = clustered(random, 1500, 10, spread = 0.8)
    val rows =
      originals ++ originals.map(_.map(it => (it + 0.15 * random.nextGaussian()).toFloat.toDouble))
    val found = near_duplicates(table(rows), "v", "id", 0.8, "euclidean", recall = 0.8)
    val expected = expectedDuplicates(rows, false, 0.8).filter(_._2.nonEmpty)
    assert(inSmallBlocks(duplicatesOf(found)).intersect(expected).length >= 0.8 * expected.length)
    assert(metric(found, "numProbes") > 0)
    val none = near_duplicates(table(originals), "v", "id", 1e-3, recall = 0.8)
    inSmallBlocks(none.collect())
    assert((metric(none, "numProbes"), metric(none, "recall")) == ((0, 1000)))
  }

  test("a cancelled task stops while it has no row to give") {
    val endless = spark.range(0, Long.MaxValue, 1, 1).selectExpr("array(double(id)) v")
    val joined = nearest_join(line(1, 2, 3, 4, 5, 6, 7), endless, "v", "v", 1).queryExecution.toRdd
    val searching = Iterator
      .iterate[RDD[_]](joined)(_.dependencies.head.rdd)
      .find(_.dependencies.head.isInstanceOf[ShuffleDependency[_, _, _]])
    val job = NeighborsSuite.watched(searching.get.dependencies.head.rdd).countAsync()
    NeighborsSuite.started.await()
    job.cancel()
    assert(NeighborsSuite.killed.await(1, TimeUnit.MINUTES))
  }
}

private object NeighborsSuite {
  private val calls = new AtomicInteger
  private val (started, killed) = (new CountDownLatch(1), new CountDownLatch(1))

  /** Spark takes this to be deterministic, and so computes only what was lost again. */
  private val newText = udf((id: Int) => s"$id ${calls.incrementAndGet()} " * 60)
  private val time = udf((id: Int) => System.nanoTime + id)
  private def rowsOf(ids: RDD[Int], partitions: Seq[Int]): Seq[Int] =
    ids.context.runJob(ids, (_: Iterator[Int]).toArray, partitions).flatten.toSeq

  private val newVector = udf(() => Array(math.random(), math.random())).asNondeterministic()

  private def reordered(rows: DataFrame) =
    rows.rdd.mapPartitions(all => scala.util.Random.shuffle(all.toList).iterator)

  private def watched(rows: RDD[_]) = rows.mapPartitions { all =>
    started.countDown()
    val outcome = Try(all.hasNext)
    if (TaskContext.get().isInterrupted() && outcome.failed.get.isInstanceOf[TaskKilledException])
      killed.countDown()
    Iterator(outcome.get)
  }
}
