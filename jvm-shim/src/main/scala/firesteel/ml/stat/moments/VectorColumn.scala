package firesteel.ml.stat.moments

import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.Dataset

import firesteel.ml.common.FitInput
import firesteel.runtime.conf.Settings
import firesteel.runtime.failure.{NoFallback, Unsupported}
import firesteel.runtime.load.RowSource

/** Reads a column of vectors. Unlike k-means, MLlib's PCA, scaler and correlation take no arrays. */
private[ml] object VectorColumn {
  def of(dataset: Dataset[_], column: String, settings: Settings): FitInput =
    FitInput(dataset.sparkSession.sparkContext, settings) { rules =>
      val types = NoFallback.marking(dataset.select(column).schema).map(_.dataType)
      if (types != Seq(VectorType)) throw new Unsupported(s"column $column, which is not a vector")
      RowSource.of(dataset, column, None, rules)
    }
}
