package firesteel.sql.join

/**
 * Says in which of the stored `partitions` the rows of a cell lie. Each cell has so many `parts`, and the
 * rows without a cell lie in one more partition, unless there are no cells.
 */
private[join] final case class Placement(partitions: Int, parts: Option[Int]) {
  def total: Int = partitions + parts.size

  def partitionsOf(cell: Int): Seq[Int] = parts.toList.flatMap(0 until _).map(of(cell, _))

  def of(cell: Int, hash: Int): Int = parts match {
    case None => hash
    case Some(_) if cell == RightRow.NoCell => partitions
    case Some(count) => (cell * count + Math.floorMod(hash, count)) % partitions
  }
}
