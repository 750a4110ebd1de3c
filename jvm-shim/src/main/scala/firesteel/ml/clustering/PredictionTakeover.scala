package firesteel.ml.clustering

import org.apache.spark.mllib.clustering.{KMeansModel => RddKMeansModel}
import org.apache.spark.mllib.linalg.Vector
import org.apache.spark.rdd.RDD

import firesteel.ml.common.Fallback
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.driver.Heartbeats
import firesteel.runtime.failure.{NoFallback, NoGain}
import firesteel.runtime.rpc.OwnJar
import firesteel.sql.batch.RddPrediction
import firesteel.sql.nearest.Centers

/**
 * Under the agent, the RDD API's `KMeansModel` calls these first; see
 * `firesteel.takeover.StockMethod`. Each returns the result, or null to let stock's own code run.
 */
private[firesteel] object PredictionTakeover {

  def predict(model: RddKMeansModel, data: RDD[Vector]): RDD[Int] =
    predicting(model, data)((prediction, _) => prediction.labels(data)).orNull

  def computeCost(model: RddKMeansModel, data: RDD[Vector]): java.lang.Double =
    predicting(model, data) { (prediction, settings) =>
      Heartbeats.during(data.sparkContext, settings.timeout) { _ =>
        Double.box(NoFallback.marking(prediction.costs(data).sum()))
      }
    }.orNull

  /** With few centres, stock predicts for an RDD's vectors sooner than we can copy them into batches. */
  private def paysForRdd(model: RddKMeansModel): Boolean =
    model.k >= 32 && model.k.toLong * model.clusterCenters.head.size >= 2048

  private def predicting[T](model: RddKMeansModel, data: RDD[Vector])(
      use: (RddPrediction, Settings) => T
  ): Option[T] =
    if (model.getClass != classOf[RddKMeansModel]) None
    else
      Fallback
        .inPlaceOfStock(Step.Predict, Settings.confOf(data.sparkContext)) { settings =>
          if (!paysForRdd(model) && !settings.strict) throw new NoGain("a model this small")
          for (obstacle <- Centers.obstacleIn(model)) throw new NoGain(obstacle)
          OwnJar.ship(data.sparkContext)
          use(new RddPrediction(model, data.sparkContext, settings), settings)
        }
        .toOption
}
