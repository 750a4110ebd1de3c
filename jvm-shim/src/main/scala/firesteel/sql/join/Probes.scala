package firesteel.sql.join

import scala.collection.mutable

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}

/** Visits a row's `count` nearest cells, in which a sample found the share `recall` of its matches. */
private[join] final class Probes(val cells: Cells, val count: Int, val recall: Double)
    extends Route {
  override protected def trace(search: Search, points: Array[Point], measure: Measure)(
      visit: (Int, Int) => Unit
  ): Unit = for (first <- points.indices by Searches.BatchRows) {
    val ranks = search.rank(points.slice(first, first + Searches.BatchRows), count)
    for (at <- 0 until ranks.length / 2) visit(first + at / count, ranks(2 * at).toInt)
  }
}

private[join] object Probes {

  /** Returns how many left rows to measure. Within a distance, many of them may have no match. */
  def sampleSize(spec: JoinSpec): Long =
    ((10 / (1 - spec.recall)).max(1000) * (if (spec.maxDistance.isEmpty) 1 else 6)).toLong

  /**
   * Joins the `sample` exactly, and returns the fewest probes that reach the recall, less the sample's
   * error. It returns nothing if `most` are not enough, or if the sample has too few matches to tell.
   */
  def measure(
      cells: Cells,
      sample: RDD[UnsafeRow],
      chunks: RDD[UnsafeRow],
      most: Int,
      join: JoinTasks
  ): Option[Probes] = {
    val queries = Shuffles
      .cross(sample, chunks) { (rows, right) =>
        ranksOfMatches(rows.map(_.copy()).toArray, right().map(Chunk.decode(_, join)), cells, join)
      }
      .collect()
    def matchesWithin(probes: Int) = queries.map { pairs =>
      (pairs.indices by 2).filter(pairs(_) < probes).map(at => pairs(at + 1)).sum.toDouble
    }
    val all = matchesWithin(cells.count)
    (1 to most).iterator
      .flatMap { probes =>
        val found = matchesWithin(probes)
        val recall = found.sum / all.sum
        // The matches of one row go together, so the standard error is that of a ratio over rows.
        val residuals = found.indices.map(at => found(at) - recall * all(at))
        val error =
          (2 * math.sqrt(residuals.map(it => it * it).sum) / all.sum).max(3.0 / all.length)
        if (recall - error >= join.spec.recall) Some(new Probes(cells, probes, recall)) else None
      }
      .find(_ => true)
  }

  /** Gives for each row that has matches pairs of a cell's rank among its nearest, and a count. */
  private def ranksOfMatches(
      sample: Array[UnsafeRow],
      chunks: => Iterator[Chunk],
      cells: Cells,
      join: JoinTasks
  ): Iterator[Array[Long]] = {
    val (rows, ids) = join.id.fold((sample, Array.empty[UnsafeRow])) { id =>
      val tagOf = UnsafeProjection.create(Seq(id))
      sample.map(row => (row, tagOf(row).copy())).sortBy(_._2)(join.tags).unzip
    }
    val (points, searches) = (rows.map(join.left.in), new Searches(join))
    val counts = Array.fill(rows.length)(mutable.Map.empty[Int, Long].withDefaultValue(0L))
    for (
      found <- new Block(Block.Rows(points, ids), join, searches, cells.sketch)
        .search(chunks, None, _ => ())
      if found.tag != null
    ) {
      // A row's pair with itself is always found, and could outnumber the pairs that are wanted.
      if (found.score > 0 || join.spec.mostMatches.nonEmpty) counts(found.row)(found.cell) += 1
    }
    val measured = counts.indices.filter { row =>
      counts(row).nonEmpty && cells.fits(points(row), join.left, join.spec.measure)
    }
    val pairs = cells.searching(searches) { search =>
      measured.map { row =>
        val ranks = search.rank(Array(points(row)), cells.count)
        // Every row visits the rows that have no cell, and those get a rank of -1.
        def rankOf(cell: Int) = (0 until cells.count).indexWhere(at => ranks(2 * at) == cell)
        counts(row).toArray.flatMap { case (cell, count) => Array(rankOf(cell).toLong, count) }
      }
    }
    pairs.iterator.flatten
  }
}
