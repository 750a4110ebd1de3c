package firesteel.ml.clustering

import scala.collection.mutable

import org.apache.spark.ml.{Pipeline, PipelineModel}
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.functions.vector_to_array
import org.apache.spark.sql.functions.col

import firesteel.ml.SparkSuite

/** Tests the estimator. The quality of its centres is tested in the library. */
class BalancedSuite extends SparkSuite {
  private lazy val rows = vectors(blobs(3000, 9))

  private def bits(model: KMeansModel) = (model.clusterCenters.toSeq, model.summary.trainingCost)

  test("cells are even, and the same from vectors or arrays") {
    val estimator = new BalancedKMeans().setK(300)
    val model = estimator.fit(rows)
    assert(model.getK == 300 && model.parent == estimator && model.uid == estimator.uid)
    val counted = model.transform(rows).groupBy("prediction").count().collect()
    val sizes = counted.sortBy(_.getInt(0)).map(_.getLong(1))
    assert(model.summary.clusterSizes.toSeq == sizes.toSeq)
    val (imbalance, report) = (300 * sizes.map(it => it * it).sum / 9e6, FitReport.of(model))
    assert(imbalance < 1.25 && (report.imbalance - imbalance).abs < 0.05)
    assert(report.clusterSizes.sum == 3000 && report.toString.startsWith("Balanced k-means"))

    val arrays = rows.select(vector_to_array(col("features")).as("features"))
    assert(bits(estimator.fit(arrays)) == bits(model))
    assert(bits(estimator.setSeed(1).fit(rows)) != bits(model))
  }

  test("weights, the cosine and the size of the sample count") {
    val line = weighted(onALine(1, 2, 3, 50, 60).zip(Seq(1.0, 0, 3, 1, 1)))
    val model = new BalancedKMeans().setWeightCol("weight").fit(line)
    assert(model.clusterCenters.map(_(0)).sorted.toSeq == Seq(2.5, 55.0))

    val estimator = new BalancedKMeans().setK(10).setDistanceMeasure("cosine")
    val cosine = estimator.fit(rows)
    assert(cosine.getDistanceMeasure == "cosine")
    assert(cosine.clusterCenters.forall(it => (it.toArray.map(x => x * x).sum - 1).abs < 1e-12))
    assert(bits(estimator.setMaxRowsPerCenter(20).fit(rows)) != bits(cosine))
    assertThrows[IllegalArgumentException](estimator.setMaxRowsPerCenter(0))
  }

  test("a listener hears each iteration, and its exception ends the fit") {
    val heard = mutable.Buffer.empty[FitProgress]
    val estimator = new BalancedKMeans().setK(10).setProgressListener(heard += _)
    val model = estimator.fit(rows)
    assert(heard.map(_.phase).containsSlice(Seq("loading", "seeding", "iterating")))
    assert(heard.map(_.iteration).distinct == (0 to heard.last.maxIter))
    assert((heard.last.phase, heard.last.cost) == (("done", model.summary.trainingCost)))
    estimator.setProgressListener(it => if (it.iteration > 0) throw new ArithmeticException)
    assertThrows[ArithmeticException](estimator.fit(rows))
  }

  test("it saves and loads in a pipeline, and its model is MLlib's") {
    val estimator = new BalancedKMeans().setK(5).setMaxRowsPerCenter(9).setPredictionCol("cell")
    withDirectory { directory =>
      new Pipeline().setStages(Array(estimator)).save(s"$directory/pipeline")
      val pipeline = Pipeline.load(s"$directory/pipeline")
      assert(pipeline.getStages.head.explainParams() == estimator.explainParams())
      pipeline.fit(rows).save(s"$directory/model")
      val model = PipelineModel.load(s"$directory/model").stages.head.asInstanceOf[KMeansModel]
      assert(model.clusterCenters.toSeq == estimator.fit(rows).clusterCenters.toSeq)
      assert(model.getPredictionCol == "cell")
    }
  }

  test("where Firesteel is off, MLlib's k-means trains and the report says so") {
    val estimator = new BalancedKMeans().setK(3)
    val model = withSetting("enabled", "false")(estimator.fit(vectors(blobs(60, 3))))
    assert(FitReport.of(model).exchange == "mllib" && model.parent == estimator)
  }

  test("every report has the imbalance") {
    val line = vectors(onALine(1, 2, 3, 50))
    val reports = Seq(
      FitReport.of(new KMeans().fit(line)),
      FitReport.of(new BisectingKMeans().setK(2).fit(line))
    )
    assert(reports.forall(it => it.imbalance == 1.25 && it.toString.contains("1.2500")))
    assert(FitReport.of(new BalancedKMeans().setK(9).fit(line)).imbalance == 1)
  }
}
