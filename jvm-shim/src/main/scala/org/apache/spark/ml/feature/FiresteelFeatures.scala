package org.apache.spark.ml.feature

import org.apache.spark.ml.linalg.{DenseMatrix, DenseVector, Vector}
import org.apache.spark.ml.param.FiresteelParams.copyParams

/** Makes stock's feature models, whose constructors are private. It is not public API. */
object FiresteelFeatures {

  def pcaModel(estimator: PCA, components: DenseMatrix, explained: DenseVector): PCAModel =
    copyParams(estimator, new PCAModel(estimator.uid, components, explained)).setParent(estimator)

  def scalerModel(estimator: StandardScaler, std: Vector, mean: Vector): StandardScalerModel = {
    val model = new StandardScalerModel(estimator.uid, std.compressed, mean.compressed)
    copyParams(estimator, model).setParent(estimator)
  }
}
