package firesteel.ml

import org.apache.spark.ml.clustering.KMeansModel

/** Holds the parts of a fit's result by which two fits are compared. */
final case class Fitted(centers: Seq[Array[Double]], cost: Double, numIter: Int, sizes: Seq[Long]) {

  /** Names the first difference. Counts must be equal, and the cost and each coordinate within 1e-9. */
  def differenceFrom(other: Fitted): Option[String] = {
    def unequal[T](what: String, a: T, b: T) = if (a == b) None else Some(s"$what: $a against $b")
    def apart(what: => String, a: Double, b: Double) =
      if (Fitted.close(a, b)) None else Some(s"$what: $a against $b")
    def coordinates = for {
      ((a, b), center) <- centers.iterator.zip(other.centers.iterator).zipWithIndex
      column <- a.indices.iterator
      difference <- apart(s"centre $center, column $column", a(column), b(column)).iterator
    } yield difference

    unequal("centres", centers.map(_.length), other.centers.map(_.length))
      .orElse(unequal("numIter", numIter, other.numIter))
      .orElse(unequal("clusterSizes", sizes.toList, other.sizes.toList))
      .orElse(coordinates.find(_ => true))
      .orElse(apart("cost", cost, other.cost))
  }
}

object Fitted {
  def apply(model: KMeansModel): Fitted = Fitted(
    model.clusterCenters.map(_.toArray).toVector,
    model.summary.trainingCost,
    model.summary.numIter,
    model.summary.clusterSizes.toVector
  )

  private def close(a: Double, b: Double): Boolean =
    a.compare(b) == 0 || (a - b).abs <= 1e-9 * math.min(a.abs, b.abs)
}
