package firesteel.ml.clustering

import java.sql.{Date, Timestamp}

import org.apache.spark.ml.{Pipeline, PipelineModel, Transformer}
import org.apache.spark.ml.clustering.{BisectingKMeans, FiresteelBridge, GaussianMixture}
import org.apache.spark.ml.feature.{SQLTransformer, StandardScaler, VectorAssembler}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.functions._
import org.apache.spark.sql.types.StructType

import firesteel.ml.SparkSuite

class ProfileSuite extends SparkSuite {
  private def modelAt(centers: Seq[Vector]) =
    FiresteelBridge.model(new KMeans(), centers.toArray, 0, 0)

  private def near(ours: Seq[Double], expected: Double*) = ours.size == expected.size &&
    ours.zip(expected).forall { case (a, b) => (a - b).abs <= 1e-9 * b.abs.max(1) }

  // These rows form two clusters, and lie in three partitions of which one is empty.
  private lazy val shops: DataFrame = frame(
    StructType.fromDDL(
      "name string, spend double, `a.b` decimal(5, 1), plan string, open boolean, since date, " +
        "seen timestamp, tags map<string, int>"
    ),
    Seq(
      ("one", 0.0, "1", "Free", true, 1),
      ("two", 10.0, "2", "Free", false, 31),
      ("three", 20.0, null, "<b>\n", true, 16),
      ("four", 30.0, "3", null, true, 16),
      ("five", 5000.0, "2", "Plus", true, 21),
      ("six", 7000.0, null, "Plus", null, 23)
    ).map { case (name, spend, number, plan, open, day) =>
      val decimal = Option(number).map(new java.math.BigDecimal(_)).orNull
      val seen = Timestamp.valueOf(s"2026-03-01 10:${day + 10}:00")
      val since = Date.valueOf(s"${if (spend > 100) 2026 else 2020}-01-$day")
      Row(name, spend, decimal, plan, open, since, seen, Map("a" -> 1))
    }.grouped(3)
      .toList :+ Nil
  )

  private lazy val assembler =
    new VectorAssembler().setInputCols(Array("spend")).setOutputCol("features")
  private lazy val assembled = assembler.transform(shops)
  private lazy val model = modelAt(onALine(14, 6000, -1e6))

  test("strings that each occur once are skipped, however many rows lack one") {
    val rare = assembled.selectExpr("features", "if(spend > 20, name, null) as email")
    assert(ClusterProfile.of(model, rare).skippedColumns.toSeq == Seq("email"))
  }

  test("a table is described in its own columns and units, in one pass") {
    val (counted, reads) = counting(assembled)
    val profile = ClusterProfile.of(model, counted)
    assert(reads.value == 6 && profile.numRows == 6 && profile.sizes.toSeq == Seq(4, 2, 0))
    assert(near(profile.shares.toSeq, 4 / 6.0, 2 / 6.0, 0) && profile.numEmpty == 1)
    assert(near(profile.spreads.toSeq.take(2), math.sqrt(126), 1000) && profile.spreads(2).isNaN)
    assert(profile.skippedColumns.toSeq == Seq("name", "tags"))
    assert(
      profile.columns.zip(profile.categories).map(_.productIterator.mkString(" ")).toSeq ==
        Seq("spend null", "a.b null", "plan Free", "plan Plus", "plan <b>\n", "open true") ++
        Seq("open false", "since null", "seen null")
    )
    assert(near(profile.means(0).toSeq.take(8), 15, 2, 2 / 3.0, 0, 1 / 3.0, 0.75, 0.25, 18277))
    assert(near(profile.overallMeans.toSeq.take(4), 2010, 2, 0.4, 0.4))
    assert(near(profile.stddevs(1).toSeq.take(2), 1000, 0) && profile.means(2).forall(_.isNaN))
    assert(near(Seq(profile.differences(1)(0)), (6000 - 2010) / profile.overallStddevs(0)))
    assert(profile.commonestCategories(0, "plan").toSeq == Seq("Free", "<b>\n"))
    assert(profile.distinctiveColumns(1).toSeq == Seq("since", "spend", "plan"))
    assert(
      profile.descriptions(1) == "since 2026-01-22 (overall 2022-01-17); " +
        "spend 6,000 (overall 2,010); plan = Plus: 100.0% (overall 40.0%)"
    )
    assert(profile.toString.startsWith("2 clusters of 6 rows"))
    assert(profile.toString.contains("2026-03-01 10:32") && !profile.toString.contains("<b>\n"))
    assert(profile.toHtml.contains("&lt;b&gt;") && !profile.toHtml.contains("<b> "))

    val spends = profile.toDF().where("column = 'spend'").select("size", "mean", "distinctive")
    assert(spends.collect().toSeq == Seq(Row(4, 15.0, true), Row(2, 6000.0, true)))
    val typical = profile.typicalRows()
    assert(typical.columns.toSeq == Seq("prediction", "distance") ++ assembled.columns)
    assert(
      typical.collect().toSeq.map(_.toSeq.take(3).mkString(" ")) ==
        Seq("0 4.0 two", "0 6.0 three", "0 14.0 one", "1 1000.0 five", "1 1000.0 six")
    )
  }

  test("a pipeline is run up to its model, and columns may be any that it makes") {
    val scaler = new StandardScaler().setInputCol("features").setOutputCol("scaled")
    val inner = new Pipeline().setStages(Array(scaler, new KMeans().setFeaturesCol("scaled")))
    val after = new SQLTransformer().setStatement("select 1 from __THIS__")
    val fitted = new Pipeline().setStages(Array(assembler, inner, after)).fit(shops)
    val own = ClusterProfile.of(fitted, shops)
    assert(own.means.map(_(0)).sorted.toSeq == Seq(15, 6000) && !own.columns.contains("scaled[0]"))
    val chosen = ClusterProfile.of(fitted, shops, Array("scaled", "A.B"))
    assert(chosen.columns.toSeq == Seq("scaled[0]", "a.b"))
    assert(near(chosen.overallStddevs.toSeq.take(1), math.sqrt(5 / 6.0)))
  }

  test("MLlib's other clustering models, on rows that they have already labelled") {
    val rows = vectors(blobs(60, 2))
    val bisecting = new BisectingKMeans().setK(2).setMaxIter(2).fit(rows)
    for (fitted <- Seq[Transformer](bisecting, new GaussianMixture().setMaxIter(8).fit(rows))) {
      val labelled = fitted.transform(rows)
      val profile = ClusterProfile.of(fitted, labelled)
      val sizes = labelled.select("prediction").collect().map(_.getInt(0))
      assert(profile.sizes.toSeq == Seq(0, 1).map(cluster => sizes.count(_ == cluster).toLong))
      assert(profile.columns.toSeq == Seq("features[0]", "features[1]", "features[2]"))
      assert(profile.spreads.forall(spread => spread > 1 && spread < 2.5))
    }
  }

  test("weights count, sparse vectors have their zeros, and an offset cancels nothing") {
    val offset = 1e12
    val rows = weighted(
      Seq(
        Vectors.sparse(2, Seq(0 -> offset)) -> 3.0,
        Vectors.dense(offset + 4, 8) -> 1.0,
        Vectors.dense(offset, 100) -> 0.0
      )
    )
    val weighing = modelAt(Seq(Vectors.dense(offset, 0)))
    val profile = ClusterProfile.of(weighing.set(weighing.weightCol, "weight"), rows)
    assert(profile.sizes.toSeq == Seq(3) && profile.means(0).toSeq == Seq(offset + 1, 2))
    assert(near(profile.stddevs(0).toSeq, math.sqrt(3), math.sqrt(12)))
    assert(near(profile.spreads.toSeq, math.sqrt(20)))
    assert(ClusterProfile.of(weighing, rows.drop("weight")).means(0)(1) == 36)
    val negative = rows.withColumn("weight", lit(-1))
    assert(
      intercept[Exception](ClusterProfile.of(weighing, negative)).getMessage.contains("got -1")
    )
  }

  test("many clusters are summarised, and columns of too many values are skipped") {
    val rows = spark
      .range(0, 30000, 1, 3)
      .select(
        array(when(col("id") < 24, col("id") + 1).otherwise(0).cast("double")).as("features"),
        (col("id") % 12000).cast("string").as("street"),
        (col("id") % 5000).cast("string").as("town"),
        array_repeat(lit(1), (col("id") % 2).cast("int")).as("ragged"),
        col("id").as("distance")
      )
    val profile =
      ClusterProfile.of(modelAt(onALine((0 to 24).map(_.toDouble): _*)), rows, rows.columns)
    assert((profile.minSize, profile.medianSize, profile.maxSize) == ((1, 1.0, 29976)))
    assert(profile.numSingletons == 24 && (profile.imbalance - 24.96).abs < 1e-3)
    assert(profile.skippedColumns.toSeq == Seq("street", "ragged"))
    assert(profile.commonestCategories(7, "town").toSeq == Seq("6"))
    assert(profile.toString.contains("Singletons  24") && profile.toString.count(_ == '\n') < 25)
    // One row's `distance` is 1.7 deviations from the mean, as any row's might be.
    assert(profile.distinctiveColumns(7).toSeq == Seq("town", "features[0]"))
    assert(profile.toString.contains("<0.1%"))
    assert(profile.typicalRows().columns(1) == "distance_")
  }

  test("what cannot be described is refused by its cause") {
    def refusal(profile: => ClusterProfile) =
      intercept[IllegalArgumentException](profile).getMessage
    def pipeline(stages: Transformer*): PipelineModel =
      new Pipeline().setStages(stages.toArray).fit(shops)
    assert(refusal(ClusterProfile.of(assembler, shops)).contains("but got org.apache.spark"))
    assert(refusal(ClusterProfile.of(pipeline(assembler), shops)).contains("this one has 0"))
    assert(refusal(ClusterProfile.of(model, assembled, Array("x"))).contains("x does not exist"))
    assert(refusal(ClusterProfile.of(model, assembled, Array("tags"))).contains("map<string,int>"))
    assert(refusal(ClusterProfile.of(model, assembled.limit(0))).contains("the dataset has none"))
    assert(refusal(ClusterProfile.of(model, shops)).contains("features"))
    // This source asks the thread for its session, which an earlier suite may have stopped.
    SparkSession.setActiveSession(spark)
    val stream = spark.readStream.format("rate").load()
    assert(refusal(ClusterProfile.of(model, stream)).contains("foreachBatch"))
    val bare = ClusterProfile.of(model, assembled, Array.empty[String])
    assert(bare.toDF().select("size", "column").collect().toSeq == Seq(Row(4, null), Row(2, null)))
  }

  test("Java chooses k, measures distances and describes them") {
    val means = JavaProfileCaller.meanDistances(vectors(onALine(0, 2, 100, 104, 1000, 1006)))
    assert(means.flatten.sorted.toSeq == Seq(1, 2, 3))
  }
}
