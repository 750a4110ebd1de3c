package firesteel.ml.clustering

import org.apache.spark.ml.{Pipeline, PipelineModel, PipelineStage}
import org.apache.spark.ml.feature.Normalizer

import firesteel.ml.SparkSuite

class PipelineReportSuite extends SparkSuite {
  private lazy val rows = vectors(blobs(30, 3))
  private lazy val model = new KMeans().setK(3).fit(rows)
  private def other = new Normalizer().setInputCol("features").setOutputCol("unit")

  private def pipeline(stages: PipelineStage*): PipelineModel =
    new Pipeline().setStages(stages.toArray).fit(rows)

  test("the one model is found at any depth, from Java too") {
    val nested = pipeline(other, pipeline(model))
    assert(FitReport.of(nested) eq FitReport.of(model))
    assert(JavaPipelineCaller.reportOf(nested) eq FitReport.of(model))
  }

  test("no model, or several, are refused") {
    val second = new KMeans().setPredictionCol("second")
    for ((fitted, count) <- Seq(pipeline(other) -> 0, pipeline(pipeline(model), second) -> 2)) {
      val error = intercept[IllegalArgumentException](FitReport.of(fitted))
      assert(error.getMessage.contains(s"one clustering model, but this one has $count"))
    }
  }
}
