package org.apache.spark.ml.clustering

import org.apache.commons.lang3.reflect.FieldUtils
import org.apache.spark.ml.Model
import org.apache.spark.ml.clustering.FiresteelArrays.{allowingNulls, isRefusedForNulls}
import org.apache.spark.ml.param.FiresteelParams.copyParams
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.stat.distribution.MultivariateGaussian
import org.apache.spark.ml.util.{DatasetUtils, GeneralMLWriter, MLReadable, MLReader, MLWriter}
import org.apache.spark.mllib.clustering.{
  BisectingKMeansModel => RddBisectingModel,
  KMeansModel => RddKMeansModel
}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

/**
 * Without the agent, MLlib's models refuse an array whose type allows nulls. The subclasses in this
 * file take it, and differ in nothing else. They are saved and serialised as MLlib's classes, so
 * they need no Firesteel to load or to run on an executor. None of this is part of Firesteel's API.
 */
object FiresteelArrayModels {

  /** Returns `model`, or a copy that takes the features of `dataset` if it would refuse them. */
  def suitedTo[M <: Model[M]](model: M, dataset: Dataset[_]): M = {
    val column = model.getOrDefault(model.getParam("featuresCol")).toString
    if (isRefusedForNulls(dataset.schema, column)) of(model) else model
  }

  /** Tells whether the model predicts as one of the class `stock` does. A user's subclass may not. */
  def predictsAs(model: Model[_], stock: Class[_]): Boolean = model match {
    case _: FiresteelKMeansModel | _: FiresteelBisectingKMeansModel |
        _: FiresteelGaussianMixtureModel =>
      true
    case _ => model.getClass == stock
  }

  /** Reads the model's private field. */
  def rddModel(model: BisectingKMeansModel): RddBisectingModel = {
    val field = classOf[BisectingKMeansModel].getDeclaredFields
      .filter(_.getType == classOf[RddBisectingModel])
      .head
    FieldUtils.readField(field, model, true).asInstanceOf[RddBisectingModel]
  }

  /** Returns a copy of `model` that takes any array. */
  def of[M <: Model[M]](model: M): M = {
    val copy: Model[_] = (model: @unchecked) match {
      case it: KMeansModel =>
        new FiresteelKMeansModel(it.uid, it.parentModel).setSummary(it.trainingSummary)
      case it: BisectingKMeansModel =>
        new FiresteelBisectingKMeansModel(it.uid, rddModel(it))
          .setSummary(it.trainingSummary)
      case it: GaussianMixtureModel =>
        new FiresteelGaussianMixtureModel(it.uid, it.weights, it.gaussians)
          .setSummary(it.trainingSummary)
    }
    copyParams(model, copy.asInstanceOf[M]).setParent(model.parent)
  }

  /**
   * A Spark Connect server loads models through `read`, also those that it has moved to disk. It
   * finds the classes with `ServiceLoader`, which needs their constructors without arguments.
   */
  abstract class Readable[M <: Model[M]](stock: MLReadable[M]) extends MLReadable[M] {
    override def read: MLReader[M] = new MLReader[M] {
      override def load(path: String): M = of(stock.read.session(sparkSession).load(path))
    }
  }
}

final class FiresteelKMeansModel private[clustering] (id: String, trained: RddKMeansModel)
    extends KMeansModel(id, trained) {
  def this() = this("", null)

  override def transformSchema(schema: StructType): StructType =
    allowingNulls(schema, getFeaturesCol)(super.transformSchema)

  override def copy(extra: ParamMap): KMeansModel = FiresteelArrayModels.of(super.copy(extra))
  override def write: GeneralMLWriter = super.copy(ParamMap.empty).write
  private def writeReplace(): AnyRef = super.copy(ParamMap.empty)
}

object FiresteelKMeansModel extends FiresteelArrayModels.Readable(KMeansModel)

final class FiresteelBisectingKMeansModel private[clustering] (
    id: String,
    trained: RddBisectingModel
) extends BisectingKMeansModel(id, trained) {
  def this() = this("", null)

  override def transformSchema(schema: StructType): StructType =
    allowingNulls(schema, getFeaturesCol)(super.transformSchema)

  override def copy(extra: ParamMap): BisectingKMeansModel =
    FiresteelArrayModels.of(super.copy(extra))
  override def write: MLWriter = super.copy(ParamMap.empty).write
  private def writeReplace(): AnyRef = super.copy(ParamMap.empty)

  @deprecated("Use ClusteringEvaluator, or the summary's trainingCost.", "3.0.0")
  override def computeCost(dataset: Dataset[_]): Double =
    trained.computeCost(DatasetUtils.columnToOldVector(dataset, getFeaturesCol))
}

object FiresteelBisectingKMeansModel extends FiresteelArrayModels.Readable(BisectingKMeansModel)

final class FiresteelGaussianMixtureModel private[clustering] (
    id: String,
    shares: Array[Double],
    components: Array[MultivariateGaussian]
) extends GaussianMixtureModel(id, shares, components) {
  def this() = this("", Array.empty, Array.empty)

  override def transformSchema(schema: StructType): StructType =
    allowingNulls(schema, getFeaturesCol)(super.transformSchema)

  override def copy(extra: ParamMap): GaussianMixtureModel =
    FiresteelArrayModels.of(super.copy(extra))
  override def write: MLWriter = super.copy(ParamMap.empty).write
  private def writeReplace(): AnyRef = super.copy(ParamMap.empty)
}

object FiresteelGaussianMixtureModel extends FiresteelArrayModels.Readable(GaussianMixtureModel)
