package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{KMeansModel, KMeans => StockKMeans}
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader, MLWriter}
import org.apache.spark.sql.Dataset

/**
 * What a Spark Connect server makes when a client asks for stock's `KMeans`. It fits as under the
 * agent, and is saved as stock's, since the client has no other class to load it with.
 */
private[firesteel] final class ConnectKMeans(uid: String) extends StockKMeans(uid) {

  // Spark derives the default seed from the class name.
  setDefault(seed, classOf[StockKMeans].getName.hashCode.toLong)

  // ServiceLoader demands it.
  def this() = this(Identifiable.randomUID("kmeans"))

  override def fit(dataset: Dataset[_]): KMeansModel =
    KMeansFits.fitInPlaceOf(this, dataset)(super.fit(dataset))

  override def write: MLWriter = copyValues(new StockKMeans(uid)).write
}

/** The server finds `read` and `load` by reflection. */
private[firesteel] object ConnectKMeans extends MLReadable[StockKMeans] {
  override def read: MLReader[StockKMeans] = StockKMeans.read
}
