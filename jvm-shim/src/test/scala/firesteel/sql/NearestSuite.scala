package firesteel.sql

import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.functions.vector_to_array
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.{Column, DataFrame, Row}
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.functions._
import org.apache.spark.sql.types._

import firesteel.ml.functions.nearest_centers

class NearestSuite extends QuerySuite {
  private lazy val model = modelOf(points(40, 4))
  private lazy val input = numbered(points(100, 4))
  private lazy val nearest = nearest_centers(model, col("features"), 2)

  /** Requires the same bits as in the JVM, and counts the rows that were ranked natively. */
  private def native(query: => DataFrame): Long = nativeRows(likeStock(query))

  for (distance <- Seq("euclidean", "cosine"))
    test(s"every form of row gets its nearest centres, the first of them stock's: $distance") {
      val shapes = Seq((1, 2, 1.0, 3), (50, 3, 1.0, 50), (300, 40, 0.5, 3), (20, 600, 0.02, 2))
      for ((k, columns, density, n) <- shapes) {
        val (centers, rows) = (points(k, columns), points(60, columns, density))
        val model = modelOf(centers, distance)
        val exact = rows.map(row => Vectors.dense(row.toArray.map(_.toFloat.toDouble)))
        val forms = Seq[(DataType, Vector => Any)](
          VectorType -> (row => if (random.nextDouble < density) row else row.toSparse),
          ArrayType(FloatType) -> (_.toArray.map(_.toFloat))
        )
        def between(a: Vector, b: Vector) =
          if (distance == "euclidean") math.sqrt(Vectors.sqdist(a, b))
          else 1 - a.dot(b) / Vectors.norm(a, 2) / Vectors.norm(b, 2)
        for ((dataType, convert) <- forms) {
          val table = numbered(exact.map(convert), dataType)
          val query = likeStock(table.select(nearest_centers(model, col("features"), n)))
          assert(nativeRows(query) == 60)
          assert(
            query.schema.head.dataType.catalogString == "array<struct<cluster:int,distance:double>>"
          )
          for ((row, result) <- exact.zip(query.collect())) {
            val found = result.getSeq[Row](0)
            val expected = centers.map(between(row, _)).zipWithIndex.sortBy(_._1).take(n)
            assert(found.map(_.getInt(0)) == expected.map(_._2))
            assert(found.head.getInt(0) == model.predict(row))
            assert(found.zip(expected).forall(it => (it._1.getDouble(1) - it._2._1).abs < 1e-12))
          }
        }
      }
    }

  test("ties go to the lower centre, a null row stays null, and integers are numbers") {
    val rows = numbered(Seq(Seq(1), null, Seq(5)), ArrayType(IntegerType))
    val query =
      likeStock(rows.select(nearest_centers(modelOf(onALine(2, 0, 2)), col("features"), 2)))
    val expected = Seq(Seq(Row(0, 1.0), Row(1, 1.0)), null, Seq(Row(0, 3.0), Row(2, 3.0)))
    assert(query.collect().toSeq == expected.map(Row(_)) && nativeRows(query) == 2)
  }

  test("a cosine model keeps its distance when it is loaded") {
    withDirectory { directory =>
      val (path, model) = (directory.resolve("model").toString, modelOf(onALine(1, -1), "cosine"))
      model.set(model.distanceMeasure, "cosine").save(path)
      val nearest = nearest_centers(KMeansModel.load(path), col("features"), 2)("distance")
      assert(likeStock(numbered(onALine(7)).select(nearest)).head() == Row(Seq(0.0, 2.0)))
    }
  }

  test("many rows with a large n come in batches of bounded size") {
    val (large, rows) = (modelOf(points(600, 2)), numbered(points(2500, 2)))
    assert(native(rows.select(hash(nearest_centers(large, col("features"), 600)))) == 2500)
  }

  test("a bad row or argument is named, but not a row that the query never measures") {
    def failure(query: => DataFrame) = fast(outcome(query)).toString
    val cosine = nearest_centers(modelOf(points(3, 4), "cosine"), col("features"))
    for (
      (row, cause) <- Seq(
        Vectors.dense(1, 2, 3) -> "row of length 3, but the centers have 4",
        Vectors.dense(1, 2, Double.NaN, 4) -> "got NaN at index 2",
        Vectors.zeros(4) -> "not defined for zero-length vectors"
      )
    ) {
      val rows = numbered(points(5, 4) ++ Seq(row) ++ points(9, 4)).coalesce(1)
      assert(failure(rows.select(cosine)).contains(cause))
      likeStock(rows.select(cosine).limit(5))
      likeStock(rows.select(when(col("id") =!= 5, cosine)))
    }
    val holed = numbered(Seq(Seq[Any](1.0, null, 3.0, 4.0)), ArrayType(DoubleType))
    assert(failure(holed.select(nearest)).contains("nor null, but got null at index 1"))
    assert(failure(input.select(nearest_centers(model, col("id")))).contains("but got int."))
    assert(intercept[Exception](nearest_centers(model, col("x"), 0)).getMessage.contains("got 0"))
  }

  test("an aggregate that keeps objects takes the operator's rows") {
    val rows = numbered(points(2000, 4)).selectExpr("*", "id % 200 g", "string(id) name")
    val far = nearest(0)("distance")
    for (
      function <- Seq[Column => Column](
        max_by(col("name"), _),
        percentile_approx(_, lit(.99), lit(100))
      )
    ) {
      assert(native(rows.groupBy("g").agg(function(far))) == 2000)
      assert(native(rows.withColumn("d", far).groupBy("g").agg(function(col("d")))) == 2000)
    }
  }

  test("filters, generators, aggregates and branches run in batches, once for each row") {
    val (cluster, far) = (nearest(0)("cluster"), nearest(0)("distance"))
    def measured = input.withColumn("nearest", nearest)
    assert(native(measured.where("nearest[0].distance > 1 and id >= 20")) == 80)
    assert(native(input.select(col("id"), cluster, nearest(1)("distance") - far)) == 100)
    assert(native(input.select(col("id"), posexplode(nearest))) == 100)
    assert(native(input.select(col("*"), inline(nearest))) == 100)
    assert(native(input.groupBy(col("id") % 2).agg(max(far), count("*"))) == 100)
    assert(native(input.groupBy(cluster.as("cluster")).count().sort("cluster")) == 100)
    assert(native(input.select(when(col("id") > 50, far))) == 100)
    assert(native(input.sort(desc("id")).select(far)) == 100)
    val computed = nearest_centers(model, reverse(vector_to_array(col("features"))))
    assert(native(input.select(nearest, computed)) == 200)
    val guarded = when(col("id") < 0, nearest_centers(model, array(raise_error(lit("no")) + 1.0)))
    assert(native(input.select(guarded)) == 0)
    val top = likeStock(input.sort(desc("id")).select(far).limit(3))
    assert(planOf(top).toString.contains("TakeOrderedAndProject"))
    assert(native(measured.as("a").join(measured.as("b"), "id").sort("id")) >= 100)
  }

  test("a scan still prunes columns and takes filters, and a stream runs in batches") {
    withDirectory { directory =>
      val path = directory.resolve("rows").toString
      input.withColumn("unused", lit("text")).write.parquet(path)
      def measure(rows: DataFrame) =
        rows.select(col("id"), nearest.as("nearest")).where("nearest[0].distance > 1 and id > 20")
      val query = likeStock(measure(spark.read.parquet(path)))
      val scan = planOf(query).collect { case scan: FileSourceScanExec => scan }.head
      assert(scan.requiredSchema.fieldNames.toSeq == Seq("id", "features"))
      assert(scan.metadata("PushedFilters").contains("GreaterThan(id,20)"))

      val source = spark.readStream.schema(input.schema).option("maxFilesPerTrigger", 1)
      val stream = fast {
        measure(source.parquet(path)).writeStream.format("memory").queryName("nearest").start()
      }
      try {
        stream.processAllAvailable()
        val explained = new java.io.ByteArrayOutputStream
        Console.withOut(explained)(stream.explain())
        assert(explained.toString.contains("FiresteelNearest"))
      } finally stream.stop()
      assert(spark.table("nearest").collect().toSet == query.collect().toSet && !query.isEmpty)
    }
  }

  test("if the library cannot run, the JVM does, unless strict") {
    withSetting("instructionSet", absentInstructionSet) {
      assert(fast(outcome(input.select(nearest))).toString.contains("SparkException"))
      assert(withSetting("strict", "false")(native(input.select(nearest))) == 0)
    }
  }
}
