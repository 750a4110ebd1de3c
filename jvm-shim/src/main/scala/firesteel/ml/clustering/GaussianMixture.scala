package firesteel.ml.clustering

import java.util.function.Consumer

import org.apache.spark.ml.clustering.{
  GaussianMixtureModel,
  GaussianMixture => StockGaussianMixture
}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import firesteel.NeedsItsSpark
import firesteel.ml.common.{DropInReader, FeaturesColumn}

/**
 * Replaces MLlib's `GaussianMixture`. It trains in native code, and returns the stock
 * `GaussianMixtureModel`. Where Firesteel cannot do the fit, MLlib trains instead and one warning
 * says why; with `spark.firesteel.strict=true` the fit fails.
 *
 * It adds [[setProgressListener]] and a [[FitReport]].
 */
class GaussianMixture(uid: String)
    extends StockGaussianMixture(uid)
    with ReportsProgress
    with NeedsItsSpark {

  // Spark derives the default seed from the class name.
  setDefault(seed, classOf[StockGaussianMixture].getName.hashCode.toLong)

  // This is no `Option`, because a transient field is null after deserialisation.
  @transient private var listener: Consumer[FitProgress] = null

  def this() = this(Identifiable.randomUID("GaussianMixture"))

  /** See [[KMeans.setProgressListener]]. */
  override def setProgressListener(value: Consumer[FitProgress]): this.type = {
    listener = value
    this
  }

  override def fit(dataset: Dataset[_]): GaussianMixtureModel =
    MixtureFits.fitOwn(this, dataset, listener)(super.fit(_))

  override def transformSchema(schema: StructType): StructType =
    FeaturesColumn.check(schema, getFeaturesCol)(super.transformSchema(_))

  override def copy(extra: ParamMap): GaussianMixture =
    defaultCopy[GaussianMixture](extra).setProgressListener(listener)

  // Java does not see `this.type`: without these, a chain of setters would end in the stock type.
  override def setK(value: Int): this.type = set(k, value)
  override def setMaxIter(value: Int): this.type = set(maxIter, value)
  override def setTol(value: Double): this.type = set(tol, value)
  override def setSeed(value: Long): this.type = set(seed, value)
  override def setAggregationDepth(value: Int): this.type = set(aggregationDepth, value)
  override def setFeaturesCol(value: String): this.type = set(featuresCol, value)
  override def setPredictionCol(value: String): this.type = set(predictionCol, value)
  override def setProbabilityCol(value: String): this.type = set(probabilityCol, value)
  override def setWeightCol(value: String): this.type = set(weightCol, value)
}

object GaussianMixture extends MLReadable[GaussianMixture] {

  /** Reads an estimator that was saved by this class or by MLlib's. */
  override def read: MLReader[GaussianMixture] =
    new DropInReader(StockGaussianMixture.read, new GaussianMixture(_))

  override def load(path: String): GaussianMixture = read.load(path)

  /** Loads a saved model that, like a fitted one, predicts natively and takes any array. */
  def loadModel(path: String): GaussianMixtureModel =
    LoadedModels.load(GaussianMixtureModel.read, path)
}
