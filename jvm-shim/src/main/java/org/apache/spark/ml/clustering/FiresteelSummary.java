package org.apache.spark.ml.clustering;

import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * This summary is given its cluster sizes. It plans its predictions only when
 * asked, since that can take a tenth of a fast fit, and Scala cannot override a strict field to do so.
 * It is not public API.
 */
public final class FiresteelSummary extends KMeansSummary {
  private static final long serialVersionUID = 1L;

  private final KMeansSummary stock;
  private final long[] sizes;
  private final transient Supplier<Dataset<Row>> predict;
  private transient Dataset<Row> planned;

  FiresteelSummary(KMeansSummary stock, long[] sizes, Supplier<Dataset<Row>> predict) {
    super(
        null,
        stock.predictionCol(),
        stock.featuresCol(),
        stock.k(),
        stock.numIter(),
        stock.trainingCost());
    this.stock = stock;
    this.sizes = sizes;
    this.predict = predict;
  }

  @Override
  public synchronized Dataset<Row> predictions() {
    if (planned == null) {
      planned = predict.get();
    }
    return planned;
  }

  @Override
  public long[] clusterSizes() {
    return sizes;
  }

  /** {@code transform} sends the model and its summary to executors that may not have this jar. */
  private Object writeReplace() {
    // Stock's lazy sizes cannot be counted afterwards, since the rows are transient.
    return FiresteelModels$.MODULE$.withSizes(stock, sizes);
  }
}
