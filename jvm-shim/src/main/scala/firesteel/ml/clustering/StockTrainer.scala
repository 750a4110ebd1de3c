package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{FiresteelBridge, KMeansModel, KMeans => StockKMeans}
import org.apache.spark.ml.param.FiresteelParams.copyParams
import org.apache.spark.sql.Dataset

import firesteel.ml.clustering.kmeans.KMeansSpec

/** Honours Firesteel's own params with MLlib's code, where the native library does not run. */
private[clustering] object StockTrainer {

  def fit(estimator: StockKMeans, dataset: Dataset[_]): KMeansModel = {
    val spec = KMeansSpec.of(estimator)
    estimator.transformSchema(dataset.schema)
    spec.initialCenters match {
      case Some(centers) =>
        val model = FiresteelBridge.trainFrom(centers, estimator, dataset)
        FiresteelBridge.summarize(copyParams(estimator, model), dataset)
      case None =>
        val runs = spec.seeds.map(copyParams(estimator, new StockKMeans(estimator.uid)).setSeed(_))
        val best = runs.map(_.fit(dataset)).minBy(_.summary.trainingCost)
        copyParams(estimator, best.clear(best.seed)).setParent(estimator)
    }
  }
}
