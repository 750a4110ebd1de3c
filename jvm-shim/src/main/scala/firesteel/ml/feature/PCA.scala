package firesteel.ml.feature

import org.apache.spark.ml.feature.{PCAModel, PCA => StockPCA}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader}
import org.apache.spark.sql.Dataset

import firesteel.NeedsItsSpark
import firesteel.ml.common.DropInReader

/**
 * Replaces MLlib's `PCA`. It computes the covariance in native code, and returns the stock
 * `PCAModel`. Where Firesteel cannot do the fit, MLlib does and one warning says why; with
 * `spark.firesteel.strict=true` the fit fails.
 */
class PCA(uid: String) extends StockPCA(uid) with NeedsItsSpark {

  def this() = this(Identifiable.randomUID("pca"))

  override def fit(dataset: Dataset[_]): PCAModel =
    FeatureFits.pca(this, dataset)(super.fit(dataset))

  override def copy(extra: ParamMap): PCA = defaultCopy[PCA](extra)

  // Java does not see `this.type`: without these, a chain of setters would end in the stock type.
  override def setInputCol(value: String): this.type = set(inputCol, value)
  override def setOutputCol(value: String): this.type = set(outputCol, value)
  override def setK(value: Int): this.type = set(k, value)
}

object PCA extends MLReadable[PCA] {

  /** Reads an estimator that was saved by this class or by MLlib's. */
  override def read: MLReader[PCA] = new DropInReader(StockPCA.read, new PCA(_))

  override def load(path: String): PCA = read.load(path)
}
