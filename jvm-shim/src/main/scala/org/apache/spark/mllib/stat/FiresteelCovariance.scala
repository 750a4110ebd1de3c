package org.apache.spark.mllib.stat

import org.apache.spark.mllib.linalg.Matrix
import org.apache.spark.mllib.stat.correlation.PearsonCorrelation

/** Lets stock's own code go on from a covariance matrix. It is not public API. */
object FiresteelCovariance {

  /** Returns Pearson's correlations, and overwrites `covariance`. */
  def correlation(covariance: Matrix): Matrix =
    PearsonCorrelation.computeCorrelationMatrixFromCovariance(covariance)
}
