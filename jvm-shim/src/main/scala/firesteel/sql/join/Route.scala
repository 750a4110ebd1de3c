package firesteel.sql.join

import java.util.BitSet

/** Says which cells a left row visits. */
private[join] abstract class Route extends Serializable {
  def cells: Cells

  /** Is what a left row's visits and its sketch take of the heap. */
  def rowBytes: Int = cells.count / 8 + cells.sketchBytes

  /** Calls `visit` with the number of each point and each of its cells. */
  protected def trace(search: Search, points: Array[Point], measure: Measure)(
      visit: (Int, Int) => Unit
  ): Unit

  /** Returns the left `points` that visit each cell, or nothing if the library has failed. */
  def visitors(
      points: Array[Point],
      join: JoinTasks,
      searches: Searches
  ): Option[Int => Array[Int]] = {
    val (placed, others) = points.indices.filter(points(_) != null).toArray.partition { row =>
      cells.fits(points(row), join.left, join.spec.measure)
    }
    val sets = Array.fill(cells.count)(new BitSet(points.length))
    for (set <- sets; row <- others) set.set(row)
    cells.searching(searches) { search =>
      trace(search, placed.map(points), join.spec.measure)((at, cell) => sets(cell).set(placed(at)))
      (cell: Int) => sets(cell).stream.toArray
    }
  }
}
