package firesteel.ml.stat

import org.apache.spark.mllib.linalg.Matrix
import org.apache.spark.mllib.linalg.distributed.RowMatrix

import firesteel.ml.common.StockCall
import firesteel.ml.stat.moments.SecondMoments
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.driver.Heartbeats
import firesteel.runtime.failure.{NoFallback, NoGain}
import firesteel.runtime.load.RowSource

/**
 * What `RowMatrix`'s methods call first under the agent; see `firesteel.takeover.StockMethod`. The
 * RDD API's PCA, SVD and correlations get here through them.
 */
private[firesteel] object RowMatrixTakeover {

  /** Stock sums a narrower one in a single pass, sooner than we could copy the rows. */
  private val NarrowestGramian = 64

  def computeCovariance(stock: RowMatrix, statedColumns: Int): Matrix =
    compute(stock, statedColumns, SecondMoments("RowMatrix.computeCovariance", isCentred = true)) {
      stock.computeCovariance()
    }

  def computeGramianMatrix(stock: RowMatrix, statedColumns: Int): Matrix =
    compute(
      stock,
      statedColumns,
      SecondMoments("RowMatrix.computeGramianMatrix", isCentred = false)
    )(stock.computeGramianMatrix())

  /** Stock begins by reading the first row too, and the matrix remembers its length. */
  private def isNarrow(matrix: RowMatrix, settings: Settings): Boolean =
    Heartbeats.during(matrix.rows.sparkContext, settings.timeout) { _ =>
      NoFallback.marking(matrix.numCols()) < NarrowestGramian
    }

  /** A subclass may compute in its own way. `statedColumns` is not positive if it is unknown. */
  private def compute(matrix: RowMatrix, statedColumns: Int, moments: SecondMoments)(
      stock: => Matrix
  ): Matrix =
    if (matrix.getClass != classOf[RowMatrix]) null
    else
      StockCall.handling {
        val context = matrix.rows.sparkContext
        val widths = if (statedColumns > 0) statedColumns to statedColumns else moments.widths
        StockCall.unlessNative[Matrix](Step.RowMatrix, Settings.confOf(context)) { settings =>
          if (!moments.isCentred && !settings.strict && isNarrow(matrix, settings)) {
            throw new NoGain(s"a Gramian of fewer than $NarrowestGramian columns")
          }
          moments.copy(widths = widths).compute(context, settings) {
            RowSource.of(matrix.rows, "rows", _)
          }
        }(stock)
      }
}
