package firesteel.ml.clustering

import java.util.function.Consumer

import org.apache.spark.ml.Estimator
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.param.{IntParam, LongParam, Param, ParamMap, ParamValidators}
import org.apache.spark.ml.param.FiresteelParams.copyParams
import org.apache.spark.ml.util.{DefaultParamsReadable, DefaultParamsWritable, Identifiable}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import firesteel.NeedsItsSpark

/**
 * Quickly finds k clusters of about equal size, such as the cells of a vector index.
 *
 * It is approximate: it trains on a sample, and compares each row with only a few times the square
 * root of k centres. So the stock `KMeansModel` that `fit` returns is not the one that MLlib would
 * find. The same seed and partitions give the same bits on any executors. Where Firesteel cannot do
 * the fit, MLlib's `KMeans` trains instead and one warning says why.
 */
class BalancedKMeans(override val uid: String)
    extends Estimator[KMeansModel]
    with DefaultParamsWritable
    with ReportsProgress
    with NeedsItsSpark {

  final val k: IntParam =
    new IntParam(this, "k", "The number of clusters. Must be > 1.", ParamValidators.gt[Int](1))

  /** The sample has about k times this many rows, or all rows if there are fewer. */
  final val maxRowsPerCenter: IntParam = new IntParam(
    this,
    "maxRowsPerCenter",
    "The sample usually has about this many rows for each center. Must be > 0.",
    ParamValidators.gt[Int](0)
  )

  final val distanceMeasure: Param[String] = new Param[String](
    this,
    "distanceMeasure",
    "The distance measure: 'euclidean' or 'cosine'.",
    ParamValidators.inArray[String](Array("euclidean", "cosine"))
  )

  final val seed: LongParam = new LongParam(this, "seed", "The random seed.")

  final val featuresCol: Param[String] =
    new Param[String](this, "featuresCol", "The column of vectors or arrays.")

  final val predictionCol: Param[String] =
    new Param[String](this, "predictionCol", "The column that the model adds.")

  /** With weights, the clusters get about equal weight instead of equally many rows. */
  final val weightCol: Param[String] =
    new Param[String](this, "weightCol", "The column of weights. Without it, each row has one.")

  setDefault(k -> 2, maxRowsPerCenter -> 256, distanceMeasure -> "euclidean", seed -> 0L)
  setDefault(featuresCol -> "features", predictionCol -> "prediction")

  // This is no `Option`, because a transient field is null after deserialisation.
  @transient private var listener: Consumer[FitProgress] = null

  def this() = this(Identifiable.randomUID("balanced-kmeans"))

  def getK: Int = $(k)
  def getMaxRowsPerCenter: Int = $(maxRowsPerCenter)
  def getDistanceMeasure: String = $(distanceMeasure)
  def getSeed: Long = $(seed)
  def getFeaturesCol: String = $(featuresCol)
  def getPredictionCol: String = $(predictionCol)
  def getWeightCol: String = $(weightCol)

  def setK(value: Int): this.type = set(k, value)
  def setMaxRowsPerCenter(value: Int): this.type = set(maxRowsPerCenter, value)
  def setDistanceMeasure(value: String): this.type = set(distanceMeasure, value)
  def setSeed(value: Long): this.type = set(seed, value)
  def setFeaturesCol(value: String): this.type = set(featuresCol, value)
  def setPredictionCol(value: String): this.type = set(predictionCol, value)
  def setWeightCol(value: String): this.type = set(weightCol, value)

  /** Does what [[KMeans.setProgressListener]] does. */
  override def setProgressListener(value: Consumer[FitProgress]): this.type = {
    listener = value
    this
  }

  override def fit(dataset: Dataset[_]): KMeansModel =
    KMeansFits.fitBalanced(asKMeans, getMaxRowsPerCenter, dataset, listener).setParent(this)

  override def transformSchema(schema: StructType): StructType = asKMeans.transformSchema(schema)

  override def copy(extra: ParamMap): BalancedKMeans =
    defaultCopy[BalancedKMeans](extra).setProgressListener(listener)

  private def asKMeans: KMeans = copyParams(this, new KMeans(uid))
}

object BalancedKMeans extends DefaultParamsReadable[BalancedKMeans] {
  override def load(path: String): BalancedKMeans = super.load(path)
}
