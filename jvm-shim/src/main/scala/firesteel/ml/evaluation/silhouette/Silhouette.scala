package firesteel.ml.evaluation.silhouette

import scala.util.Properties

import firesteel.Logging.Log
import firesteel.ml.common.{FitInput, Refusal}
import firesteel.runtime.failure.Unsupported
import firesteel.runtime.load.RowRules

/** Holds a silhouette and the shape of its input. The `value` is NaN if there is only one cluster. */
private[firesteel] final case class Silhouette(value: Double, columns: Int, clusters: Int)

private[firesteel] object Silhouette {

  /**
   * Stock's distance to a cluster without weight is NaN. Scala 2.13's `min` passes over that, but what
   * 2.12's gives depends on the order of a hash set.
   */
  private val StockSkipsWeightless = !Properties.versionNumberString.startsWith("2.12")

  /** Loads rows whose labels are the ids of their clusters, measures them, and frees them. */
  def measure(input: FitInput, isCosine: Boolean): Silhouette = {
    val library = SilhouetteLibrary.get
    val most = library.maxColumns()
    val rules = RowRules(needsDirection = isCosine, most, s"Rows may have at most $most columns")
    input.load("ClusteringEvaluator.evaluate", rules) { rows =>
      // The library objects only to partitions whose rows differ in length.
      val plan =
        Refusal.ofInput(rows)(library.evaluate(isCosine, StockSkipsWeightless, rows.partitionStats))
      rows.run(library, plan) { done =>
        Option(library.unsupported(done)).foreach(what => throw new Unsupported(what))
        Log.info(s"Firesteel silhouette: $rows clusters=${library.clusters(done)} ${rows.report}")
        Silhouette(library.silhouette(done), rows.columns, library.clusters(done))
      }
    }
  }
}
