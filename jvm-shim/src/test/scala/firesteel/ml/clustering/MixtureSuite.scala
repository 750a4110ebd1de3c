package firesteel.ml.clustering

import java.util.Random

import org.apache.spark.ml.clustering.{GaussianMixtureModel, GaussianMixture => StockMixture}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.param.ParamPair
import org.apache.spark.sql.Row

class MixtureSuite extends DropInSuite[GaussianMixtureModel]("mixture") {
  override protected def newOurs() = new GaussianMixture
  override protected def newStock() = new StockMixture
  override protected def reportOf(model: GaussianMixtureModel) = FitReport.of(model)

  override protected def numbers(model: GaussianMixtureModel): Seq[Double] = {
    val summary = model.summary
    parameters(model) ++
      summary.clusterSizes.map(_.toDouble) ++ Seq(summary.logLikelihood, summary.numIter.toDouble)
  }

  private def parameters(model: GaussianMixtureModel): Seq[Double] =
    (model.weights ++ model.gaussians.flatMap(it => it.mean.toArray ++ it.cov.toArray)).toSeq

  private def noise(count: Int, columns: Int): Seq[Array[Double]] = {
    val random = new Random(count.toLong)
    Seq.tabulate(count)(row => Array.fill(columns)(3 * (row % 2) + random.nextGaussian()))
  }

  private def dense(rows: Seq[Array[Double]]) = vectors(rows.map(Vectors.dense(_)))

  for (number <- cases) test(s"random case $number has stock's mixture, unless rounding decides") {
    val random = new Random(1000003L * number)
    val estimator = ours(
      "k" -> (2 + random.nextInt(10)),
      "maxIter" -> random.nextInt(9),
      "tol" -> Seq(0, 0.01, 30)(random.nextInt(3)),
      "seed" -> random.nextLong(),
      "weightCol" -> (if (random.nextBoolean()) "weight" else "")
    )
    val rows = randomRows(random, 600 + random.nextInt(900), 1 + random.nextInt(14))
    val (model, stock) = (estimator.fit(rows), stockTwin(estimator).fit(rows))
    assertFastTransform(model, rows)
    assert(!numbers(model).exists(_.isNaN) && !numbers(stock).exists(_.isNaN))
    if (gap(numbers(model), numbers(stock)) > 1e-7) {
      // Once a component has all but lost a dimension, rounding decides its density. Up to that
      // iteration the fits must agree, and after it they must still describe the same rows.
      val earlier = (0 to stock.summary.numIter).iterator.map { count =>
        stockTwin(estimator).asInstanceOf[StockMixture].setMaxIter(count).fit(rows)
      }
      val last = earlier.find(_.gaussians.exists(it => isNearlySingular(it.cov.toArray))).get
      val ourLast = estimator.fit(rows, ParamPair(estimator.getParam("maxIter"), last.getMaxIter))
      assert(gap(parameters(ourLast), parameters(last)) <= 1e-7)
      assert(gap(overallMoments(model), overallMoments(stock)) <= 1e-7)
      info("Rounding")
    }
  }

  /** Every iteration gives a mixture the rows' own mean and mean squares, whoever gets which row. */
  private def overallMoments(model: GaussianMixtureModel): Seq[Double] = {
    val shares = model.weights.zip(model.gaussians).map { case (weight, it) =>
      val squares = Array.tabulate(it.mean.size)(at => it.cov(at, at) + it.mean(at) * it.mean(at))
      (it.mean.toArray ++ squares).map(_ * weight)
    }
    shares.transpose.map(_.sum).toSeq
  }

  private def isNearlySingular(cells: Array[Double]): Boolean = {
    val size = math.sqrt(cells.length.toDouble).toInt
    val values =
      breeze.linalg.eigSym.justEigenvalues(new breeze.linalg.DenseMatrix(size, size, cells))
    values(0) < 1e-9 * values(size - 1).max(1)
  }

  test("centred data, and no iterations") {
    val rows = dense(noise(300, 3).map(_.map(_ - 1.5)))
    likeStock(ours("maxIter" -> 6), rows)
    assert(likeStock(ours("maxIter" -> 0), rows).summary.logLikelihood == Double.MinValue)
  }

  test("a column of zeros is left out of the densities, as in stock") {
    val rows = dense(noise(300, 8).map(_.updated(2, 0.0)))
    assertFastTransform(likeStock(ours("maxIter" -> 5), rows), rows)
  }

  test("rows whose densities all fall below epsilon are shared evenly, as in stock") {
    val model = likeStock(ours("k" -> 3), dense(noise(200, 30).map(_.map(_ * 100))))
    assert(gap(model.weights.toSeq, Seq.fill(3)(1.0 / 3)) < 1e-12)
  }

  test("where components all but coincide, a label is still stock's") {
    val rows = dense(noise(3000, 20).map(_.map(_ * 2.5)))
    val model = ours("k" -> 8, "maxIter" -> 3).fit(rows)
    assert(gap(model.weights.toSeq, Seq.fill(8)(0.125)) < 1e-6)
    withSetting("predict.enabled", "true") {
      val scored = model.transform(rows)
      for (Row(features: Vector, label: Int) <- scored.select("features", "prediction").collect()) {
        assert(label == model.predict(features))
      }
      // Spark pushes the filter below the probabilities, where it computes the label anew.
      val first = scored.where("prediction = 0").select("probability")
      val expected = rows.collect().count(row => model.predict(row.getAs[Vector]("features")) == 0)
      assert(first.collect().map(_.getAs[Vector](0).argmax).toSeq == Seq.fill(expected)(0))
    }
  }

  test("wide rows in groups, most of whose responsibilities are left out, give stock's mixture") {
    val random = new Random(5)
    val means = Seq.fill(6)(Array.fill(17)(random.nextGaussian()))
    val rows = Seq.tabulate(1500)(row => means(row % 6).map(_ + 0.2 * random.nextGaussian()))
    // In the second, densities are so small that epsilon has a share of every row.
    for (scale <- Seq(1, 3))
      likeStock(ours("k" -> 6, "maxIter" -> 8, "seed" -> 1L), dense(rows.map(_.map(_ * scale))))
  }

  test("a component that collapses onto one repeated row keeps it, as in stock") {
    // At the origin no digits cancel, so rounding does not decide the tiny covariance.
    val rows = dense(noise(200, 2).map(_.map(_ + 9)) ++ Seq.fill(200)(Array(0.0, 0.0)))
    val model = likeStock(ours("maxIter" -> 30), rows, within = 1e-6)
    val own = model.gaussians(model.predict(Vectors.zeros(2)))
    assert((own.mean.toArray ++ own.cov.toArray).forall(_.abs < 1e-9))
    assert(model.summary.clusterSizes.toSeq == Seq(200L, 200L))
  }

  test("a component that starves keeps its digits") {
    // A component that starts from five equal rows has a constant density, far below the others'.
    val unit = math.pow(2, -100)
    val values = noise(20, 1).map(_.map(x => unit * (8 + x))) ++ Seq.fill(80)(Array(8 * unit))
    val model = likeStock(ours("k" -> 12, "maxIter" -> 1), dense(values))
    assert(model.weights.exists(_ < 1e-20))
    assert(model.gaussians.forall(it => it.mean(0) > 4 * unit && it.mean(0) < 16 * unit))
  }

  test("46,341 columns are refused at the first row, as in stock") {
    val rows = vectors(Seq(Vectors.sparse(46341, Seq(0 -> 1.0)), null))
    for (estimator <- Seq(newOurs(), newStock())) {
      val error = intercept[IllegalArgumentException](estimator.fit(rows))
      assert(error.getMessage.contains("GaussianMixture cannot handle more than"))
    }
  }

  test("without the probabilities, transform is fast too") {
    val rows = dense(noise(100, 3))
    assertFastTransform(ours("maxIter" -> 3, "probabilityCol" -> "").fit(rows), rows)
  }
}
