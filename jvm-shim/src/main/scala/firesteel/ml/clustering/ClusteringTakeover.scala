package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{
  BisectingKMeansModel,
  GaussianMixtureModel,
  KMeansModel,
  BisectingKMeans => StockBisecting,
  GaussianMixture => StockMixture,
  KMeans => StockKMeans
}
import org.apache.spark.mllib.clustering.{
  BisectingKMeans => RddBisecting,
  BisectingKMeansModel => RddBisectingModel,
  KMeans => RddKMeans,
  KMeansModel => RddKMeansModel
}
import org.apache.spark.mllib.linalg.Vector
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.Dataset

import firesteel.ml.common.StockCall

/**
 * What stock's methods call first under the agent; see `firesteel.takeover.StockMethod`. A subclass
 * may fit in its own way, and Firesteel's get here only to fall back.
 */
private[firesteel] object ClusteringTakeover {

  /** The RDD API takes any name for a distance, and objects only when it runs. */
  private val Distances = Set("euclidean", "cosine")

  def fit(stock: StockKMeans, dataset: Dataset[_]): KMeansModel =
    if (stock.getClass != classOf[StockKMeans]) null
    else StockCall.handling(KMeansFits.fitInPlaceOf(stock, dataset)(stock.fit(dataset)))

  def fit(stock: StockBisecting, dataset: Dataset[_]): BisectingKMeansModel =
    if (stock.getClass != classOf[StockBisecting]) null
    else StockCall.handling(BisectingFits.fitInPlaceOf(stock, dataset)(stock.fit(dataset)))

  def fit(stock: StockMixture, dataset: Dataset[_]): GaussianMixtureModel =
    if (stock.getClass != classOf[StockMixture]) null
    else StockCall.handling(MixtureFits.fitInPlaceOf(stock, dataset)(stock.fit(dataset)))

  def run(stock: RddKMeans, data: RDD[Vector], initial: Option[RddKMeansModel]): RddKMeansModel =
    if (!Distances(stock.getDistanceMeasure)) null
    else KMeansFits.runInPlaceOf(stock, data, initial).orNull

  def run(stock: RddBisecting, data: RDD[Vector]): RddBisectingModel =
    if (!Distances(stock.getDistanceMeasure)) null
    else BisectingFits.runInPlaceOf(stock, data).orNull
}
