package firesteel.ml.clustering.kmeans

import org.apache.spark.ml.clustering.KMeans

/** Holds the params of one training, by MLlib's names. Only `BalancedKMeans` has `maxRowsPerCenter`. */
private[firesteel] final case class KMeansSpec(
    k: Int,
    maxIter: Int,
    tol: Double,
    initMode: String,
    initSteps: Int,
    distanceMeasure: String,
    seed: Long,
    initialCenters: Option[Array[Array[Double]]],
    numRestarts: Int = 1,
    isHierarchical: Boolean = false,
    maxRowsPerCenter: Option[Int] = None,
    withSilhouette: Boolean = false
) {
  def api: String = if (maxRowsPerCenter.isEmpty) "KMeans.fit" else "BalancedKMeans.fit"
  def isCosine: Boolean = distanceMeasure == "cosine"

  /** Returns the seed of each run. The first is MLlib's, so restarts never end above its cost. */
  def seeds: Iterator[Long] = Iterator.range(0, numRestarts).map(seed + _)

  /** Refuses what can be seen to be wrong before any row is read. */
  private def validated: KMeansSpec = {
    for (centers <- initialCenters) {
      refuseIf(centers.length != k)(
        s"There must be k = $k initial centers, but there are ${centers.length}. " +
          "Setting initialCenters does not set k"
      )
      refuseIf(numRestarts > 1)(
        s"numRestarts is $numRestarts, but every run from initialCenters would be the same"
      )
      for ((center, index) <- centers.zipWithIndex) {
        refuseIf(center.length != centers.head.length)(
          s"Initial center $index has length ${center.length}, " +
            s"but center 0 has length ${centers.head.length}"
        )
        refuseIf(!center.forall(java.lang.Double.isFinite(_)))(
          s"Initial center $index holds NaN or Infinity"
        )
        refuseIf(isCosine && center.forall(_ == 0))(
          s"Cosine distance is not defined for zero-length vectors. Initial center $index is one"
        )
      }
    }
    this
  }

  private def refuseIf(isWrong: Boolean)(problem: => String): Unit =
    if (isWrong) throw new IllegalArgumentException(problem)
}

private[firesteel] object KMeansSpec {

  /** Firesteel's own params have their defaults if `estimator` is of stock's class. */
  def of(estimator: KMeans): KMeansSpec = {
    def own[T](name: String): Option[T] =
      if (estimator.hasParam(name)) estimator.get(estimator.getParam(name)).map(_.asInstanceOf[T])
      else None
    KMeansSpec(
      k = estimator.getK,
      maxIter = estimator.getMaxIter,
      tol = estimator.getTol,
      initMode = estimator.getInitMode,
      initSteps = estimator.getInitSteps,
      distanceMeasure = estimator.getDistanceMeasure,
      seed = estimator.getSeed,
      initialCenters = own[Array[Array[Double]]]("initialCenters"),
      numRestarts = own[Int]("numRestarts").getOrElse(1),
      isHierarchical = own[String]("seeding").contains("hierarchical")
    ).validated
  }
}
