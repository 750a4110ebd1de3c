package firesteel.ml.stat

import org.apache.spark.mllib.linalg.Matrix
import org.apache.spark.mllib.linalg.distributed.RowMatrix

import firesteel.ml.common.{FitInput, StockCall}
import firesteel.ml.stat.moments.SecondMoments
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.driver.Heartbeats
import firesteel.runtime.failure.{NoFallback, NoGain}
import firesteel.runtime.load.RowSource

/**
 * Under the agent, `RowMatrix`'s methods call these first; see `firesteel.takeover.StockMethod`.
 * The RDD API's PCA, SVD and correlations get here through them.
 */
private[firesteel] object RowMatrixTakeover {

  /** Stock sums a narrower Gramian in a single pass, sooner than we could copy the rows. */
  private val NarrowestGramian = 64

  def computeCovariance(stock: RowMatrix, statedColumns: Int): Matrix =
    compute(stock, statedColumns, "computeCovariance", isCentered = true)(stock.computeCovariance())

  def computeGramianMatrix(stock: RowMatrix, statedColumns: Int): Matrix =
    compute(stock, statedColumns, "computeGramianMatrix", isCentered = false) {
      stock.computeGramianMatrix()
    }

  /** This may read the first row, as stock would anyway. The matrix remembers its width. */
  private def isNarrow(matrix: RowMatrix, settings: Settings): Boolean =
    Heartbeats.during(matrix.rows.sparkContext, settings.timeout) { _ =>
      NoFallback.marking(matrix.numCols()) < NarrowestGramian
    }

  /** `statedColumns` is not positive if the matrix does not know its width yet. */
  private def compute(matrix: RowMatrix, statedColumns: Int, method: String, isCentered: Boolean)(
      stock: => Matrix
  ): Matrix = StockCall.handlingExactly(matrix, classOf[RowMatrix]) {
    val context = matrix.rows.sparkContext
    val widths = if (statedColumns > 0) statedColumns to statedColumns else 1 to Int.MaxValue
    StockCall.unlessNative[Matrix](Step.RowMatrix, Settings.confOf(context)) { settings =>
      if (!isCentered && !settings.strict && isNarrow(matrix, settings)) {
        throw new NoGain(s"a Gramian of fewer than $NarrowestGramian columns")
      }
      SecondMoments(s"RowMatrix.$method", isCentered, widths = widths)
        .compute(FitInput(context, settings)(RowSource.of(matrix.rows, "rows", _)))
    }(stock)
  }
}
