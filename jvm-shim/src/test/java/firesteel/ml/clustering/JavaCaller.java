package firesteel.ml.clustering;

import static firesteel.ml.functions.non_null_array;
import static firesteel.ml.functions.unpack_floats;
import static org.apache.spark.sql.functions.col;

import java.io.IOException;
import java.util.List;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Uses the API as a Java program would. That it compiles without a cast is half of the test. */
public final class JavaCaller {
  private JavaCaller() {}

  static KMeansModel saveLoadAndFit(Dataset<Row> rows, String path) throws IOException {
    KMeans configured =
        new KMeans()
            .setK(2)
            .setMaxIter(5)
            .setTol(1e-3)
            .setInitMode("k-means||")
            .setInitSteps(3)
            .setDistanceMeasure("euclidean")
            .setSeed(1L)
            .setFeaturesCol("features")
            .setPredictionCol("cluster")
            .setWeightCol("")
            .setSolver("row")
            .setMaxBlockSizeInMB(1);
    KMeans copy = configured.copy(new ParamMap().put(configured.k().w(3)));
    copy.write().overwrite().save(path);
    KMeans loaded = KMeans.load(path);
    return loaded.fit(rows.withColumn("features", non_null_array(col("features"))));
  }

  public static Dataset<Row> unpack(Dataset<Row> rows) {
    return rows.withColumn("features", unpack_floats(col("features"), "float16"));
  }

  static FitReport explore(Dataset<Row> rows, List<String> phases) {
    KSearch search =
        new KMeans()
            .setNumRestarts(2)
            .setProgressListener(progress -> phases.add(progress.phase()))
            .searchK(rows, new int[] {2, 3, 4});
    KMeansModel best = search.bestModel();
    return FitReport.of(new KMeans().setK(best.getK()).setInitialCenters(best).fit(rows));
  }

  /** A first use of the jar, for the test of what the wrong one says. */
  public static void main(String[] arguments) {
    switch (arguments[0]) {
      case "new":
        new KMeans();
        break;
      case "read":
        KMeans.read();
        break;
      case "function":
        non_null_array(null);
        break;
      default:
        throw new IllegalArgumentException(arguments[0]);
    }
  }
}
