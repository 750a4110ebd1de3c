package firesteel.ml.feature

import org.apache.spark.ml.feature.{StandardScalerModel, StandardScaler => StockScaler}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader}
import org.apache.spark.sql.Dataset

import firesteel.NeedsItsSpark
import firesteel.ml.common.DropInReader

/**
 * Replaces MLlib's `StandardScaler`. It reads rows without making vectors of them, and returns the
 * stock `StandardScalerModel`. Where Firesteel cannot do the fit, MLlib does and one warning says
 * why; with `spark.firesteel.strict=true` the fit fails.
 */
class StandardScaler(uid: String) extends StockScaler(uid) with NeedsItsSpark {

  def this() = this(Identifiable.randomUID("stdScal"))

  override def fit(dataset: Dataset[_]): StandardScalerModel =
    FeatureFits.scaler(this, dataset)(super.fit(dataset))

  override def copy(extra: ParamMap): StandardScaler = defaultCopy[StandardScaler](extra)

  // Java does not see `this.type`: without these, a chain of setters would end in the stock type.
  override def setInputCol(value: String): this.type = set(inputCol, value)
  override def setOutputCol(value: String): this.type = set(outputCol, value)
  override def setWithMean(value: Boolean): this.type = set(withMean, value)
  override def setWithStd(value: Boolean): this.type = set(withStd, value)
}

object StandardScaler extends MLReadable[StandardScaler] {

  /** Reads an estimator that was saved by this class or by MLlib's. */
  override def read: MLReader[StandardScaler] =
    new DropInReader(StockScaler.read, new StandardScaler(_))

  override def load(path: String): StandardScaler = read.load(path)
}
