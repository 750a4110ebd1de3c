package firesteel.ml.stat.moments

/**
 * Keeps each column's count of values, their mean, and the sum of their squared distances from it.
 *
 * It follows Welford's and Chan's updates, as MLlib does. Equal values never move their mean, so a
 * constant column has exactly zero variance. The zeros of sparse rows are counted in at the end.
 */
private[moments] final class RunningMoments private (
    private val counts: Array[Double],
    private val means: Array[Double],
    private val squares: Array[Double]
) extends Serializable {

  def this(columns: Int) = this(new Array(columns), new Array(columns), new Array(columns))

  def columns: Int = counts.length
  def isEmpty: Boolean = java.util.Arrays.stream(counts).allMatch(_ == 0)

  def add(column: Int, value: Double): Unit = {
    val step = value - means(column)
    counts(column) += 1
    means(column) += step / counts(column)
    squares(column) += step * (value - means(column))
  }

  def slice(from: Int, until: Int): RunningMoments = {
    def part(values: Array[Double]) = java.util.Arrays.copyOfRange(values, from, until.min(columns))
    new RunningMoments(part(counts), part(means), part(squares))
  }

  /** Adds the moments of other rows, for the slice of columns that starts at `first`. */
  def merge(first: Int, other: RunningMoments): Unit =
    for (index <- 0 until other.columns) if (other.counts(index) > 0) {
      val column = first + index
      val gap = other.means(index) - means(column)
      val share = other.counts(index) / (counts(column) + other.counts(index))
      squares(column) += other.squares(index) + counts(column) * share * gap * gap
      means(column) += share * gap
      counts(column) += other.counts(index)
    }

  def mean(rows: Long): Array[Double] =
    eachColumn(column => means(column) * (counts(column) / rows))

  /** Returns the sample standard deviations, which are zero for one row. */
  def std(rows: Long): Array[Double] = eachColumn { column =>
    val ofZeros = (rows - counts(column)) * (counts(column) / rows) * means(column) * means(column)
    math.sqrt((squares(column) + ofZeros).max(0) / (rows - 1).max(1))
  }

  private def eachColumn(value: Int => Double): Array[Double] = {
    val values = new Array[Double](columns)
    for (column <- 0 until columns) values(column) = value(column)
    values
  }
}
