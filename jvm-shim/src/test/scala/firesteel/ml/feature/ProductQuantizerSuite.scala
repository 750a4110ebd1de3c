package firesteel.ml.feature

import org.apache.commons.lang3.exception.ExceptionUtils
import org.apache.spark.ml.{Pipeline, PipelineModel}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.types.{ArrayType, DoubleType, FloatType, IntegerType}

import firesteel.sql.QuerySuite

class ProductQuantizerSuite extends QuerySuite {
  // These values are floats, so that every type of column holds the same rows.
  private val rows = points(400, 6, density = 0.7).map { row =>
    Vectors.dense(row.toArray.map(_.toFloat.toDouble))
  }
  private val centers = points(20, 6)
  private def quantizer = new ProductQuantizer().setNumSubspaces(3)
  private def residual(distance: String) = {
    val coarse = modelOf(centers, distance)
    quantizer.setCoarseModel(coarse.set(coarse.distanceMeasure, distance)).setCellCol("cell")
  }
  private lazy val model = quantizer.fit(numbered(rows))

  private def codesOf(query: DataFrame): Seq[String] = query.collect().toSeq.map { row =>
    (2 until row.length)
      .map(row.get)
      .map {
        case code: Array[Byte] => code.map(_ & 0xff).mkString(" ")
        case other => String.valueOf(other)
      }
      .mkString(" ")
  }

  /** Applies the definition to the public codebooks. */
  private def codeOf(model: ProductQuantizerModel, row: Array[Double]): String = {
    val slices = row.grouped(2).map(Vectors.dense(_)).toList
    val bytes = model.codebooks.zip(slices).map { case (codebook, slice) =>
      codebook.rowIter.map(Vectors.sqdist(_, slice)).zipWithIndex.minBy(_._1)._2
    }
    bytes.mkString(" ")
  }

  private def onBothRoutes(
      model: ProductQuantizerModel,
      input: DataFrame,
      expected: Seq[String]
  ) = {
    assert(codesOf(model.transform(input)) == expected)
    fast {
      val query = model.transform(input)
      assert(codesOf(query) == expected && query.schema == model.transformSchema(input.schema))
      assert(nativeRows(query) == expected.count(!_.startsWith("null")))
    }
  }

  private def failure(work: => Any): String =
    ExceptionUtils.getThrowables(intercept[Exception](work)).map(_.getMessage).mkString("\n")

  test("every type of column gives the same codebooks, and the nearest centres as codes") {
    val expected = rows.map(row => codeOf(model, row.toArray)) :+ "null"
    val forms: Seq[(Seq[Any] => DataFrame, Seq[Any])] = Seq(
      (numbered(_), rows),
      (numbered(_), rows.map(_.compressed)),
      (numbered(_, ArrayType(DoubleType)), rows.map(_.toArray.toSeq)),
      (numbered(_, ArrayType(FloatType)), rows.map(_.toArray.map(_.toFloat).toSeq))
    )
    for ((frameOf, values) <- forms) {
      assert(quantizer.fit(frameOf(values)).codebooks.toSeq == model.codebooks.toSeq)
      onBothRoutes(model, frameOf(values :+ null), expected)
    }
    assert(quantizer.setSeed(1).fit(numbered(rows)).codebooks.toSeq != model.codebooks.toSeq)
  }

  for (distance <- Seq("euclidean", "cosine"))
    test(s"residuals are taken from the nearest $distance centre, in training and in codes") {
      val fitted = residual(distance).fit(numbered(rows))
      val cells = rows.map(fitted.getCoarseModel.predict)
      val residuals = rows.zip(cells).map { case (row, cell) =>
        Array.tabulate(6)(at => row(at) - centers(cell)(at))
      }
      val direct = quantizer.fit(numbered(residuals.map(Vectors.dense(_))))
      assert(fitted.codebooks.toSeq == direct.codebooks.toSeq)
      val expected = cells.zip(residuals).map(it => s"${it._1} ${codeOf(fitted, it._2)}")
      onBothRoutes(fitted, numbered(rows), expected)
    }

  test("both routes agree on ties, and on rows whose distances overflow") {
    val grid = Seq.tabulate(300)(at => Vectors.dense(at % 4 * 2.0, at / 4 * 2.0))
    val fitted = quantizer.setNumSubspaces(2).fit(numbered(grid))
    val input =
      numbered(Seq(1.0, 3, 5, 1e-200, 1e20, -1e200, 1.7e308).map(x => Vectors.dense(x, x)))
    onBothRoutes(fitted, input, codesOf(fitted.transform(input)))
  }

  test("a bad row is named by fit and by both routes of transform") {
    val bad: Seq[(Seq[Any], String)] = Seq(
      Seq(1.0, 2.0) -> "length",
      Seq(1.0, 2, Double.NaN, 4, 5, 6) -> "NaN at index 2",
      Seq[Any](1.0, null, 3.0, 4.0, 5.0, 6.0) -> "at index 1",
      Seq.fill(6)(0.0) -> "zero-length"
    )
    val cosine = residual("cosine").fit(numbered(rows))
    for ((row, problem) <- bad) {
      val input = numbered(rows.map(_.toArray.toSeq) :+ row, ArrayType(DoubleType))
      assert(failure(residual("cosine").fit(input)).contains(problem))
      assert(failure(cosine.transform(input).collect()).contains(problem))
      assert(failure(fast(cosine.transform(input).collect())).contains(problem))
    }
  }

  test("input that cannot be quantized gets its reason, whoever would train") {
    val (input, few) = (numbered(rows), numbered(rows.take(255) ++ rows.take(255)))
    for (isNative <- Seq("true", "false")) withSetting("quantizer.enabled", isNative) {
      assert(failure(quantizer.setNumSubspaces(4).fit(input)).contains("Choose from 1, 2, 3, 6"))
      assert(failure(quantizer.fit(few)).contains("the input has 255"))
      assert(failure(quantizer.fit(input.limit(0))).contains("no rows"))
      assert(failure(quantizer.fit(numbered(rows :+ null))).contains("MUST NOT be Null"))
      val narrow = quantizer.setCoarseModel(modelOf(points(2, 3)))
      assert(failure(narrow.fit(input)).contains("centers have length 3"))
      val huge: Vector = Vectors.dense(Array.fill(6)(1e39))
      assert(failure(quantizer.fit(numbered(rows :+ huge))).contains("too large"))
      val wide = numbered(Seq(Vectors.sparse(65538, Array(0), Array(1.0))))
      assert(failure(quantizer.fit(wide)).contains("at most 65536 columns"))
    }
    assert(failure(new ProductQuantizer().fit(input)).contains("Set numSubspaces"))
    assert(failure(quantizer.setCellCol("cell").fit(input)).contains("needs a coarseModel"))
    assert(failure(quantizer.setOutputCol("ID").fit(input)).contains("ID already exists"))
    assert(failure(quantizer.setOutputCol("").fit(input)).contains("needs a name"))
    assert(failure(model.transform(numbered(Nil, ArrayType(IntegerType)))).contains("array<int>"))
  }

  test("a model refuses params that its codebooks were not trained with") {
    val fitted = residual("euclidean").setCellCol("").fit(numbered(rows))
    val changed = Seq(
      model.copy(ParamMap(model.numSubspaces -> 2)),
      model.copy(ParamMap(model.coarseModel -> modelOf(centers))),
      fitted.copy(ParamMap(fitted.coarseModel -> modelOf(centers.reverse))),
      fitted.copy(ParamMap.empty).clear(fitted.coarseModel)
    )
    for (other <- changed; use <- Seq(() => other.transform(numbered(rows)), () => other.write)) {
      assert(failure(use()).contains("Fit again"))
    }
    val equal = fitted.copy(ParamMap(fitted.coarseModel -> modelOf(centers)))
    assert(codesOf(equal.transform(numbered(rows))) == codesOf(fitted.transform(numbered(rows))))
  }

  test("MLlib trains when Firesteel is switched off") {
    val input = numbered(rows.map(row => Vectors.dense(row.toArray.take(2))) ++ points(50, 2))
    val Seq(ours, stock) = Seq("true", "false").map { isNative =>
      val fitted =
        withSetting("quantizer.enabled", isNative)(quantizer.setNumSubspaces(1).fit(input))
      val codebook = fitted.codebooks.head.rowIter.toList
      input.collect().map(row => codebook.map(Vectors.sqdist(_, row.getAs[Vector](1))).min).sum
    }: @unchecked
    assert(stock != ours && stock < 2 * ours)
  }

  test("the estimator and the model save and load, alone and in a pipeline") {
    withDirectory { directory =>
      val (input, path) = (numbered(rows), (name: String) => directory.resolve(name).toString)
      new Pipeline().setStages(Array(residual("cosine").setSeed(5))).save(path("pipeline"))
      val fitted = Pipeline.load(path("pipeline")).fit(input)
      fitted.save(path("fitted"))
      val expected = codesOf(residual("cosine").setSeed(5).fit(input).transform(input))
      assert(codesOf(PipelineModel.load(path("fitted")).transform(input)) == expected)

      quantizer.save(path("estimator"))
      val renamed = JavaFeatureCaller.quantizer(path("estimator"), input)
      renamed.write.overwrite().save(path("estimator"))
      val loaded = ProductQuantizerModel.load(path("estimator"))
      assert(loaded.codebooks.toSeq == renamed.codebooks.toSeq && loaded.uid == renamed.uid)
      assert(loaded.getOutputCol == "bytes" && !loaded.isSet(loaded.coarseModel))
      assert(failure(ProductQuantizer.load(path("estimator"))).contains("ProductQuantizerModel"))
    }
  }
}
