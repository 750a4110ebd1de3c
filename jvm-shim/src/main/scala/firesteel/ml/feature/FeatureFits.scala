package firesteel.ml.feature

import org.apache.spark.ml.feature.{
  FiresteelFeatures,
  PCAModel,
  StandardScalerModel,
  PCA => StockPCA,
  StandardScaler => StockScaler
}
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.sql.Dataset

import firesteel.ml.common.StockCall
import firesteel.ml.stat.moments.{ColumnMoments, SecondMoments, VectorColumn}
import firesteel.runtime.conf.Step
import firesteel.runtime.failure.NoFallback
import firesteel.sql.FastTransform

/**
 * Turns an estimator into its model for the import, the agent and Spark Connect. This is kept out
 * of the public classes because those must link on the wrong Scala too, to name the right jar.
 */
private[firesteel] object FeatureFits {

  // Under the agent, stock's `fit` calls these first; see `firesteel.takeover.StockMethod`.
  def fit(stock: StockPCA, dataset: Dataset[_]): PCAModel =
    StockCall.handlingExactly(stock, classOf[StockPCA])(pca(stock, dataset)(stock.fit(dataset)))

  def fit(stock: StockScaler, dataset: Dataset[_]): StandardScalerModel =
    StockCall.handlingExactly(stock, classOf[StockScaler]) {
      scaler(stock, dataset)(stock.fit(dataset))
    }

  def pca(estimator: StockPCA, dataset: Dataset[_])(stock: => PCAModel): PCAModel =
    StockCall.unlessNative(Step.PCA, dataset.sparkSession.conf.getAll) { settings =>
      FastTransform.install(dataset.sparkSession)
      NoFallback.marking(estimator.transformSchema(dataset.schema))
      val widths = estimator.getK to PrincipalComponents.MaxColumns
      val covariance =
        SecondMoments("PCA.fit", isCentered = true, PrincipalComponents.HeapCopies, widths)
          .compute(VectorColumn.of(dataset, estimator.getInputCol, settings))
      val (components, explained) =
        PrincipalComponents.of(covariance.values, covariance.numCols, estimator.getK)
      FiresteelFeatures.pcaModel(estimator, components, explained)
    }(stock)

  def scaler(estimator: StockScaler, dataset: Dataset[_])(
      stock: => StandardScalerModel
  ): StandardScalerModel =
    StockCall.unlessNative(Step.Scaler, dataset.sparkSession.conf.getAll) { settings =>
      FastTransform.install(dataset.sparkSession)
      NoFallback.marking(estimator.transformSchema(dataset.schema))
      val input = VectorColumn.of(dataset, estimator.getInputCol, settings)
      val found = ColumnMoments.of(input, estimator.getInputCol, "StandardScaler.fit")
      FiresteelFeatures.scalerModel(estimator, Vectors.dense(found.std), Vectors.dense(found.mean))
    }(stock)
}
