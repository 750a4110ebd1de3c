package firesteel.ml.clustering.mixture

import org.apache.spark.SparkContext
import org.apache.spark.ml.linalg.{DenseMatrix, Vectors}
import org.apache.spark.ml.stat.distribution.MultivariateGaussian

import firesteel.Logging.Log
import firesteel.jni.Progress
import firesteel.ml.common.{DriverHeap, FitInput, Refusal}
import firesteel.runtime.driver.ExecutionReport
import firesteel.runtime.load.RowRules

private[firesteel] final case class MixtureSpec(k: Int, maxIter: Int, tol: Double, seed: Long)

/** `logLikelihoods` has one value for each iteration. */
private[firesteel] final case class MixtureOutcome(
    weights: Array[Double],
    gaussians: Array[MultivariateGaussian],
    logLikelihoods: Array[Double],
    sizes: Array[Long],
    execution: ExecutionReport
)

/** Runs expectation-maximisation on the native runtime. */
private[firesteel] object MixtureTrainer {
  private val SamplesPerComponent = 5

  /** Loads the rows, trains, and frees the rows. */
  def train(input: FitInput, spec: MixtureSpec, listener: Progress => Unit): MixtureOutcome =
    input.load("GaussianMixture.fit", rulesFor(spec.k), listener) { rows =>
      val (library, k, columns) = (MixtureLibrary.get, spec.k, rows.columns)
      Refusal.ofInput(rows)(library.check(k, rows.partitionStats))
      DriverHeap.require(8L * (k + 1) * columns * columns, s"$k covariances of $columns columns")
      val (partitions, places) = sample(input.context, rows.partitionRows, spec).unzip
      val plan = library.start(spec.maxIter, spec.tol, partitions, places, rows.partitionStats)
      rows.run(library, plan) { done =>
        val weights = Array.tabulate(k)(library.weight(done, _))
        val gaussians = Array.tabulate(k) { index =>
          val covariance = symmetric(columns, library.covariance(done, index))
          new MultivariateGaussian(Vectors.dense(library.mean(done, index)), covariance)
        }
        val (history, report) = (library.likelihoods(done), rows.report)
        Log.info(s"Firesteel Gaussian mixture: $rows k=$k iterations=${history.length} $report")
        MixtureOutcome(weights, gaussians, history, library.sizes(done), report)
      }
    }

  private def rulesFor(k: Int): RowRules = {
    val most = Refusal.of(MixtureLibrary.get.maxColumns(k))
    val limit = s"With k = $k, GaussianMixture cannot handle more than $most features"
    RowRules(needsDirection = false, most, limit)
  }

  /**
   * Returns the partitions and numbers of the rows that MLlib would start from. Its `takeSample`
   * looks at nothing but the partitions' sizes, so here it draws from the rows' numbers alone.
   */
  private def sample(
      context: SparkContext,
      partitionRows: Seq[Long],
      spec: MixtureSpec
  ): Array[(Int, Long)] = context
    .parallelize(partitionRows.zipWithIndex, partitionRows.length)
    .flatMap { case (count, partition) => new RowNumbers(partition, count) }
    .setName("Firesteel row numbers")
    .takeSample(withReplacement = true, SamplesPerComponent * spec.k, spec.seed)

  private final class RowNumbers(partition: Int, rows: Long) extends Iterator[(Int, Long)] {
    private var row = -1L

    override def hasNext: Boolean = row + 1 < rows

    override def next(): (Int, Long) = {
      row += 1
      (partition, row)
    }
  }

  private def symmetric(size: Int, lower: Array[Double]): DenseMatrix = {
    val cells = Array.tabulate(size * size) { cell =>
      val (row, column) = (cell / size max cell % size, cell / size min cell % size)
      lower(row * (row + 1) / 2 + column)
    }
    new DenseMatrix(size, size, cells)
  }
}
