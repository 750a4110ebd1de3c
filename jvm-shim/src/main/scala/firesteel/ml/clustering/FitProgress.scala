package firesteel.ml.clustering

import firesteel.ml.common.Formats

/**
 * Says how far a fit or a search has come. See [[KMeans.setProgressListener]].
 *
 * @param phase `loading`, `seeding`, `iterating`, `scoring`, `finishing`, or at the very end `done`
 * @param run counts from 1 to `numRuns`, over all restarts of all values of k
 * @param iteration how many iterations this run has completed, of at most `maxIter`
 * @param maxIter for bisecting k-means, the iterations of all levels of a balanced tree, which
 *   `iteration` can pass
 * @param cost the cost at the last iteration. It is NaN before the first has ended, and for
 *   bisecting k-means. A mixture's is minus its log-likelihood.
 */
final class FitProgress private[clustering] (
    val phase: String,
    val k: Int,
    val run: Int,
    val numRuns: Int,
    val iteration: Int,
    val maxIter: Int,
    val cost: Double
) extends Serializable {

  /** Estimates the work done, from 0 to 1. It leaps when a run converges before `maxIter`. */
  def fraction: Double = {
    val ofRun = phase match {
      case "done" => 1.0
      case "scoring" | "finishing" => (maxIter + 1.0) / (maxIter + 2.0)
      case "iterating" => (iteration.min(maxIter) + 1.0) / (maxIter + 2.0)
      case _ => 0.0
    }
    (run - 1 + ofRun) / numRuns
  }

  override def toString: String = {
    val state = s"iteration $iteration" + (if (cost.isNaN) "" else s", cost ${Formats.cost(cost)}")
    if (iteration == 0) s"$whichRun, $phase" else s"$whichRun, $phase, $state"
  }

  private[clustering] def whichRun: String =
    if (numRuns == 1) s"k = $k" else s"run $run of $numRuns, k = $k"
}
