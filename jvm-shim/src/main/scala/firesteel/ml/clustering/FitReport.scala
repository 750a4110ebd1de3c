package firesteel.ml.clustering

import java.util.{Collections, WeakHashMap}

import org.apache.spark.ml.{PipelineModel, Transformer}
import org.apache.spark.ml.clustering.{
  BisectingKMeansModel,
  ClusteringSummary,
  GaussianMixtureModel,
  KMeansModel
}

import firesteel.ml.clustering.kmeans.{KMeansOutcome, KMeansPages, KMeansStats}
import firesteel.ml.clustering.profile.Clusterer
import firesteel.ml.common.Page
import firesteel.runtime.driver.ExecutionReport

/**
 * Says how a model was trained. `toString` gives it as text, and `toHtml` for a notebook.
 *
 * With restarts, the iterations are those of the run that was kept, and times and work cover all
 * runs. In a search, the first model's report has the time of loading. Where MLlib trained the
 * model, `exchange` is `mllib`, `fallbackReason` says why, and only the first five fields are known.
 */
final class FitReport private (
    algorithm: String,
    val k: Int,
    numCenters: Int,
    stats: KMeansStats,
    execution: ExecutionReport
) extends Serializable {

  /**
   * This repeats the model's summary, as do `numIter` and `clusterSizes`. `BalancedKMeans`
   * estimates the cost and the sizes from its sample, while its summary counts the true sizes.
   */
  val trainingCost: Double = stats.cost
  val numIter: Int = stats.numIter
  val clusterSizes: Array[Long] = stats.clusterSizes

  /** This is k times the sum of the clusters' squared shares of the rows, and 1 for equal sizes. */
  val imbalance: Double = stats.imbalance(numCenters)

  /** This has the cost at the start of each iteration, or for `BalancedKMeans` at its end. */
  val costHistory: Array[Double] = stats.costHistory

  /**
   * This counts the rows that changed cluster in each iteration, and in the first all rows. It is
   * -1 where the memory budget had no room for the rows' labels.
   */
  val movedRows: Array[Long] = stats.movedRows

  /** This has the final cost of each of the `numRestarts` runs. */
  val runCosts: Array[Double] = stats.runCosts

  /** Names the phases that the fit went through, in order. */
  def phases: Array[String] = execution.phaseSeconds.map(_._1).toArray

  /** Returns the wall time of each of `phases`, as the driver saw it. */
  def phaseSeconds: Array[Double] = execution.phaseSeconds.map(_._2).toArray

  /** Returns `ucx`, `tls`, `driver`, or `none` on one executor. Several are joined by `+`. */
  def exchange: String = execution.exchange

  /** Names what carried the last round: one of UCX's transports, `tls/tcp`, `spark` or `none`. */
  def transport: String = execution.transport

  def numExecutors: Int = execution.ranks
  def numThreads: Int = execution.threads
  def instructionSet: String = execution.instructionSet

  /** Returns the share of the iterations' row-to-centre distances that pruning spared, or NaN. */
  def skippedShare: Double = execution.skippedShare

  /** Returns the most native memory that one executor held at once, including that of concurrent fits. */
  def peakBytes: Long = execution.peakBytes

  /** Counts the bytes of rows that went to disk, over all executors. */
  def spilledBytes: Long = execution.spilledBytes

  /** Describes each lost executor, broken link or changed input that the fit recovered from. */
  def recoveries: Array[String] = execution.recoveries.toArray

  /** Says why MLlib trained the model, and is empty if Firesteel did. */
  def fallbackReason: String = execution.fallbackReason

  /** Returns an HTML fragment that needs no script, style sheet or network. */
  def toHtml: String = page.html

  override def toString: String = page.text

  private def page: Page = KMeansPages.fit(algorithm, k, numCenters, stats, execution)
}

object FitReport {
  private val NotAsked = "the estimator was MLlib's own, and the agent did not take it over"

  private final case class Note(execution: ExecutionReport, costHistory: Array[Double])

  // Summaries have no room for these. They serve as keys because a model's copies share theirs.
  private val notes = Collections.synchronizedMap(new WeakHashMap[ClusteringSummary, Note])
  private val whole = Collections.synchronizedMap(new WeakHashMap[ClusteringSummary, FitReport])

  /** Needs the model's summary. Like the summary, a report is not saved with the model. */
  def of(model: KMeansModel): FitReport = {
    def centers = model.clusterCenters.length
    Option(whole.get(model.summary))
      .getOrElse(fromNotes("K-means", model.summary, centers, model.summary.trainingCost))
  }

  /** A tree's report has no cost history, and its `numIter` counts the iterations of each level. */
  def of(model: BisectingKMeansModel): FitReport = {
    val leaves = model.clusterCenters.length
    fromNotes("Bisecting k-means", model.summary, leaves, model.summary.trainingCost)
  }

  /** A mixture's costs are minus its log-likelihood, and its report does not count moved rows. */
  def of(model: GaussianMixtureModel): FitReport =
    fromNotes("Gaussian mixture", model.summary, model.weights.length, -model.summary.logLikelihood)

  /**
   * Returns the report of the one `KMeansModel` among a pipeline's stages, at any depth, or else of
   * its one other clustering model.
   */
  def of(pipeline: PipelineModel): FitReport = {
    val (kMeans, others) = Clusterer.stagesOf(pipeline).partition(_.isInstanceOf[KMeansModel])
    val models = if (kMeans.nonEmpty) kMeans else others.filter(ofStage.isDefinedAt)
    if (models.size == 1) ofStage(models.head)
    else
      throw new IllegalArgumentException(
        s"FitReport.of needs a pipeline with one clustering model, but this one has ${models.size}. " +
          "Pass the model itself."
      )
  }

  private def ofStage: PartialFunction[Transformer, FitReport] = {
    case model: KMeansModel => of(model)
    case model: BisectingKMeansModel => of(model)
    case model: GaussianMixtureModel => of(model)
  }

  private def fromNotes(
      algorithm: String,
      summary: ClusteringSummary,
      numCenters: Int,
      cost: Double
  ): FitReport = {
    val Note(execution, history) =
      notes.getOrDefault(summary, Note(ExecutionReport.ofMllib(NotAsked), Array()))
    val stats = KMeansStats(cost, summary.numIter, summary.clusterSizes, history, Array(), Array())
    new FitReport(algorithm, summary.k, numCenters, stats, execution)
  }

  private[clustering] def note(
      summary: ClusteringSummary,
      execution: ExecutionReport,
      costHistory: Array[Double] = Array()
  ): Unit = notes.put(summary, Note(execution, costHistory))

  private[clustering] def note(
      algorithm: String,
      summary: ClusteringSummary,
      outcome: KMeansOutcome
  ): Unit = {
    import outcome.{centers, execution, stats}
    whole.put(summary, new FitReport(algorithm, summary.k, centers.length, stats, execution))
  }
}
