package firesteel.ml.clustering

import java.util.function.Consumer

import org.apache.spark.ml.clustering.{KMeansModel, KMeans => StockKMeans}
import org.apache.spark.ml.linalg.Vector
import org.apache.spark.ml.param.{DoubleArrayArrayParam, IntParam, Param, ParamMap, ParamValidators}
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import firesteel.NeedsItsSpark
import firesteel.ml.common.{DropInReader, FeaturesColumn}

/**
 * Replaces MLlib's `KMeans`, and trains in native code.
 *
 * It has MLlib's params and defaults, and with those `fit` returns the stock `KMeansModel` that
 * MLlib's `row` solver would. Where Firesteel cannot do the fit, MLlib trains instead and one
 * warning says why; with `spark.firesteel.strict=true` the fit fails.
 *
 * It adds [[initialCenters]], [[numRestarts]], [[seeding]], [[searchK]], [[setProgressListener]] and
 * a [[FitReport]].
 */
class KMeans(uid: String) extends StockKMeans(uid) with ReportsProgress with NeedsItsSpark {

  // Spark derives the default seed from the class name.
  setDefault(seed, classOf[StockKMeans].getName.hashCode.toLong)

  /** Training starts from these k centres, and then ignores `initMode`, `initSteps` and `seed`. */
  final val initialCenters: DoubleArrayArrayParam = new DoubleArrayArrayParam(
    this,
    "initialCenters",
    "The k centers to start from, in place of initMode, initSteps and seed."
  )

  /** `fit` keeps the best of this many runs, by cost. Run i, from 0, has the seed `seed + i`. */
  final val numRestarts: IntParam = new IntParam(
    this,
    "numRestarts",
    "The number of runs, with the seeds seed, seed + 1 and so on. " +
      "The run of lowest cost is kept. Must be > 0.",
    ParamValidators.gt[Int](0)
  )
  setDefault(numRestarts, 1)

  /**
   * `mllib` picks the first centres as `initMode` says. `hierarchical` is much quicker for large k, but
   * its model is not MLlib's. Where MLlib does the fit, it has no effect.
   */
  final val seeding: Param[String] = new Param[String](
    this,
    "seeding",
    "How the first centers are chosen: 'mllib' follows initMode, and 'hierarchical' is much " +
      "quicker for large k, but does not give MLlib's model.",
    ParamValidators.inArray[String](Array("mllib", "hierarchical"))
  )
  setDefault(seeding, "mllib")

  // This is no `Option`, because a transient field is null after deserialisation.
  @transient private var listener: Consumer[FitProgress] = null

  def this() = this(Identifiable.randomUID("kmeans"))

  def getInitialCenters: Array[Array[Double]] = $(initialCenters)
  def getNumRestarts: Int = $(numRestarts)
  def getSeeding: String = $(seeding)

  def setInitialCenters(value: Array[Array[Double]]): this.type =
    set(initialCenters, value.map(_.clone))

  def setInitialCenters(value: Array[Vector]): this.type = setInitialCenters(value.map(_.toArray))

  /** Starts where an earlier fit ended. */
  def setInitialCenters(model: KMeansModel): this.type = setInitialCenters(model.clusterCenters)

  def setNumRestarts(value: Int): this.type = set(numRestarts, value)
  def setSeeding(value: String): this.type = set(seeding, value)

  /**
   * Calls `value` at each phase and iteration, on the thread that called `fit`. Null removes the
   * listener. An exception that it throws ends the fit. Copies keep the listener, but it is not
   * saved. A Spark job that it runs may have to wait until the training gives up its task slots.
   */
  override def setProgressListener(value: Consumer[FitProgress]): this.type = {
    listener = value
    this
  }

  override def fit(dataset: Dataset[_]): KMeansModel =
    KMeansFits.fitOwn(this, dataset, listener)(StockTrainer.fit(this, _))

  /** Fits a model for each of `ks` on rows that are loaded once, and scores it. */
  def searchK(dataset: Dataset[_], ks: Array[Int]): KSearch =
    searchK(dataset, ks, skipOutlierSplits = false)

  /**
   * With `skipOutlierSplits`, the best model is not one whose k only isolates a few outliers. A
   * winner that does is logged as a warning.
   */
  def searchK(dataset: Dataset[_], ks: Array[Int], skipOutlierSplits: Boolean): KSearch =
    KMeansFits.warnAbout(searchWithoutWarning(dataset, ks, skipOutlierSplits))

  private[clustering] def searchWithoutWarning(
      dataset: Dataset[_],
      ks: Array[Int],
      skipOutlierSplits: Boolean
  ): KSearch =
    // Each model refers to its estimator, which must not keep the listener alive.
    KMeansFits.search(defaultCopy[KMeans](ParamMap.empty), dataset, ks, listener, skipOutlierSplits)

  override def transformSchema(schema: StructType): StructType =
    FeaturesColumn.check(schema, getFeaturesCol)(super.transformSchema(_))

  override def copy(extra: ParamMap): KMeans =
    defaultCopy[KMeans](extra).setProgressListener(listener)

  // Java does not see `this.type`: without these, a chain of setters would end in the stock type.
  override def setK(value: Int): this.type = set(k, value)
  override def setMaxIter(value: Int): this.type = set(maxIter, value)
  override def setTol(value: Double): this.type = set(tol, value)
  override def setInitMode(value: String): this.type = set(initMode, value)
  override def setInitSteps(value: Int): this.type = set(initSteps, value)
  override def setDistanceMeasure(value: String): this.type = set(distanceMeasure, value)
  override def setSeed(value: Long): this.type = set(seed, value)
  override def setFeaturesCol(value: String): this.type = set(featuresCol, value)
  override def setPredictionCol(value: String): this.type = set(predictionCol, value)
  override def setWeightCol(value: String): this.type = set(weightCol, value)
  override def setSolver(value: String): this.type = set(solver, value)
  override def setMaxBlockSizeInMB(value: Double): this.type = set(maxBlockSizeInMB, value)
}

object KMeans extends MLReadable[KMeans] {

  /** Reads an estimator that was saved by this class or by MLlib's. */
  override def read: MLReader[KMeans] = new DropInReader(StockKMeans.read, new KMeans(_))

  override def load(path: String): KMeans = read.load(path)

  /** Loads a saved model that, like a fitted one, predicts natively and takes any array. */
  def loadModel(path: String): KMeansModel = LoadedModels.load(KMeansModel.read, path)
}
