package firesteel.sql

import org.apache.spark.ml.Pipeline
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.feature.{OneHotEncoder, StandardScaler}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.FileSourceScanExec
import org.apache.spark.sql.functions._
import org.apache.spark.sql.types._

import firesteel.ml.clustering.KMeans
import firesteel.ml.functions.nearest_centers

class PredictSuite extends QuerySuite {
  // The small model is predicted by an expression, and the large one in batches.
  private lazy val small = modelOf(points(3, 4))
  private lazy val large = modelOf(points(60, 4))
  private def bothModels = Seq(small, large)

  for (distance <- Seq("euclidean", "cosine"))
    test(s"every form of row gets stock's prediction, on many shapes: $distance") {
      val shapes = Seq((1, 1, 1.0), (2, 3, 1.0), (8, 16, 0.3), (50, 3, 1.0), (40, 70, 1.0)) ++
        Seq((300, 20, 0.5), (7, 600, 0.02), (1100, 9, 1.0))
      for ((k, columns, density) <- shapes) {
        val model = modelOf(points(k, columns), distance)
        val rows = points(300, columns, density)
        val forms = Seq[(DataType, Vector => Any)](
          VectorType -> (row => if (random.nextDouble < density) row else row.toSparse),
          ArrayType(DoubleType, containsNull = false) -> (_.toArray),
          ArrayType(FloatType, containsNull = false) -> (_.toArray.map(_.toFloat))
        )
        for ((dataType, convert) <- forms) {
          val input = numbered(rows.map(convert), dataType)
          val query = likeStock(model.transform(input).select("id", "prediction"))
          assert(isOurs(query) && nativeRows(query) == (if (k * columns > 128) 300 else 0))
        }
      }
    }

  test("rows wider than a batch, and more rows than one holds") {
    for ((count, columns) <- Seq((5, 300000), (20000, 2))) {
      val (model, rows) =
        (modelOf(points(600000 / columns min 70, columns)), points(count, columns))
      val input = numbered(rows)
      assert(nativeRows(likeStock(model.transform(input).select("prediction"))) == count)
    }
  }

  test("a bad row gets what stock gives it, and only if stock would reach it") {
    val bad = Seq(null, Vectors.dense(1, 2, 3), Vectors.dense(1, 2, Double.NaN, 4))
    val models = bothModels ++ Seq(modelOf(points(1000, 4)), modelOf(points(60, 4), "cosine"))
    for (row <- bad :+ Vectors.zeros(4); model <- models) {
      val input = numbered(points(5, 4) ++ Seq(row) ++ points(9, 4)).coalesce(1)
      def all = model.transform(input).select("prediction")
      assert(fast(outcome(all)) == outcome(all))
      assert(isOurs(likeStock(all.limit(5))))
    }
  }

  test("the good rows beside a bad one are still predicted natively") {
    val rows = points(20, 4) ++ Seq(Vectors.dense(1, 2, Double.NaN, 4)) ++ points(20, 4)
    // With this many centres, MLlib gives a NaN the label 0.
    val model = modelOf(points(1000, 4))
    assert(nativeRows(likeStock(model.transform(numbered(rows)).select("prediction"))) == 40)
  }

  test("a row that two centres tie for gets one label, wherever it is predicted") {
    val (row, far) = (Vectors.dense(0.3, 0.4), Seq.tabulate(68)(at => Vectors.dense(99, at)))
    val model = modelOf(Seq(Vectors.dense(0.1, 0.1), Vectors.dense(0.5, 0.7)) ++ far)
    // MLlib skips the second centre by a rounded bound, though its own distance to it is less.
    assert(model.predict(row) == 0)
    assert(
      Vectors.sqdist(row, model.clusterCenters(1)) < Vectors.sqdist(row, model.clusterCenters(0))
    )
    val rows = numbered(Seq.fill(20)(row) :+ Vectors.dense(1)).coalesce(1)
    def good = model.transform(rows.where("id < 20"))
    def labels(query: DataFrame) = query.collect().map(_.getAs[Int]("prediction")).toSet
    fast {
      assert(labels(good) == Set(1))
      assert(labels(model.transform(rows).limit(20)) == Set(1))
      assert(labels(good.withColumn("file", input_file_name())) == Set(1))
      assert(labels(model.transform(rows.sort("id")).limit(3)) == Set(1))
      good.createOrReplaceTempView("tied")
      assert(labels(spark.sql("select (select min(prediction) from tied) prediction")) == Set(1))
      val nearest = nearest_centers(model, col("features"))(0)("cluster")
      assert(labels(good.select(nearest.as("prediction"))) == Set(1))
      // The rows that come before the library has been loaded take the same way as these.
      withSetting("instructionSet", absentInstructionSet) {
        assert(withSetting("strict", "false")(labels(good)) == Set(1))
      }
    }
  }

  test("a prediction that only feeds another stage runs in batches") {
    val input = numbered(points(100, 4))
    val encoder = new OneHotEncoder().setInputCol("prediction").setOutputCol("hot")
    val fitted = encoder.fit(large.transform(input))
    assert(nativeRows(likeStock(fitted.transform(large.transform(input)).select("hot"))) == 100)
  }

  test("centres that only MLlib can use are left to it") {
    val model = modelOf(Vectors.dense(Double.PositiveInfinity, 0, 0, 0) +: points(59, 4))
    val rows = numbered(points(20, 4))
    assert(!isOurs(likeStock(model.transform(rows))))
  }

  test("an error of the input waits behind the rows that come before it") {
    val input = numbered(points(9, 4)).coalesce(1).where("assert_true(id < 5) is null")
    def query = large.transform(input).select("prediction")
    assert(nativeRows(likeStock(query.limit(5))) == 5)
    assert(intercept[Exception](fast(query.collect())).getMessage.contains("is not true"))
  }

  test("it is lazy, and a scan still prunes columns and takes filters") {
    withDirectory { directory =>
      val path = directory.resolve("rows").toString
      numbered(points(200, 4)).withColumn("unused", lit("text")).write.parquet(path)
      for (model <- bothModels) {
        def predicted = model.transform(spark.read.parquet(path))
        val query =
          likeStock(predicted.where("prediction < 2 and id > 20").select("id", "prediction"))
        val scan = planOf(query).collect { case scan: FileSourceScanExec => scan }.head
        assert(scan.requiredSchema.fieldNames.toSeq == Seq("id", "features"))
        assert(scan.metadata("PushedFilters").contains("GreaterThan(id,20)"))
        assert(isOurs(query) && nativeRows(query) == (if (model eq large) 179 else 0))
        assert(!isOurs(likeStock(predicted.select("id"))))
        // A batch can span two files.
        assert(nativeRows(likeStock(predicted.select(input_file_name(), col("prediction")))) == 0)
      }
    }
  }

  test("groups, joins, sorts, subqueries, conditions, caches and two models at once") {
    val input = numbered(points(100, 4))
    val second = modelOf(points(50, 4)).setPredictionCol("other")
    for (model <- bothModels) {
      def predicted = model.transform(input)
      assert(isOurs(likeStock(predicted.groupBy("prediction").count().sort("prediction"))))
      assert(isOurs(likeStock(predicted.join(input.select("id"), "id").sort("prediction", "id"))))
      assert(isOurs(likeStock(predicted.select(col("FEATURES"), col("prediction").cast("double")))))
      val both = likeStock(second.transform(predicted).where("other in (1, 2, 3) or id > 50"))
      assert(isOurs(both))
      likeStock(predicted.select(when(col("id") > 90, col("prediction")), rand(1)))
      predicted.createOrReplaceTempView("predicted")
      val scalar = likeStock(spark.sql("select (select sum(prediction) from predicted)"))
      assert(nativeRows(scalar) == (if (model eq large) 100 else 0))
      likeStock(spark.sql("""select id, (select count(*) from predicted b where b.prediction = a.id)
        from predicted a where id in (select prediction from predicted) order by id"""))
      val expected = predicted.collect().toSeq
      fast {
        val cached = predicted.cache()
        try assert(cached.collect().toSeq == expected)
        finally cached.unpersist()
      }
    }
  }

  test("what Spark's planner and the order of conditions do for a query still holds") {
    val input = numbered(points(100, 4))
    val top =
      likeStock(large.transform(input.sort(desc("id")).limit(7)).groupBy().sum("prediction"))
    assert(planOf(top).toString.contains("TakeOrderedAndProject"))

    val predicted = large.transform(input).select("id", "prediction").collect()
    val cluster = predicted.head.getInt(1)
    val members = predicted.filter(_.getInt(1) == cluster).map(_.getInt(0)).mkString(", ")
    def inCluster = large.transform(input).where(s"prediction = $cluster")
    assert(nativeRows(likeStock(inCluster.where(s"assert_true(id in ($members)) is null"))) == 100)

    withDirectory { directory =>
      val path = directory.resolve("facts").toString
      spark.range(3).selectExpr("int(id) id", "1 one").write.partitionBy("id").parquet(path)
      val joined = likeStock(spark.read.parquet(path).join(broadcast(inCluster), "id").sort("id"))
      assert(planOf(joined).toString.contains("IN dynamicpruning"))
      assert(
        nativeRows(joined) == 100 && filesRead(joined) == predicted.take(3).count(_(1) == cluster)
      )
    }
  }

  test("a fitted pipeline and a loaded model, which predicts by the Euclidean distance") {
    val input = numbered(points(300, 4)).withColumnRenamed("features", "raw")
    val scaler = new StandardScaler().setInputCol("raw").setOutputCol("features")
    val kmeans = new KMeans().setK(40).setMaxIter(1).setDistanceMeasure("cosine")
    // The fit alone makes this session fast.
    val session = spark.newSession()
    session.conf.set("spark.firesteel.predict.enabled", "true")
    val own = session.createDataFrame(input.rdd, input.schema)
    val pipeline = new Pipeline().setStages(Array(scaler, kmeans)).fit(own)
    assert(isOurs(pipeline.transform(own)))
    assert(nativeRows(likeStock(pipeline.transform(input).select("prediction"))) == 300)
    assert(nativeRows(likeStock(pipeline.transform(input))) == 300)
    withDirectory { directory =>
      val path = directory.resolve("model").toString
      val model = modelOf(points(40, 4), "cosine")
      model.set(model.distanceMeasure, "cosine").save(path)
      val (loaded, rows) = (KMeansModel.load(path), numbered(points(300, 4)))
      assert(nativeRows(likeStock(loaded.transform(rows))) == 300)
    }
  }

  test("micro-batches of a stream") {
    withDirectory { directory =>
      val (path, input) = (directory.resolve("rows").toString, numbered(points(50, 4)))
      input.write.parquet(path)
      val stream = fast {
        val predicted = large.transform(spark.readStream.schema(input.schema).parquet(path))
        predicted.writeStream.format("memory").queryName("streamed").start()
      }
      try {
        stream.processAllAvailable()
        val explained = new java.io.ByteArrayOutputStream
        Console.withOut(explained)(stream.explain())
        assert(explained.toString.contains("FiresteelPredict"))
      } finally stream.stop()
      assert(spark.table("streamed").collect().toSet == large.transform(input).collect().toSet)
    }
  }

  test(
    "outside strict mode, wide centres are laid out only for enough rows, in however many tasks"
  ) {
    val columns = 4000
    val model = modelOf(points(3, columns))
    def sparse(count: Int) =
      vectors(Seq.tabulate(count)(at => Seq.fill(20)(Vectors.sparse(columns, Seq(at -> 1.0)))): _*)
    def native(rows: DataFrame) = nativeRows(likeStock(model.transform(rows).select("prediction")))
    assert(native(sparse(2)) == 40)
    withSetting("strict", "false") {
      assert(native(sparse(2)) == 0)
      assert(native(sparse(40)) > 200)
    }
  }

  test("if the library cannot predict, the JVM does, unless strict") {
    val input = numbered(points(50, 4))
    withSetting("instructionSet", absentInstructionSet) {
      val error = intercept[Exception](fast(large.transform(input).collect()))
      assert(error.getMessage.contains("strict forbids"))
      assert(withSetting("strict", "false")(nativeRows(likeStock(large.transform(input)))) == 0)
    }
  }
}
