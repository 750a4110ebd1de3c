package firesteel.ml.stat

import org.apache.spark.sql.{DataFrame, Dataset}

import firesteel.NeedsItsSpark

/**
 * Replaces MLlib's `Correlation`. Pearson's runs in native code. Any other method, and input that
 * Firesteel cannot take, such as a NaN, gets MLlib's own result or error.
 */
object Correlation extends NeedsItsSpark {

  /** Returns one row, with the matrix of correlations between the elements of the vectors in `column`. */
  def corr(dataset: Dataset[_], column: String, method: String): DataFrame =
    CorrelationTakeover.correlate(dataset, column, method)

  /** Returns Pearson's correlations. */
  def corr(dataset: Dataset[_], column: String): DataFrame = corr(dataset, column, "pearson")
}
