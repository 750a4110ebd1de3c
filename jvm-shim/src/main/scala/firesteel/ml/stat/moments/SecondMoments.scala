package firesteel.ml.stat.moments

import org.apache.spark.mllib.linalg.DenseMatrix

import firesteel.Logging.Log
import firesteel.ml.common.{DriverHeap, FitInput, JobDescriptions, Refusal}
import firesteel.runtime.failure.Unsupported
import firesteel.runtime.load.RowRules

/**
 * Computes a covariance or a Gramian on the native runtime.
 *
 * @param step names the jobs in Spark's UI
 * @param copies how many matrices of this size the caller needs on the driver's heap
 * @param widths the lengths of rows that the caller can use
 */
private[ml] final case class SecondMoments(
    step: String,
    isCentered: Boolean,
    copies: Int = 1,
    widths: Range = 1 to Int.MaxValue
) {
  private def name = if (isCentered) "covariance" else "Gramian"

  /** Loads the rows, computes a matrix that the caller may overwrite, and frees the rows. */
  def compute(input: FitInput): DenseMatrix = JobDescriptions.using(input, name) { jobs =>
    input.load(step, rules) { rows =>
      val (library, size) = (MomentsLibrary.get, rows.columns)
      if (rows.rowCount > 0 && size < widths.start) {
        throw new Unsupported(s"rows of $size columns where $step needs ${widths.start}")
      }
      DriverHeap.require(8L * size * size * copies, s"The products of $size columns")
      jobs.describe("multiplying columns")
      val plan = Refusal.of(library.start(isCentered, rows.partitionStats))
      val cells = rows.run(library, plan)(library.matrix)
      Log.info(s"Firesteel $name: $rows ${rows.report}")
      new DenseMatrix(size, size, cells)
    }
  }

  /** What is too wide for any heap is refused at the first row. */
  private def rules: RowRules = {
    val most = MomentsLibrary.get.maxColumns().min(widths.end)
    RowRules(needsDirection = false, most, s"For $step, rows may have at most $most columns")
  }
}
