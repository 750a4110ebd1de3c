package org.apache.spark.mllib.clustering

import org.apache.spark.mllib.linalg.Vector

/** Computes a row's cost with MLlib's package-private distances. It is not public API. */
final class FiresteelCosts(model: KMeansModel) {
  private val measure = DistanceMeasure.decodeFromString(model.distanceMeasure)
  private val centers = model.clusterCenters.map(new VectorWithNorm(_))

  /** Without the row's `label`, every centre is tried. */
  def of(row: Vector, label: Option[Int]): Double =
    measure.pointCost(label.fold(centers)(known => Array(centers(known))), new VectorWithNorm(row))
}
