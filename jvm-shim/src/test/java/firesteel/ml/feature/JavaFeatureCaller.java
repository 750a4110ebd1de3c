package firesteel.ml.feature;

import firesteel.ml.stat.Correlation;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Compiles only if Java sees Firesteel's types through setters and static methods. */
final class JavaFeatureCaller {
  private JavaFeatureCaller() {}

  static PCA pca(String path) {
    return PCA.load(path).setK(1).setInputCol("features").setOutputCol("reduced");
  }

  static StandardScaler scaler(String path) {
    return StandardScaler.load(path).setWithMean(true).setWithStd(true).setInputCol("features");
  }

  static ProductQuantizerModel quantizer(String path, Dataset<Row> rows) {
    ProductQuantizer quantizer = ProductQuantizer.load(path).setSeed(1).setCellCol("");
    return quantizer.setNumSubspaces(quantizer.getNumSubspaces()).fit(rows).setOutputCol("bytes");
  }

  static Dataset<Row> correlations(Dataset<Row> rows) {
    return Correlation.corr(rows, "features");
  }
}
