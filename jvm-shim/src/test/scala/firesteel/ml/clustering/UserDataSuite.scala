package firesteel.ml.clustering

import org.apache.spark.SparkException
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, struct, udf}
import org.apache.spark.storage.StorageLevel

import firesteel.ml.{Fitted, SparkSuite}

/** Tests what a fit does to the user's data frame, and what it leaves alone. */
class UserDataSuite extends SparkSuite {
  private val points = blobs(50, 3)

  private def persistent = spark.sparkContext.getPersistentRDDs.keySet

  /** Returns rows, and a count of how many have been computed so far. */
  private def counted(values: Seq[Vector]): (DataFrame, () => Long) = {
    val counter = spark.sparkContext.longAccumulator
    val count = udf { (row: Vector) => counter.add(1); row }
    val rows =
      vectors(values.take(20), values.drop(20)).select(count(col("features")).as("features"))
    (rows, () => counter.sum)
  }

  test("an uncached input is computed once, summary included, and nothing stays cached") {
    for (mode <- Seq("k-means||", "random")) {
      val (rows, computed) = counted(points)
      val before = persistent
      val summary = new KMeans().setK(3).setInitMode(mode).fit(rows).summary
      assert(summary.clusterSizes.sum == 50 && summary.trainingCost > 0)
      assert(computed() == 50)
      assert(persistent == before && rows.storageLevel == StorageLevel.NONE)
    }
  }

  test("a cached input is read from its cache and stays there, also when the fit fails") {
    val (rows, computed) = counted(points :+ Vectors.zeros(3))
    rows.persist(StorageLevel.MEMORY_ONLY).count()
    try {
      val before = persistent
      new KMeans().fit(rows)
      assertThrows[SparkException](new KMeans().setDistanceMeasure("cosine").fit(rows))
      assert(rows.storageLevel == StorageLevel.MEMORY_ONLY && persistent == before)
      assert(rows.collect().length == 51 && computed() == 51)
    } finally rows.unpersist()
  }

  test("other columns are not computed") {
    val explode = udf((_: Vector) => sys.error("an unused column was computed"): Int)
    val rows = vectors(points).withColumn("other", explode(col("features")))
    assert(new KMeans().fit(rows).summary.clusterSizes.sum == 50)
  }

  test("any lineage has stock's partitions, and so stock's model") {
    val rows = vectors(points.take(10), points.slice(10, 35), points.drop(35))
    val session = spark
    import session.implicits._
    val lineages = Seq(
      rows.union(rows.sample(0.5, seed = 1)),
      rows.coalesce(2),
      rows.repartition(3),
      points.map(Tuple1(_)).toDF("features")
    )
    for (lineage <- lineages) fitLikeStock(new KMeans().setK(5).setMaxIter(1), lineage)
  }

  test("a join that adaptive execution plans and coalesces gives stock's model") {
    val adaptive = spark.newSession()
    adaptive.conf.set("spark.sql.adaptive.enabled", "true")
    adaptive.conf.set("spark.sql.shuffle.partitions", "4")
    val ids = adaptive.range(0, 400, 1, 2).selectExpr("id % 80 as key", "sin(id) as x")
    val sums = ids.groupBy("key").sum("x").toDF("key", "total")
    val rows = ids.join(sums, "key").selectExpr("array(nvl(x, 0), nvl(total, 0)) as features")
    fitLikeStock(new KMeans().setK(5).setMaxIter(2), rows)
  }

  test("a nested column is legal exactly where stock accepts it") {
    val rows = vectors(points).select(struct(col("features")).as("outer"))
    val estimator = new KMeans().setFeaturesCol("outer.features")
    val results = Seq(estimator, SparkSuite.stockTwin(estimator)).map { estimator =>
      try Some(Fitted(estimator.fit(rows)).sizes)
      catch { case _: IllegalArgumentException => None }
    }
    assert(results.head == results.last)
  }
}
