package firesteel.ml.clustering.profile

import scala.collection.mutable

import org.apache.spark.sql.Row

import firesteel.sql.nearest.{Centers, Distances}

/**
 * Says where each kind of column lies in the rows that are tallied. Their first three fields are the
 * cluster, the features and the weight.
 *
 * @param widestVector a wider vector column is dropped, like one with over `mostCategories` values
 */
private[profile] final case class TallyLayout(
    own: Array[Int],
    scalars: Array[Int],
    vectors: Array[Int],
    categories: Array[Int],
    widestVector: Int,
    mostCategories: Int
) {
  def newTally: ClusterTally = new ClusterTally(scalars.length, vectors.length, categories.length)
}

/** Tallies the rows of one partition by cluster. */
private[profile] final class PartitionTally(layout: TallyLayout, centers: Centers) {
  private val tallies = new Array[ClusterTally](centers.count)
  private val distances = new Distances(centers)
  private val seen = layout.categories.map(_ => mutable.HashSet.empty[String])

  def add(row: Row): Unit = {
    val cluster = row.getInt(0)
    if (tallies(cluster) == null) tallies(cluster) = layout.newTally
    val tally = tallies(cluster)
    val weight = if (row.isNullAt(2)) Double.NaN else row.getDouble(2)
    require(
      weight >= 0 && !weight.isInfinite,
      s"Weights MUST NOT be Null, NaN, negative or infinite, but got ${row.get(2)}"
    )
    tally.rows += 1
    if (weight > 0) {
      addDistance(tally, row, cluster, weight)
      for (at <- layout.scalars.indices) row.get(layout.scalars(at)) match {
        case number: Number => tally.scalars.add(at, number.doubleValue, weight)
        case _ =>
      }
      for (at <- layout.vectors.indices) addVector(tally, at, row.get(layout.vectors(at)), weight)
      for (at <- layout.categories.indices if !isTooVaried(at)) {
        Option(row.get(layout.categories(at))).map(_.toString).foreach { value =>
          seen(at) += value
          tally.filled(at) += 1
          tally.addCategory(at, value, weight)
        }
      }
    }
  }

  /** Returns the number and the tally of each cluster that has rows in this partition. */
  def result: Iterator[(Int, ClusterTally)] =
    tallies.indices.iterator.filter(tallies(_) != null).map { cluster =>
      val tally = tallies(cluster)
      tally.vectors.foreach(_.foreach(_.settle()))
      seen.indices.filter(isTooVaried).foreach(tally.dropCategory)
      cluster -> tally
    }

  private def isTooVaried(category: Int): Boolean = seen(category).size > layout.mostCategories

  private def addDistance(tally: ClusterTally, row: Row, cluster: Int, weight: Double): Unit =
    for (features <- Centers.asVector(row.get(1)) if distances.set(features)) {
      distances.measure(cluster, cluster)
      val distance = centers.distanceOf(distances.firstCost)
      tally.squaredDistance.add(0, distance * distance, weight)
      if (tally.wouldBeTypical(distance)) {
        tally.offer(TypicalRow(distance, layout.own.toVector.map(row.get)))
      }
    }

  private def addVector(tally: ClusterTally, column: Int, value: Any, weight: Double): Unit =
    if (!tally.droppedVectors(column)) for (vector <- Centers.asVector(value)) {
      if (tally.vectors(column).isEmpty && vector.size <= layout.widestVector) {
        tally.vectors(column) = Some(new Moments(vector.size))
      }
      val moments = tally.vectors(column).filter(_.width == vector.size)
      moments.fold(tally.dropVector(column))(_.add(vector, weight))
    }
}
