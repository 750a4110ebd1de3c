package org.apache.spark.ml.clustering;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * A summary that plans its predictions only when asked, since that can take a tenth of a fast fit.
 * Scala cannot override a strict field so. Not part of Firesteel's API.
 */
public abstract class FiresteelDeferredSummary extends KMeansSummary {
  private static final long serialVersionUID = 1L;

  protected FiresteelDeferredSummary(KMeansSummary rest) {
    super(
        null,
        rest.predictionCol(),
        rest.featuresCol(),
        rest.k(),
        rest.numIter(),
        rest.trainingCost());
  }

  protected abstract Dataset<Row> plannedPredictions();

  @Override
  public Dataset<Row> predictions() {
    return plannedPredictions();
  }
}
