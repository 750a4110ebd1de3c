package firesteel.sql

import org.apache.spark.ml.UnaryTransformer
import org.apache.spark.ml.clustering.{BisectingKMeansModel, GaussianMixtureModel, KMeansModel}
import org.apache.spark.ml.feature.{Normalizer, PCAModel, StandardScalerModel, VectorAssembler}
import org.apache.spark.sql.{DataFrame, Dataset}

/**
 * Under the agent, stock's `transform` methods call these first. Each returns null, so that stock's
 * code builds the query, and only makes sure that the session's optimizer will then rewrite it.
 */
private[firesteel] object TransformTakeover {
  def transform(stage: KMeansModel, rows: Dataset[_]): DataFrame = install(rows)
  def transform(stage: BisectingKMeansModel, rows: Dataset[_]): DataFrame = install(rows)
  def transform(stage: GaussianMixtureModel, rows: Dataset[_]): DataFrame = install(rows)
  def transform(stage: PCAModel, rows: Dataset[_]): DataFrame = install(rows)
  def transform(stage: StandardScalerModel, rows: Dataset[_]): DataFrame = install(rows)
  def transform(stage: VectorAssembler, rows: Dataset[_]): DataFrame = install(rows)

  def transform(stage: UnaryTransformer[_, _, _], rows: Dataset[_]): DataFrame =
    if (stage.isInstanceOf[Normalizer]) install(rows) else null

  private def install(rows: Dataset[_]): DataFrame = {
    FastTransform.install(rows.sparkSession)
    null
  }
}
