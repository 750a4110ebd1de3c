package firesteel.ml.clustering.profile

import scala.collection.mutable

/** Holds a row near its cluster's centre. `cells` are those of the table's own columns. */
private[clustering] final case class TypicalRow(distance: Double, cells: Seq[Any])

/** Sums up some of one cluster's rows. Numbers and dates share one [[Moments]]. */
private[profile] final class ClusterTally(numbers: Int, vectorColumns: Int, categoryColumns: Int)
    extends Serializable {
  import ClusterTally._

  var rows: Long = 0
  val squaredDistance: Moments = new Moments(1)
  val scalars: Moments = new Moments(numbers)

  /** Each is empty before the column's first vector. */
  val vectors: Array[Option[Moments]] = Array.fill(vectorColumns)(None)

  /** These maps give the total weight of each category, for each column of categories. */
  val categories: Array[mutable.Map[String, Double]] =
    Array.fill(categoryColumns)(mutable.HashMap.empty)

  /** This counts the rows that are not null, for each column of categories. */
  val filled: Array[Long] = new Array(categoryColumns)

  /** These columns have proved too varied to describe. */
  val droppedVectors: mutable.Set[Int] = mutable.Set.empty
  val droppedCategories: mutable.Set[Int] = mutable.Set.empty

  /** These rows are in order of distance, and of two that tie the earlier comes first. */
  var typical: List[TypicalRow] = Nil
  private var typicalBelow = Double.PositiveInfinity

  def wouldBeTypical(distance: Double): Boolean = distance < typicalBelow

  def offer(row: TypicalRow): Unit = if (wouldBeTypical(row.distance)) {
    val (nearer, further) = typical.span(_.distance <= row.distance)
    typical = (nearer ::: row :: further).take(TypicalRows)
    if (typical.size == TypicalRows) typicalBelow = typical.last.distance
  }

  def addCategory(column: Int, value: String, weight: Double): Unit =
    categories(column)(value) = categories(column).getOrElse(value, 0.0) + weight

  def dropVector(column: Int): Unit = {
    droppedVectors += column
    vectors(column) = None
  }

  def dropCategory(column: Int): Unit = {
    droppedCategories += column
    categories(column) = mutable.HashMap.empty
  }

  /** Takes in later rows, and leaves `other` as it is. */
  def merge(other: ClusterTally, mostCategories: Int): this.type = {
    rows += other.rows
    for (column <- filled.indices) filled(column) += other.filled(column)
    squaredDistance.merge(other.squaredDistance)
    scalars.merge(other.scalars)
    other.typical.foreach(offer)
    other.droppedVectors.foreach(dropVector)
    other.droppedCategories.foreach(dropCategory)
    for (column <- vectors.indices if !droppedVectors(column); more <- other.vectors(column)) {
      val own = vectors(column).getOrElse(new Moments(more.width))
      if (own.width == more.width) vectors(column) = Some(own.merge(more)) else dropVector(column)
    }
    for (column <- categories.indices if !droppedCategories(column)) {
      for ((value, weight) <- other.categories(column)) addCategory(column, value, weight)
      if (categories(column).size > mostCategories) dropCategory(column)
    }
    this
  }
}

private[profile] object ClusterTally {
  val TypicalRows: Int = 3
}
