package firesteel.sql

import java.util.concurrent.{CountDownLatch, TimeUnit}
import java.util.concurrent.atomic.AtomicLong

import scala.concurrent.Future
import scala.concurrent.ExecutionContext.Implicits.global

import org.apache.spark.{SparkEnv, TaskContext}
import org.apache.spark.ml.Transformer
import org.apache.spark.ml.clustering.GaussianMixtureModel
import org.apache.spark.ml.feature.StandardScaler
import org.apache.spark.ml.linalg.{Matrices, Vector, Vectors}
import org.apache.spark.ml.stat.distribution.MultivariateGaussian
import org.apache.spark.sql.{Column, DataFrame, functions}
import org.apache.spark.sql.functions._

import firesteel.jni.Library
import firesteel.ml.clustering.{BisectingKMeans, GaussianMixture}
import firesteel.ml.feature.PCA
import firesteel.ml.functions.nearest_centers
import firesteel.sql.nearest.{Centers, Shared}
import firesteel.sql.udf.FastUdf

/** The operator reads ahead and ends a stage of generated code. Neither may show in a query. */
class OperatorSuite extends QuerySuite {
  import OperatorSuite._

  private lazy val model = modelOf(points(60, 4))

  test("a condition after the prediction's prunes as many files as it does for stock") {
    withDirectory { directory =>
      val path = directory.resolve("rows").toString
      val rows =
        numbered(points(120, 4)).coalesce(1).selectExpr("*", "concat('m', id % 6, 'x') month")
      rows.write.partitionBy("month").parquet(path)
      for (
        (condition, files) <- Seq(
          "prediction > 1 and month like 'm2%'" -> 1,
          "prediction > 1 and upper(month) rlike '^M[12]'" -> 2,
          "prediction > 1 and month = 'm1x' or month like 'm_x_'" -> 1,
          "prediction > 1 and _metadata.file_path rlike 'month=m[345]'" -> 3
        )
      ) {
        def query = model.transform(spark.read.parquet(path)).where(condition).select("id")
        val (stock, ours) = (query, likeStock(query))
        stock.collect()
        assert(filesRead(ours) == files && filesRead(stock) == files, condition)
        assert(nativeRows(ours) == 20 * files)
      }
    }
  }

  test("a column that fails for a row does no harm if a join drops the row, and otherwise fails") {
    val good = points(40, 4)
    val scaler = new StandardScaler().setInputCol("raw").setOutputCol("features")
    val scaling = scaler.fit(vectors(good).toDF("raw"))
    val holed = numbered(good.zipWithIndex.map(it => if (it._2 % 5 == 0) null else it._1))
    // These are the ids that are no multiple of 5. Spark would copy a filter across the join.
    val wanted = spark.range(32).selectExpr("id + id div 4 + 1 id")
    val all = spark.range(40)
    def scaled = scaling.transform(holed.toDF("id", "raw"))
    def divided = numbered(good).withColumn("share", expr("1 div (id % 5)"))
    val queries = Seq[() => DataFrame](
      () => model.transform(scaled).select("id", "prediction"),
      () => scaled.select(col("id"), nearest_centers(model, col("features"))),
      () => model.transform(scaled.join(broadcast(all), "id")).select("id", "prediction"),
      () => model.transform(divided.join(broadcast(all), "id"))
    )
    withConf("spark.sql.ansi.enabled", true) {
      for (query <- queries) {
        assert(nativeRows(likeStock(query().join(broadcast(wanted), "id"))) >= 32)
        val failure = outcome(query().coalesce(1))
        assert(!failure.isInstanceOf[Seq[_]] && fast(outcome(query().coalesce(1))) == failure)
      }
    }
  }

  test("columns that fail for a dropped row do no harm, up to the widest generated code") {
    val rows = points(40, 4)
    val wanted = spark.range(32).selectExpr("id + id div 4 + 1 id")
    def divided(columns: Int, more: Column*) = numbered(rows)
      .select(col("*") +: more: _*)
      .selectExpr("*" +: (1 to columns).map(it => s"$it div (id % 5) share$it"): _*)
      .join(broadcast(spark.range(40)), "id")
    def query(columns: Int) = model.transform(divided(columns)).drop("features")
    def native(query: => DataFrame) = nativeRows(likeStock(query.join(broadcast(wanted), "id")))
    withConf("spark.sql.ansi.enabled", true) {
      assert(native(query(60)) == 40 && native(query(94)) == 40)
      // These are 99 fields, which leaves no room for a result of two.
      assert(
        native(divided(94).withColumn("features", nearest_centers(model, col("features")))) == 0
      )
      // Here the operator has room, but the projection that unpacks its columns would have none.
      def withVector(columns: Int) =
        divided(columns, functions.udf(Vectors.dense(_: Double)).apply(col("id")))
      def ranked(columns: Int) =
        withVector(columns).withColumn("features", nearest_centers(model, col("features")))
      assert(native(ranked(89)) == 40 && native(ranked(90)) == 0)
      val failure = outcome(query(60).coalesce(1))
      assert(!failure.isInstanceOf[Seq[_]] && fast(outcome(query(60).coalesce(1))) == failure)
    }
  }

  test("a guard against nulls protects the prediction, though it is written after it") {
    val good = points(40, 4)
    val scaler = new StandardScaler().setInputCol("raw").setOutputCol("features")
    val scaling = scaler.fit(vectors(good).toDF("raw"))
    def holed = numbered(good)
      .select(col("id"), when(col("id") % 5 > 0, col("features")).as("raw"))
      .withColumn("serial", monotonically_increasing_id())
    def query =
      model.transform(scaling.transform(holed)).where("prediction > 1 and raw is not null")
    assert(nativeRows(likeStock(query.select("id", "serial"))) == 32)
  }

  test("a test for null that can fail comes after the prediction's, as it does for stock") {
    val plain = numbered(points(60, 4))
    val labelled = model.transform(plain).collect()
    val label = labelled.head.getInt(2)
    val wanted = labelled.filter(_.getInt(2) == label).map(_.getInt(0)).mkString(",")
    def rows = plain.selectExpr(
      "*",
      s"if(id in ($wanted), '1', 'x') text",
      "monotonically_increasing_id() serial"
    )
    withConf("spark.sql.ansi.enabled", true) {
      // Spark 4.3 would test the cast before it computes a column of predictions.
      val isWanted = nearest_centers(model, col("features"))(0)("cluster") === label
      def query = rows.where(expr("cast(text as int) is not null") && isWanted)
      assert(query.collect().nonEmpty && nativeRows(likeStock(query)) == 60)
    }
  }

  test("a limit stops the reading where it does for stock") {
    val read = spark.sparkContext.longAccumulator
    val isWanted = functions.udf { (id: Long) => read.add(1); id % 100 == 7 }
    val rows = spark.range(0, 10000, 1, 1).where(isWanted(col("id")))
    val input = rows.withColumn(
      "features",
      functions.udf((id: Long) => Vectors.dense(id.toDouble, 1, 2, 3)).apply(col("id"))
    )
    def query = model.transform(input).limit(3)
    assert(nativeRows(likeStock(query)) == 3)
    def rowsRead(collect: => Any) = { read.reset(); collect; read.sum }
    assert(rowsRead(fast(query.collect())) == 208 && rowsRead(query.collect()) == 208)
  }

  test("a repartition keeps each key in one partition, though a join turns into a broadcast") {
    val rows = numbered(points(60, 4)).repartition(3).withColumn("key", col("id") % 4L)
    def joined = rows.join(spark.range(4).toDF("key"), "key").repartition(col("key"))
    val settings = Map[String, Any](
      "adaptive.enabled" -> true,
      "autoBroadcastJoinThreshold" -> -1,
      "adaptive.autoBroadcastJoinThreshold" -> "10m",
      "adaptive.coalescePartitions.enabled" -> false,
      "shuffle.partitions" -> 6
    )
    def keys() = fast {
      val partitions = model.transform(joined).select("key", "prediction").rdd.glom().collect()
      partitions.toList.flatMap(_.map(_.getLong(0)).distinct).sorted
    }
    val withSettings = settings.foldLeft(() => keys()) { case (body, (key, value)) =>
      () => withConf(s"spark.sql.$key", value)(body())
    }
    assert(withSettings() == List(0L, 1L, 2L, 3L))
  }

  test("a value that the planner moves into a branch above a scan is not computed outside it") {
    withDirectory { directory =>
      val path = directory.resolve("rows").toString
      numbered(Vectors.dense(1) +: points(20, 4)).write.parquet(path)
      val nearest = nearest_centers(model, col("features"))(0)
      spark.read
        .parquet(path)
        .withColumns(Map("p" -> nearest("cluster"), "d" -> nearest("distance")))
        .selectExpr("id", "if(id > 0, p, 0) p", "if(id > 0, d, 0) d")
        .createOrReplaceTempView("guarded")
      val text =
        "select id from guarded a where exists (select 1 from guarded where p = a.id and d < 2)"
      assert(nativeRows(likeStock(spark.sql(text))) == 20)
    }
  }

  test("a cancelled task reads no further") {
    val rows = spark.range(0, 1000000, 1, 1).withColumn("key", col("id") % 4)
    val joined = rows.join(broadcast(spark.range(4).toDF("key")), "key")
    val input = joined.withColumn("features", functions.udf(featuresAtGate _).apply(col("id")))
    val query = fast {
      val counts = model.transform(input).groupBy("prediction").count()
      assert(planOf(counts).toString.contains("FiresteelPredict"))
      counts
    }
    Future {
      spark.sparkContext.setJobGroup("gated", "waits at a gate")
      try query.collect()
      finally spark.sparkContext.clearJobGroup()
    }
    assert(atGate.await(2, TimeUnit.MINUTES))
    spark.sparkContext.cancelJobGroup("gated")
    assert(taskEnded.await(2, TimeUnit.MINUTES))
    assert(lastRow.get == Gate)
  }

  test("an executor holds the centres once, for all its tasks, partitions and queries") {
    val (k, columns) = (1000, 200)
    val large = modelOf(points(k, columns))
    val rows = vectors(points(20, columns).map(Seq(_)): _*)
    val used = functions.udf((_: Int) => Library.get.memoryUse().used).asNondeterministic()
    def query = rows.select(used(size(nearest_centers(large, col("features"))))).coalesce(1)
    val before = Library.get.memoryUse().used
    val measured = fast(query)
    val most = fast(measured.collect()).map(_.getLong(0)).max
    // One copy with its layouts takes 3.5 times the size of the centres.
    assert(nativeRows(measured) == 20 && most >= 8L * k * columns)
    assert(most - before < 5 * 8L * k * columns)

    def broadcasts(rows: DataFrame) = fast {
      val first = spark.sparkContext.broadcast(0).id
      rows.collect()
      spark.sparkContext.broadcast(0).id - first - 1
    }
    // The only broadcast of such a query is that of its tasks' code.
    assert(broadcasts(query) == 1 && broadcasts(large.transform(rows)) == 1)
    assert(isOurs(measured))
  }

  test("no task carries a tree, a mixture or principal components, and all tasks share one copy") {
    val serializer = SparkEnv.get.closureSerializer.newInstance()
    def sizeOf(value: AnyRef) = serializer.serialize(value).remaining
    val (wide, narrow) = (numbered(points(8, 4000)), numbered(points(20, 100)))
    val pca = new PCA().setK(100).setInputCol("features").setOutputCol("out")
    val models = Seq[(Transformer, DataFrame)](
      new BisectingKMeans().setMaxIter(1).fit(wide) -> wide,
      new GaussianMixture().setMaxIter(0).fit(narrow) -> narrow,
      pca.fit(narrow) -> narrow
    )
    for ((model, rows) <- models) {
      val plan = likeStock(model.transform(rows)).queryExecution.optimizedPlan
      val calls = plan.flatMap(_.expressions).flatMap(_.collect { case it: FastUdf => it })
      assert(calls.nonEmpty && calls.forall(sizeOf(_) < sizeOf(model) / 3), model)
    }
    // A mixture's label and its probabilities are two calls, with one model between them.
    val mixture = models(1)._1
    val copies = Seq("label", "probability").map { name =>
      val sent = serializer.serialize(Shared(name -> mixture, spark.sparkContext, Some(mixture)))
      serializer.deserialize[Shared[(String, Transformer)]](sent).value._2
    }
    assert((copies(0) eq copies(1)) && copies(0).uid == mixture.uid)
    val sent = serializer.serialize(Shared(Centers.of(model), spark.sparkContext))
    def inTask = serializer.deserialize[Shared[Centers]](sent.duplicate()).value
    assert(
      (inTask eq inTask) && inTask.values.last.toSeq == model.clusterCenters.last.toArray.toSeq
    )
  }

  test("a mixture gives stock's label to rows that two components tie for") {
    val covariance = Matrices.dense(2, 2, Array(2, 0.7, 0.7, 1))
    val means = Seq(Vectors.dense(0.1, 0.3), Vectors.dense(-0.3, 0.1))
    val gaussians = means.map(new MultivariateGaussian(_, covariance)).toArray
    val make = classOf[GaussianMixtureModel].getConstructors.maxBy(_.getParameterCount)
    val mixture = make
      .newInstance(new GaussianMixture().uid, Array(0.5, 0.5), gaussians)
      .asInstanceOf[GaussianMixtureModel]
    // These lie on the line through the means' midpoint on which both densities are equal.
    val rows =
      numbered(Seq.tabulate(200)(at => Vectors.dense(-0.1 + 0.0012 * at, 0.2 - 0.0026 * at)))
    val query = likeStock(mixture.transform(rows).select("prediction"))
    assert(isOurs(query) && query.distinct().count() == 2)
  }
}

private object OperatorSuite {
  private val Gate = 100L
  private val (atGate, taskEnded) = (new CountDownLatch(1), new CountDownLatch(1))
  private val lastRow = new AtomicLong

  /** Holds the row `Gate` until its task is cancelled. */
  def featuresAtGate(id: Long): Vector = {
    lastRow.set(id)
    if (id == Gate) {
      TaskContext.get().addTaskCompletionListener[Unit](_ => taskEnded.countDown())
      atGate.countDown()
      while (!TaskContext.get().isInterrupted()) Thread.sleep(1)
    }
    Vectors.dense(id % 7, 1, 2, 3)
  }
}
