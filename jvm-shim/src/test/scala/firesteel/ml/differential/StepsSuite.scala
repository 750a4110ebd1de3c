package firesteel.ml.differential

import scala.collection.mutable
import scala.util.{Properties, Try}

import org.apache.spark.ml.{feature => stock}
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.evaluation.{ClusteringEvaluator => StockEvaluator}
import org.apache.spark.ml.linalg.{Matrix, SparseVector, Vector}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.stat.{Correlation => StockCorrelation}
import org.apache.spark.sql.DataFrame
import org.scalatest.DoNotDiscover

import firesteel.ml.evaluation.ClusteringEvaluator
import firesteel.ml.feature.{PCA, StandardScaler}
import firesteel.ml.stat.Correlation
import firesteel.sql.QuerySuite

/**
 * Runs the steps around a fit on the random cases, with Firesteel and with stock MLlib. They may
 * differ only by what rounding can explain. `STEP_CASES=0-499` in the environment chooses the cases.
 */
@DoNotDiscover
class StepsSuite extends QuerySuite {
  import StepsSuite._

  private val numbers = Case.numbersIn(sys.env.getOrElse("STEP_CASES", "0-9,43,417,424"))
  private val tally = mutable.Map.empty[String, Int].withDefaultValue(0)

  for (number <- numbers) test(s"the steps give stock's results in case $number") {
    val input = new Case(number)
    val (rows, points) = (input.frame, input.partitions.flatten.toVector)
    withClue(input) {
      // With the cosine, a centre can come out as the zero vector.
      for (model <- Try(input.estimator.fit(rows))) {
        checkSilhouette(model, rows, points, checkPredictions(model, rows, points))
      }
      if (rows.schema.head.dataType == VectorType) checkFeatureStages(rows, points.map(_.features))
    }
  }

  test("each step was compared, and most results need no excuse") {
    info(tally.toList.sorted.mkString(", "))
    for (step <- Seq("transform", "silhouette", "scaler", "correlation", "PCA")) {
      assert(tally(step) > numbers.size / 5, step)
    }
    assert(tally("tied") + tally("stock lost digits") <= 2 + numbers.size / 2)
  }

  /** Returns stock's labels. */
  private def checkPredictions(model: KMeansModel, rows: DataFrame, points: Seq[Point]) = {
    def query = model.transform(rows).select("prediction")
    val theirs = query.collect().map(_.getInt(0))
    val ours = fast {
      assert(isOurs(query))
      query.collect().map(_.getInt(0))
    }
    val isCosine = model.getDistanceMeasure == "cosine"
    for (((point, a), b) <- points.zip(ours).zip(theirs) if a != b) {
      val row = point.features.toArray
      val apart = Seq(a, b).map(at => distance(row, model.clusterCenters(at).toArray, isCosine))
      // Stock measures sparse rows by their norms, and keeps only six digits of that.
      val isSparse = point.features.isInstanceOf[SparseVector]
      // Its shortcut takes the root of 2 minus the distance of two centres, which loses half the digits.
      val areOpposite = isCosine &&
        distance(model.clusterCenters(a).toArray, model.clusterCenters(b).toArray, true) > 2 - 1e-12
      val slack =
        if (areOpposite && apart.head < apart.last) 1e-7
        else if (isCosine) 1e-14
        else apart.max * (if (isSparse) 1e-6 else 1e-14) + 1e-14 * math.sqrt(apart.max) * norm(row)
      assert((apart.head - apart.last).abs <= slack, s"$a or $b for $point")
    }
    tally("transform") += 1
    if (!ours.sameElements(theirs)) tally("tied") += 1
    theirs.toVector
  }

  private def checkSilhouette(
      model: KMeansModel,
      rows: DataFrame,
      points: IndexedSeq[Point],
      labels: IndexedSeq[Int]
  ): Unit = {
    val isCosine = model.getDistanceMeasure == "cosine"
    val weights = points.zip(labels).groupBy(_._2).values.map(_.map(_._1.weight).sum)
    val isDefined = weights.count(_ > 0) > 1 &&
      (weights.forall(_ > 0) || !Properties.versionNumberString.startsWith("2.12"))
    if (isDefined) {
      def by(evaluator: StockEvaluator) = evaluator
        .setWeightCol("weight")
        .setDistanceMeasure(if (isCosine) "cosine" else "squaredEuclidean")
        .evaluate(model.transform(rows))
      val (ours, theirs) = (by(new ClusteringEvaluator), by(new StockEvaluator))
      tally("silhouette") += 1
      if (!((ours - theirs).abs <= 1e-9)) {
        val exact = silhouetteByPairs(points, labels, isCosine)
        assert(!ours.isNaN && !((ours - exact).abs > (theirs - exact).abs), (ours, theirs, exact))
        tally("stock lost digits") += 1
      }
    }
  }

  private def checkFeatureStages(rows: DataFrame, points: Seq[Vector]): Unit = {
    def scaler(it: stock.StandardScaler) =
      it.setInputCol("features").setOutputCol("out").setWithMean(points.size % 2 == 0).fit(rows)
    val (ours, theirs) = (scaler(new StandardScaler), scaler(new stock.StandardScaler))
    val largest = points.map(_.toArray.map(_.abs)).reduce(_.zip(_).map(it => it._1 max it._2))
    for (column <- largest.indices) {
      val slack = 1e-12 * largest(column)
      assert((ours.mean(column) - theirs.mean(column)).abs <= slack, s"mean $column")
      assert((ours.std(column) - theirs.std(column)).abs <= slack, s"std $column")
    }
    tally("scaler") += 1
    val normalizer = new stock.Normalizer().setInputCol("features").setOutputCol("out")
    for (stage <- Seq(ours, normalizer)) assert(isOurs(likeStock(stage.transform(rows))))
    if (points.size > 1 && largest.length <= 100) {
      checkCorrelations(rows, points, largest, ours.std)
      checkComponents(rows, largest, ours.std)
    }
  }

  /** Stock may subtract the means' product, which loses digits where they exceed the spread. */
  private def checkCorrelations(
      rows: DataFrame,
      points: Seq[Vector],
      largest: Array[Double],
      std: Vector
  ): Unit = {
    val results = Seq(Correlation.corr(rows, "features"), StockCorrelation.corr(rows, "features"))
    val (ours, theirs) =
      (results.head.head().getAs[Matrix](0), results.last.head().getAs[Matrix](0))
    for (i <- largest.indices; j <- 0 until i if !(ours(i, j).isNaN && theirs(i, j).isNaN)) {
      val slack = 1e-12 + 1e-14 * (largest(i) / std(i)) * (largest(j) / std(j))
      def isNear(expected: Double) = (ours(i, j) - expected).abs <= slack
      def exact = correlationAboutMeans(points.map(_(i)).toArray, points.map(_(j)).toArray)
      assert(slack > 1 || isNear(theirs(i, j)) || isNear(exact), s"correlation $i, $j")
    }
    tally("correlation") += 1
  }

  private def checkComponents(rows: DataFrame, largest: Array[Double], std: Vector): Unit = {
    def pca(it: stock.PCA) =
      it.setK(largest.length).setInputCol("features").setOutputCol("out").fit(rows)
    val (ours, theirs) = (pca(new PCA), pca(new stock.PCA))
    val slack = 1e-12 + 1e-14 * math.pow(norm(largest) / norm(std.toArray), 2)
    val shares = theirs.explainedVariance.values
    if (slack < 1e-6) {
      for ((a, b) <- ours.explainedVariance.values.zip(shares)) assert((a - b).abs <= slack)
      // Only distinct eigenvalues above zero decide the components and their signs.
      val gap = (shares :+ 0.0).sliding(2).map(pair => pair.head - pair.last).min
      if (gap > 1e4 * slack) {
        for ((a, b) <- ours.pc.values.zip(theirs.pc.values)) assert((a - b).abs <= 10 * slack / gap)
        tally("components") += 1
      }
      assert(isOurs(likeStock(ours.transform(rows))))
      tally("PCA") += 1
    }
  }
}

private object StepsSuite {
  private def norm(values: Array[Double]) = math.sqrt(values.map(x => x * x).sum)

  private def unit(values: Array[Double]) = {
    val length = norm(values)
    values.map(_ / length)
  }

  private def squaredDistance(a: Array[Double], b: Array[Double]) = {
    var sum = 0.0
    var at = 0
    while (at < a.length) {
      sum += (a(at) - b(at)) * (a(at) - b(at))
      at += 1
    }
    sum
  }

  private def distance(a: Array[Double], b: Array[Double], isCosine: Boolean) =
    if (isCosine) squaredDistance(unit(a), unit(b)) / 2 else squaredDistance(a, b)

  private def correlationAboutMeans(a: Array[Double], b: Array[Double]) = {
    def centered(values: Array[Double]) = {
      val mean = values.sum / values.length
      unit(values.map(_ - mean))
    }
    centered(a).zip(centered(b)).map(it => it._1 * it._2).sum
  }

  /** Computes the silhouette by its definition, in which no digits cancel. */
  private def silhouetteByPairs(
      points: IndexedSeq[Point],
      labels: IndexedSeq[Int],
      isCosine: Boolean
  ) = {
    val rows = points.map(_.features.toArray).map(row => if (isCosine) unit(row) else row)
    val scores = for (i <- points.indices) yield {
      val (sums, weights) = (new Array[Double](labels.max + 1), new Array[Double](labels.max + 1))
      for (j <- points.indices if j != i) {
        sums(labels(j)) += points(j).weight * squaredDistance(rows(i), rows(j))
        weights(labels(j)) += points(j).weight
      }
      val own = sums(labels(i)) / weights(labels(i))
      val other = sums.indices
        .filter(at => at != labels(i) && weights(at) > 0)
        .map(at => sums(at) / weights(at))
        .min
      if (own.isNaN || own == other) 0 else points(i).weight * (other - own) / own.max(other)
    }
    scores.sum / points.map(_.weight).sum
  }
}
