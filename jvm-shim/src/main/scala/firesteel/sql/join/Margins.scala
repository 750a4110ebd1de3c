package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow

import firesteel.sql.nearest.Shared

/**
 * Visits every cell that may have a row within a distance ε, so the join stays exact.
 *
 * Let x lie in the cell of centre a, and y in that of b. A row's *margin* is how much further it is
 * from the other centre than from its own, in squared distances. The two margins add up to
 * 2 (x − y)·(a − b), which is at most 2 ε ‖a − b‖ for a pair within ε. So x visits b only if its
 * margin is at most that, less the least margin of any row of b. If y also visits x, it is enough that
 * the row of the lesser margin does so, and that margin is at most half.
 *
 * @param limits gives for each a the limit of each b, as a cost
 */
private[join] final class Margins(val cells: Cells, limits: Int => Array[Double]) extends Route {
  override protected def trace(search: Search, points: Array[Point], measure: Measure)(
      visit: (Int, Int) => Unit
  ): Unit = {
    val nearest = search.rank(points, 1)
    def ownCost(at: Int) =
      nearest(2 * at + 1) * (1 + Margins.Slack) + 2 * measure.allowance(points(at))
    for {
      (cell, members) <- points.indices.groupBy(at => nearest(2 * at).toInt)
      ofCells = limits(cell)
      batch <- members.toArray.grouped(Searches.BatchRows)
    } {
      val found = search.within(batch.map(points), batch.map(ownCost), ofCells, Searches.Unsettled)
      for (at <- found.indices by 3) visit(batch(found(at).toInt), found(at + 1).toInt)
    }
  }
}

private[join] object Margins {

  /** This is far more than the rounding of any sum of a few thousand terms. */
  private final val Slack = 1e-9

  /**
   * Holds for any right rows, since no margin is negative.
   *
   * @param isMutual tells whether either row of a pair may visit the other, as in a join with itself
   */
  def ofAny(cells: Cells, distance: Double, measure: Measure, isMutual: Boolean): Margins = {
    lazy val centers = cells.centers.map(Point.dense)
    val share = if (isMutual) 0.5 else 1
    new Margins(cells, own => centers.map(limit(centers(own), _, distance, measure, share, 0)))
  }

  /** Finds the least margins of the encoded `chunks`. */
  def of(cells: Cells, chunks: RDD[UnsafeRow], distance: Double, join: JoinTasks): Margins = {
    val ofChunks = chunks.mapPartitions { encoded =>
      val searches = new Searches(join)
      val centers = cells.centers.map(center => Point.dense(center :+ 0.0))
      for (chunk <- encoded.map(Chunk.decode(_, join)) if chunk.cell != RightRow.NoCell)
        yield (chunk.cell, limitsOf(chunk, centers, distance, join, searches))
    }
    val ofCells = ofChunks
      .reduceByKey((a, b) => Array.tabulate(a.length)(at => a(at).max(b(at))), 1)
      .collectAsMap()
    val byCell = Array.tabulate(cells.count)(ofCells.get)
    val limits = Array.tabulate(cells.count)(own => byCell.map(_.fold(Double.MinValue)(_(own))))
    val shared = Shared(limits, chunks.context)
    new Margins(cells, shared.value(_))
  }

  /**
   * One more column puts all rows of the chunk equally far from their own centre. The row that is then
   * nearest to another centre has the least margin to it.
   *
   * @param centers have a zero in that column
   */
  private def limitsOf(
      chunk: Chunk,
      centers: Array[Point],
      distance: Double,
      join: JoinTasks,
      searches: Searches
  ): Array[Double] = {
    val (measure, own) = (join.spec.measure, centers(chunk.cell))
    val rows = chunk.points.map { point =>
      val row = new Array[Double](own.size)
      point.addTo(row, measure.isCosine)
      row
    }
    val costs = rows.map(Point.dense(_).squaredDistance(own))
    val most = costs.reduce(_ max _)
    for (at <- rows.indices) rows(at)(own.size - 1) = math.sqrt(most - costs(at))
    val nearest = searches.using(rows, isCosine = false)(_.rank(centers, 1))
    Array.tabulate(centers.length) { other =>
      nearest.fold(Double.PositiveInfinity) { found =>
        val least = found(2 * other + 1) * (1 - Slack) - most * (1 + Slack)
        limit(own, centers(other), distance, measure, 1, least)
      }
    }
  }

  /** Returns as a cost a `share` of the most that two margins add up to, less `least`. */
  private def limit(
      a: Point,
      b: Point,
      distance: Double,
      measure: Measure,
      share: Double,
      least: Double
  ): Double = {
    // Between unit vectors, the squared distance is twice the cost.
    val (unit, floor) = if (measure.isCosine) (2.0, Slack) else (1.0, 1e-300)
    val reach = 2 * math.sqrt(unit * measure.limit(distance, a.size)) * (1 + Slack)
    if (reach.isInfinite) reach
    else (share * reach * math.sqrt(a.squaredDistance(b)) - least) / unit + floor
  }
}
