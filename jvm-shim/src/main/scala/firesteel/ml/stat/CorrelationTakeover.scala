package firesteel.ml.stat

import java.util.Collections

import org.apache.spark.ml.linalg.SQLDataTypes.MatrixType
import org.apache.spark.ml.stat.{Correlation => StockCorrelation}
import org.apache.spark.mllib.stat.FiresteelCovariance
import org.apache.spark.sql.{DataFrame, Dataset, Row}
import org.apache.spark.sql.types.StructType

import firesteel.ml.common.{Fallback, FallbackReason, StockCall}
import firesteel.ml.stat.moments.{SecondMoments, VectorColumn}
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.failure.Unsupported

/** Runs `Correlation.corr` for the import and the agent; see `firesteel.takeover.StockMethod`. */
private[firesteel] object CorrelationTakeover {

  def corr(
      stock: StockCorrelation.type,
      dataset: Dataset[_],
      column: String,
      method: String
  ): DataFrame = StockCall.handling(correlate(dataset, column, method))

  private[stat] def correlate(dataset: Dataset[_], column: String, method: String): DataFrame = {
    def stock = StockCorrelation.corr(dataset, column, method)
    if (method == "pearson") {
      val conf = dataset.sparkSession.conf.getAll
      StockCall.unlessNative(Step.Correlation, conf)(pearson(dataset, column, _))(stock)
    } else {
      val reason = FallbackReason.Unsupported(new Unsupported(s"the method $method"))
      Fallback.byChoice(Step.Correlation, reason)
      StockCall.run(stock)
    }
  }

  private def pearson(dataset: Dataset[_], column: String, settings: Settings): DataFrame = {
    // The data frame holds two more copies of the matrix.
    val covariance = SecondMoments("Correlation.corr", isCentered = true, copies = 3)
      .compute(VectorColumn.of(dataset, column, settings))
    val row = Row(FiresteelCovariance.correlation(covariance).asML)
    val schema = new StructType().add(s"pearson($column)", MatrixType, nullable = false)
    dataset.sparkSession.createDataFrame(Collections.singletonList(row), schema)
  }
}
