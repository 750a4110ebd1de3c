package firesteel.ml.clustering.bisecting

import scala.annotation.tailrec
import scala.collection.mutable

import org.apache.spark.SparkContext
import org.apache.spark.mllib.clustering.{BisectingKMeansModel, FiresteelTree}

import firesteel.Logging.Log
import firesteel.jni.{Progress, Scope}
import firesteel.ml.common.{DriverHeap, Refusal}
import firesteel.runtime.DistributedRows
import firesteel.runtime.conf.Settings
import firesteel.runtime.driver.ExecutionReport
import firesteel.runtime.load.{RowRules, RowSource}
import firesteel.runtime.rpc.Algorithm

/** `sizes` has the rows that are predicted to belong to each leaf, if they were asked for. */
private[firesteel] final case class BisectingOutcome(
    model: BisectingKMeansModel,
    sizes: Array[Long],
    execution: ExecutionReport
)

/** Grows one tree on loaded rows, a level at a time. */
private[firesteel] final class BisectingTrainer private (
    context: SparkContext,
    rows: DistributedRows,
    tree: Long,
    spec: BisectingSpec,
    withSizes: Boolean
) {
  import BisectingTrainer._

  private val library = BisectingLibrary.get
  private val nodes = mutable.ArrayBuffer.empty[Node]

  private val divisions = new Divisions(
    spec,
    rows.rowCount,
    if (context.getConf.contains("spark.default.parallelism")) context.defaultParallelism
    else rows.partitionRows.length
  )

  private def train(): BisectingOutcome = {
    requireHeap()
    run(library.root(tree))
    grow()
    if (withSizes && library.counts(tree).isEmpty) run(library.count(tree))
    outcome(library.counts(tree))
  }

  private def requireHeap(): Unit = {
    val centers = 2 * rows.rowCount.min(spec.k.toLong)
    DriverHeap.require(centers * rows.columns * 8, s"$centers centers of ${rows.columns} columns")
  }

  private def run(plan: Long): Unit = rows.run(BisectingAlgorithm, plan)(library.add(tree, _))

  @tailrec private def grow(): Unit = {
    val parents = divisions.next(readNewest())
    if (parents.nonEmpty) {
      val thenCount = withSizes && divisions.areUsedUp
      run(library.divide(tree, parents.map(_.position).toArray, spec.maxIter, thenCount))
      grow()
    }
  }

  private def readNewest(): Seq[Node] =
    for (position <- nodes.length until library.nodeCount(tree)) yield {
      val facts = library.facts(tree, position)
      val index = nodes.lift(facts(0).toInt).fold(1L)(2 * _.index + facts(1).toLong)
      nodes += Node(position, index, size = facts(2).toLong, cost = facts(3))
      nodes.last
    }

  private def outcome(counts: Array[Long]): BisectingOutcome = {
    val clusters = nodes.map { node =>
      val (center, norm) =
        (library.centre(tree, node.position), library.facts(tree, node.position)(4))
      val predicted = counts.lift(node.position).getOrElse(0L)
      node.index -> FiresteelTree.Cluster(center, norm, node.size, node.cost, predicted)
    }
    val (model, sizes) = FiresteelTree.build(clusters.toMap, spec.distanceMeasure)
    BisectingOutcome(model, sizes.padTo(if (withSizes) spec.k else 0, 0L), rows.report)
  }
}

private[firesteel] object BisectingTrainer {

  /** Loads the rows, trains, and frees the rows. */
  def train(
      context: SparkContext,
      settings: Settings,
      spec: BisectingSpec,
      withSizes: Boolean,
      listener: Progress => Unit
  )(source: RowRules => RowSource): BisectingOutcome =
    DistributedRows.using(context, settings, "BisectingKMeans.fit", listener) {
      source(rulesFor(spec))
    } { rows =>
      val tree = Refusal.ofInput(rows) {
        BisectingLibrary.get.newTree(spec.k, spec.isCosine, spec.seed, rows.partitionStats)
      }
      val outcome =
        Scope.using(tree)(new BisectingTrainer(context, rows, _, spec, withSizes).train())
      Log.info(
        s"Firesteel bisecting k-means: rows=${rows.rowCount} columns=${rows.columns} " +
          s"k=${spec.k} leaves=${outcome.model.k} ${outcome.execution}"
      )
      outcome
    }

  private def rulesFor(spec: BisectingSpec): RowRules = {
    val most = Refusal.of(BisectingLibrary.get.maxColumns(spec.k))
    val limit = s"With k = ${spec.k}, BisectingKMeans cannot handle more than $most features"
    RowRules(needsDirection = spec.isCosine, most, limit)
  }

  private object BisectingAlgorithm extends Algorithm {
    override def loadPlan(bytes: Long): Long = BisectingLibrary.get.loadPlan(bytes)
  }
}
