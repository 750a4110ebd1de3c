package firesteel.ml.clustering.kmeans

import org.apache.spark.ml.linalg.Vectors

import firesteel.Logging.Log
import firesteel.jni.Progress
import firesteel.ml.common.{DriverHeap, FitInput, Refusal}
import firesteel.runtime.DistributedRows
import firesteel.runtime.load.RowRules

/** Runs k-means on the native runtime. */
private[firesteel] object KMeansTrainer {

  /** Hears of a training's progress, on the thread that runs it. */
  private[firesteel] trait Listener {

    /** Announces a run of one of the specs. Both numbers count from 0. */
    def starting(specIndex: Int, run: Int): Unit
    def reached(progress: Progress): Unit
  }

  /** Loads the rows once, trains for each spec, and frees the rows. */
  def train(input: FitInput, specs: Seq[KMeansSpec], listener: Listener): Seq[KMeansOutcome] =
    input.load(specs.head.api, rulesFor(specs), listener.reached) { rows =>
      requireHeap(rows, specs)
      specs.zipWithIndex.toList.map { case (spec, index) =>
        val outcome = bestRun(rows, spec, listener.starting(index, _))
        import outcome.{execution, stats}
        Log.info(s"Firesteel k-means: $rows k=${spec.k} iterations=${stats.numIter} $execution")
        outcome
      }
    }

  private def rulesFor(specs: Seq[KMeansSpec]): RowRules = Refusal.of {
    val widest = specs.maxBy(_.k)
    val maxColumns = KMeansLibrary.get.maxColumns(widest.k)
    if (widest.withSilhouette) KMeansLibrary.get.checkScorable(widest.k)
    val limit = s"With k = ${widest.k}, rows may have at most $maxColumns columns"
    RowRules(needsDirection = widest.isCosine, maxColumns, limit)
  }

  /** The heap must hold every spec's centres, and one more set while restarts are compared. */
  private def requireHeap(rows: DistributedRows, specs: Seq[KMeansSpec]): Unit = {
    def count(spec: KMeansSpec) =
      if (spec.initialCenters.isEmpty) rows.rowCount.min(spec.k.toLong) else spec.k.toLong
    val centers = (specs ++ specs.filter(_.numRestarts > 1).sortBy(-_.k).take(1)).map(count).sum
    DriverHeap.require(centers * rows.columns * 8, s"$centers centers of ${rows.columns} columns")
  }

  /** Returns the first run that has the lowest cost. */
  private def bestRun(
      rows: DistributedRows,
      spec: KMeansSpec,
      starting: Int => Unit
  ): KMeansOutcome = {
    val runs = for ((seed, run) <- spec.seeds.zipWithIndex) yield {
      starting(run)
      runOnce(rows, spec.copy(seed = seed))
    }
    val best = runs.reduceLeft { (best, next) =>
      val kept = if (next.stats.cost < best.stats.cost) next else best
      val stats = kept.stats.copy(runCosts = best.stats.runCosts :+ next.stats.cost)
      kept.copy(stats = stats, execution = next.execution)
    }
    rows.startNewReport()
    best
  }

  private def runOnce(rows: DistributedRows, spec: KMeansSpec): KMeansOutcome = {
    val library = KMeansLibrary.get
    val plan = Refusal.ofInput(rows) {
      library.trainKMeans(
        spec.k,
        spec.maxIter,
        spec.tol,
        spec.isCosine,
        spec.seed,
        spec.isHierarchical,
        spec.maxRowsPerCenter.getOrElse(0),
        spec.initMode == "random",
        spec.initSteps,
        spec.initialCenters.orNull,
        spec.withSilhouette,
        rows.partitionStats
      )
    }
    rows.run(library, plan) { done =>
      val (cost, costs, scores) = (library.cost(done), library.costs(done), library.scores(done))
      KMeansOutcome(
        centers = library.centres(done).map(Vectors.dense(_)),
        scores = KMeansScores(scores(0), scores(1), scores(2), weights = scores.drop(3)),
        stats = KMeansStats(
          cost = cost,
          numIter = costs.length,
          clusterSizes = library.sizes(done),
          costHistory = costs,
          movedRows = library.movedRows(done),
          runCosts = Array(cost)
        ),
        execution = rows.report
      )
    }
  }
}
