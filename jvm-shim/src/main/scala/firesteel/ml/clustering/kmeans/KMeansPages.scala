package firesteel.ml.clustering.kmeans

import firesteel.ml.common.{ExecutionPage, Page}
import firesteel.ml.common.Formats._
import firesteel.ml.common.Page.Table
import firesteel.runtime.driver.ExecutionReport

/** Lays out the report of a fit or of a search for k. */
private[clustering] object KMeansPages {

  def search(choice: KChoice, isCosine: Boolean): Page = {
    val rows = choice.candidates.zip(choice.outlierSplits).map { case (candidate, isOutlierSplit) =>
      import candidate.{scores, summary}
      Seq(
        count(summary.k) + (if (isOutlierSplit) "*" else ""),
        cost(summary.trainingCost),
        count(summary.numIter),
        count(candidate.smallestSize),
        score(scores.daviesBouldin),
        cost(scores.calinskiHarabasz),
        score(scores.silhouette)
      )
    }
    val columns = Seq("k", "Cost", "Iterations", "Smallest cluster", "Davies-Bouldin") ++
      Seq("Calinski-Harabasz", if (isCosine) "Silhouette (cosine)" else "Silhouette (squared)")
    val silhouettes = choice.candidates.map(_.scores.silhouette)
    def kOf(index: Int) = s"k = ${choice.candidates(index).summary.k}"
    val verdict =
      if (silhouettes(choice.best).isNaN) "No model has two clusters"
      else if (choice.best == choice.highest) s"The highest silhouette is at ${kOf(choice.best)}"
      else s"Passing over those marked *, the highest silhouette is at ${kOf(choice.best)}"
    val notes = Seq(
      Some("* This k only isolates a few outliers.").filter(_ =>
        choice.outlierSplits.contains(true)
      ),
      Some("A lower Davies-Bouldin score is better, and so are higher values of the other two."),
      Some(
        "The silhouette is Spark's, from squared distances, and reads higher than scikit-learn's."
      ).filter(_ => !isCosine),
      choice.warning.map("Warning: " + _)
    )
    Page("A search for k", Nil, Seq(Table(verdict, columns, rows, silhouettes)), notes.flatten)
  }

  def fit(
      algorithm: String,
      k: Int,
      numCenters: Int,
      stats: KMeansStats,
      execution: ExecutionReport
  ): Page = {
    val skipped = execution.skippedShare
    val distances = "Distances skipped" -> (if (skipped.isNaN) "-" else percent(skipped))
    val sizes = clusters(stats.clusterSizes.toVector.take(numCenters))
    val tables = Seq(iterations(stats), sizes, ExecutionPage.phases(execution))
    val fewer = s"The fit found only ${counted(numCenters.toLong, "distinct center")}."
    Page(
      s"$algorithm with k = $k",
      result(stats, numCenters) ++ ExecutionPage.facts(execution, distances),
      tables.filter(_.rows.nonEmpty),
      Seq(fewer).filter(_ => numCenters < k)
    )
  }

  private def result(stats: KMeansStats, numCenters: Int): Seq[(String, String)] = {
    val runs = stats.runCosts
    def others =
      s", the lowest of ${runs.length} runs; the highest was ${cost(runs.reduce(_ max _))}"
    Seq(
      "Rows" -> count(stats.clusterSizes.sum),
      "Cost" -> (cost(stats.cost) + (if (runs.length > 1) others else "")),
      "Iterations" -> count(stats.numIter),
      "Imbalance" -> score(stats.imbalance(numCenters))
    )
  }

  private def iterations(stats: KMeansStats): Table = {
    val rows = stats.costHistory.indices.map { index =>
      val moved = stats.movedRows.lift(index).map(rows => if (rows < 0) "?" else count(rows))
      Seq(count(index + 1), cost(stats.costHistory(index))) ++ moved
    }
    val columns = Seq("Iteration", "Cost") ++ stats.movedRows.take(1).map(_ => "Moved rows")
    Table("Convergence", columns, rows, stats.movedRows.toSeq.map(_.toDouble))
  }

  private def clusters(sizes: Vector[Long]): Table = {
    val total = sizes.sum.toDouble
    val rows = sizes.zipWithIndex.map { case (size, cluster) =>
      Seq(cluster.toString, count(size), percent(size / total))
    }
    Table("Cluster sizes", Seq("Cluster", "Rows", "Share"), rows, sizes.map(_.toDouble))
  }
}
