package firesteel.ml.feature

import org.apache.spark.ml.feature.{
  PCAModel,
  StandardScalerModel,
  PCA => StockPCA,
  StandardScaler => StockScaler
}
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader, MLWriter}
import org.apache.spark.sql.Dataset

// These stand in for stock's classes under Spark Connect, as those of `firesteel.ml.clustering` do.

private[firesteel] final class ConnectPCA(uid: String) extends StockPCA(uid) {
  def this() = this(Identifiable.randomUID("pca"))
  override def write: MLWriter = copyValues(new StockPCA(uid)).write
  override def fit(dataset: Dataset[_]): PCAModel =
    FeatureFits.pca(this, dataset)(super.fit(dataset))
}

private[firesteel] object ConnectPCA extends MLReadable[StockPCA] {
  override def read: MLReader[StockPCA] = StockPCA.read
}

private[firesteel] final class ConnectStandardScaler(uid: String) extends StockScaler(uid) {
  def this() = this(Identifiable.randomUID("stdScal"))
  override def write: MLWriter = copyValues(new StockScaler(uid)).write
  override def fit(dataset: Dataset[_]): StandardScalerModel =
    FeatureFits.scaler(this, dataset)(super.fit(dataset))
}

private[firesteel] object ConnectStandardScaler extends MLReadable[StockScaler] {
  override def read: MLReader[StockScaler] = StockScaler.read
}
