package firesteel.ml.clustering.bisecting

import scala.annotation.tailrec
import scala.collection.mutable

import org.apache.spark.SparkContext
import org.apache.spark.mllib.clustering.{BisectingKMeans, BisectingKMeansModel, FiresteelTree}

import firesteel.Logging.Log
import firesteel.jni.{Progress, Scope}
import firesteel.ml.common.{DriverHeap, FitInput, Refusal}
import firesteel.runtime.DistributedRows
import firesteel.runtime.driver.ExecutionReport
import firesteel.runtime.load.RowRules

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
    params: BisectingKMeans,
    withSizes: Boolean
) {
  private val library = BisectingLibrary.get
  private val nodes = mutable.ArrayBuffer.empty[Node]

  private val divisions = new Divisions(
    params,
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
    val centers = 2 * rows.rowCount.min(params.getK.toLong)
    DriverHeap.require(centers * rows.columns * 8, s"$centers centers of ${rows.columns} columns")
  }

  private def run(plan: Long): Unit = rows.run(library, plan)(library.add(tree, _))

  @tailrec private def grow(): Unit = {
    val parents = divisions.next(readNewest())
    if (parents.nonEmpty) {
      val thenCount = withSizes && divisions.areUsedUp
      val positions = parents.map(_.position).toArray
      run(library.divide(tree, positions, params.getMaxIterations, thenCount))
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
    val (model, sizes) = FiresteelTree.build(clusters.toMap, params.getDistanceMeasure)
    BisectingOutcome(model, sizes.padTo(if (withSizes) params.getK else 0, 0L), rows.report)
  }
}

private[firesteel] object BisectingTrainer {

  /** Loads the rows, trains, and frees the rows. */
  def train(
      input: FitInput,
      params: BisectingKMeans,
      withSizes: Boolean,
      listener: Progress => Unit
  ): BisectingOutcome = {
    val (k, isCosine) = (params.getK, params.getDistanceMeasure == "cosine")
    input.load("BisectingKMeans.fit", rulesFor(k, isCosine), listener) { rows =>
      val tree = Refusal.ofInput(rows) {
        BisectingLibrary.get.newTree(k, isCosine, params.getSeed, rows.partitionStats)
      }
      val outcome =
        Scope.using(tree)(new BisectingTrainer(input.context, rows, _, params, withSizes).train())
      import outcome.{execution, model}
      Log.info(s"Firesteel bisecting k-means: $rows k=$k leaves=${model.k} $execution")
      outcome
    }
  }

  private def rulesFor(k: Int, isCosine: Boolean): RowRules = {
    val most = Refusal.of(BisectingLibrary.get.maxColumns(k))
    val limit = s"With k = $k, BisectingKMeans cannot handle more than $most features"
    RowRules(needsDirection = isCosine, most, limit)
  }
}
