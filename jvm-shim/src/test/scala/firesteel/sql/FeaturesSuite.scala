package firesteel.sql

import org.apache.spark.ml.{Pipeline, Transformer}
import org.apache.spark.ml.clustering.{KMeans => StockKMeans}
import org.apache.spark.ml.feature.{Normalizer, PCA, StandardScaler, VectorAssembler}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, collect_list}

import firesteel.ml.clustering.KMeans

/** Feature stages must give stock's very bits, or a fit that they feed could end elsewhere. */
class FeaturesSuite extends QuerySuite {
  private def mixed(count: Int, columns: Int): Seq[Vector] =
    (points(count, columns) ++ points(count, columns, 0.2)).map(_.compressed) ++
      Seq(Vectors.zeros(columns), Vectors.sparse(columns, Nil), points(1, columns).head.toSparse)

  private def stagesFor(rows: DataFrame, components: Int): Seq[Transformer] = {
    val scalers =
      for ((mean, std) <- Seq((true, true), (true, false), (false, true)))
        yield new StandardScaler().setWithMean(mean).setWithStd(std).setInputCol("features")
    val normalizers = Seq(1, 2, 3.5, Double.PositiveInfinity).map(new Normalizer().setP(_))
    // Stock merges partitions as they arrive, and for some last bits its SVD does not converge.
    val inOrder = rows.coalesce(1)
    scalers.map(_.setOutputCol("out").fit(rows)) ++
      normalizers.map(_.setInputCol("features").setOutputCol("out")) :+
      new PCA().setK(components).setInputCol("features").setOutputCol("out").fit(inOrder)
  }

  private def assertSame(query: => DataFrame): Unit = {
    val stock = outcome(query)
    assert(fast(isOurs(query) && outcome(query) == stock), stock)
  }

  test("scalers, normalizers and PCA, on dense and sparse rows of several widths") {
    for (columns <- Seq(1, 70)) {
      val rows = numbered(mixed(20, columns))
      for (stage <- stagesFor(rows, columns.min(5))) assertSame(stage.transform(rows))
    }
  }

  test("bad rows get stock's result or error") {
    val stages = stagesFor(numbered(mixed(5, 3)), 2)
    val odd = Vectors.dense(Double.NaN, Double.NegativeInfinity, -0.0)
    for (rows <- Seq(Seq(odd, Vectors.dense(1, 2, 3)), Seq(null), onALine(1), points(1, 4))) {
      for (stage <- Seq(stages.head, stages(2), stages(4), stages(6), stages.last)) {
        assertSame(stage.transform(numbered(rows)))
      }
    }
  }

  test("the error of a bad row names the stage") {
    val scaler = new StandardScaler().setInputCol("features").fit(numbered(mixed(5, 3)))
    def scaled = scaler.transform(numbered(Seq(null)))
    assert(fast(isOurs(scaled)))
    assert(
      fast(intercept[Exception](scaled.collect())).getMessage.contains("(`StandardScalerModel")
    )
  }

  test("an assembler of numbers, flags and vectors, with each way of treating invalid values") {
    val sized = new org.apache.spark.ml.feature.VectorSizeHint().setInputCol("features").setSize(6)
    val vectors = sized.setHandleInvalid("optimistic").transform(numbered(mixed(15, 6)))
    val clean = vectors.selectExpr("*", "id % 3 = 0 as flag", "-double(id % 2) as x")
    val inputs = clean +: Seq("null", "double('nan')").map { invalid =>
      clean.selectExpr("id", "features", "flag", s"if(id = 7, $invalid, x) as x")
    } :+ clean.union(clean.selectExpr("id", "null", "flag", "x"))
    for (rows <- inputs; invalid <- Seq("error", "keep", "skip")) {
      val assembler = new VectorAssembler().setInputCols(Array("x", "features", "flag", "id"))
      assertSame(assembler.setOutputCol("out").setHandleInvalid(invalid).transform(rows))
    }
  }

  test("values that Spark keeps, groups or computes without generated code stay whole") {
    val rows = numbered(mixed(6, 5) ++ Seq.fill(3)(Vectors.sparse(5, Array(1), Array(2.0))))
    def normalized = new Normalizer().setInputCol("features").setOutputCol("out").transform(rows)
    assertSame(normalized.coalesce(1).agg(collect_list("out")))
    assertSame(normalized.groupBy("out").count().sort(col("out").cast("string")))
    withConf("spark.sql.codegen.wholeStage", false) {
      withConf("spark.sql.codegen.factoryMode", "NO_CODEGEN") {
        assertSame(normalized)
        // Only stock's function scales a row that is too short.
        val scaler = new StandardScaler().setInputCol("features").setOutputCol("out").fit(rows)
        assertSame(scaler.transform(numbered(Seq(Vectors.dense(1, 2)))))
      }
    }
  }

  test("a whole chain leaves none of stock's UDFs, and feeds a fit the same rows") {
    val table = spark.range(0, 300, 1, 2).selectExpr((1 to 6).map(n => s"sin(id * $n) c$n"): _*)
    val stages = Array(
      new VectorAssembler().setInputCols(table.columns).setOutputCol("raw"),
      new StandardScaler().setWithMean(true).setInputCol("raw").setOutputCol("scaled"),
      new Normalizer().setInputCol("scaled").setOutputCol("unit"),
      new PCA().setK(4).setInputCol("unit").setOutputCol("features"),
      new StockKMeans().setK(5).setMaxIter(1)
    )
    val pipeline = new Pipeline().setStages(stages).fit(table)
    val plan = planOf(likeStock(pipeline.transform(table).select("prediction"))).toString
    for (step <- Seq("assemble", "scale", "normalize", "pca", "predict")) {
      assert(plan.contains(s"firesteel_$step("))
    }
    assert(!plan.contains("UDF"))
    def centers =
      new KMeans().setK(9).fit(pipeline.transform(table).drop("prediction")).clusterCenters
    assert(fast(centers).toSeq == centers.toSeq)
  }
}
