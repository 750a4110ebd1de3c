package firesteel.ml.clustering

import java.util.Random

import org.apache.spark.ml.clustering.{
  BisectingKMeansModel,
  FiresteelArrayModels,
  BisectingKMeans => StockBisecting
}
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.mllib.clustering.TreeNumbers
import org.apache.spark.sql.DataFrame

class BisectingSuite extends DropInSuite[BisectingKMeansModel]("bisecting") {
  override protected def newOurs() = new BisectingKMeans
  override protected def newStock() = new StockBisecting
  override protected def reportOf(model: BisectingKMeansModel) = FitReport.of(model)

  override protected def numbers(model: BisectingKMeansModel): Seq[Double] = {
    val summary = model.summary
    TreeNumbers.of(FiresteelArrayModels.rddModel(model)) ++ summary.clusterSizes.map(_.toDouble) ++
      Seq(summary.trainingCost, summary.numIter.toDouble, summary.k.toDouble)
  }

  for (number <- cases) test(s"random case $number has stock's tree") {
    val random = new Random(1000003L * number)
    val (isCosine, isWeighted) = (random.nextInt(3) == 0, random.nextBoolean())
    // With weights or the cosine, rounding would decide whether a cluster of one row is divided.
    val smallest = if (isCosine || isWeighted) 2.0 else 1.0
    val estimator = ours(
      "k" -> (2 + random.nextInt(24)),
      "maxIter" -> (1 + random.nextInt(5)),
      "seed" -> random.nextLong(),
      "minDivisibleClusterSize" -> Seq(smallest, 7.5, 0.1)(random.nextInt(3)),
      "distanceMeasure" -> (if (isCosine) "cosine" else "euclidean"),
      "weightCol" -> (if (isWeighted) "weight" else "")
    )
    likeStock(estimator, randomRows(random, 30 + random.nextInt(600), 2 + random.nextInt(50)))
  }

  test("a lone outlier is not divided, and uses up no split") {
    val rows = Vectors.dense(1, 5) +: Seq(100.0, 101, 110, 111).map(x => Vectors.dense(x, x))
    assert(likeStock(ours("k" -> 4), vectors(rows)).clusterCenters.length == 4)
  }

  test("very sparse rows, whose sums travel as lists") {
    val random = new Random(1)
    val rows = Seq.fill(300) {
      val columns = Seq.fill(6)((math.pow(random.nextDouble(), 4) * 3000).toInt).distinct
      Vectors.sparse(3000, columns.map(_ -> (1 + random.nextDouble())))
    }
    for (distance <- Seq("euclidean", "cosine")) {
      val params = Seq("k" -> 6, "maxIter" -> 4, "minDivisibleClusterSize" -> 2.0)
      likeStock(ours(params :+ ("distanceMeasure" -> distance): _*), vectors(rows))
    }
  }

  test("k = 100 on 6 distinct values gives 6 centres") {
    val rows = vectors(onALine(Seq.tabulate(60)(at => (1 << at % 6).toDouble): _*))
    val model = likeStock(ours("k" -> 100, "maxIter" -> 3), rows)
    assert(model.clusterCenters.map(_(0)).toSeq == Seq(1.0, 2, 4, 8, 16, 32))
    assert(model.summary.clusterSizes.toSeq == Seq.fill(6)(10L).padTo(100, 0L))
  }

  test("centred data stay in one cluster, as in stock, since both children start at zero") {
    val model = likeStock(ours("maxIter" -> 2), vectors(onALine(-9, -8, 8, 9)))
    assert(model.clusterCenters.length == 1)
  }

  test("where rounding decides, stock's own tree depends on the partitions, and ours does not") {
    val rows = onALine(Seq.fill(7)(0.1 * 37) ++ Seq.fill(9)(1000.1): _*)
    val estimator = ours("k" -> 6, "maxIter" -> 2)
    def trees(fit: DataFrame => BisectingKMeansModel) =
      Seq(16, 3, 5).map(size => numbers(fit(vectors(rows.grouped(size).toSeq: _*))))
    assert(trees(estimator.fit).distinct.size == 1)
    assert(trees(stockTwin(estimator).fit).distinct.size > 1)
  }

  test("a model past the limit is refused at the first row, and too large a k before it") {
    val rows = vectors(Seq(Vectors.sparse(1 << 22, Seq(0 -> 1.0)), null))
    def refusal(k: Int) = intercept[IllegalArgumentException](ours("k" -> k).fit(rows)).getMessage
    assert(refusal(33).contains("cannot handle more than 4067203 features, but got 4194304"))
    assert(refusal(1 << 21).contains("k must be at most 1048576"))
  }
}
