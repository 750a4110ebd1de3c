package firesteel.ml.clustering

import org.apache.spark.ml.Model
import org.apache.spark.ml.clustering.FiresteelArrayModels
import org.apache.spark.ml.util.MLReader
import org.apache.spark.sql.SparkSession

import firesteel.sql.FastTransform

/** Gives a saved model what a fitted one has: the fast `transform`, and arrays as they come. */
private[clustering] object LoadedModels {
  def load[M <: Model[M]](stock: MLReader[M], path: String): M = {
    val session = SparkSession.builder().getOrCreate()
    adopt(stock.session(session).load(path), session)
  }

  /** Python calls this with the model that PySpark has loaded. */
  def adopt[M <: Model[M]](model: M, session: SparkSession): M = {
    FastTransform.install(session)
    FiresteelArrayModels.of(model)
  }
}
