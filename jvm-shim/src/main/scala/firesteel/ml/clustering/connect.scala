package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{
  BisectingKMeansModel,
  GaussianMixtureModel,
  KMeansModel,
  BisectingKMeans => StockBisecting,
  GaussianMixture => StockMixture,
  KMeans => StockKMeans
}
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader, MLWriter}
import org.apache.spark.sql.Dataset

// A Spark Connect server makes these classes when a client asks for stock's. They are saved as stock's,
// since the client has no other class to load them with. The server makes them through `ServiceLoader`,
// which needs a constructor without arguments, and finds `read` and `load` by reflection.
// Spark derives a default seed from the class's name, so each takes that of stock's class.

private[firesteel] final class ConnectKMeans(uid: String) extends StockKMeans(uid) {
  setDefault(seed, classOf[StockKMeans].getName.hashCode.toLong)

  def this() = this(Identifiable.randomUID("kmeans"))
  override def write: MLWriter = copyValues(new StockKMeans(uid)).write
  override def fit(dataset: Dataset[_]): KMeansModel =
    KMeansFits.fitInPlaceOf(this, dataset)(super.fit(_))
}

private[firesteel] object ConnectKMeans extends MLReadable[StockKMeans] {
  override def read: MLReader[StockKMeans] = StockKMeans.read
}

private[firesteel] final class ConnectBisectingKMeans(uid: String) extends StockBisecting(uid) {
  setDefault(seed, classOf[StockBisecting].getName.hashCode.toLong)

  def this() = this(Identifiable.randomUID("bisecting-kmeans"))
  override def write: MLWriter = copyValues(new StockBisecting(uid)).write
  override def fit(dataset: Dataset[_]): BisectingKMeansModel =
    BisectingFits.fitInPlaceOf(this, dataset)(super.fit(_))
}

private[firesteel] object ConnectBisectingKMeans extends MLReadable[StockBisecting] {
  override def read: MLReader[StockBisecting] = StockBisecting.read
}

private[firesteel] final class ConnectGaussianMixture(uid: String) extends StockMixture(uid) {
  setDefault(seed, classOf[StockMixture].getName.hashCode.toLong)

  def this() = this(Identifiable.randomUID("GaussianMixture"))
  override def write: MLWriter = copyValues(new StockMixture(uid)).write
  override def fit(dataset: Dataset[_]): GaussianMixtureModel =
    MixtureFits.fitInPlaceOf(this, dataset)(super.fit(_))
}

private[firesteel] object ConnectGaussianMixture extends MLReadable[StockMixture] {
  override def read: MLReader[StockMixture] = StockMixture.read
}
