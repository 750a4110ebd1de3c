package firesteel.sql.join;

import firesteel.ml.neighbors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Compiles only if Java can call each join with and without its last two arguments. */
final class JavaJoinCaller {
  private JavaJoinCaller() {}

  static long[] counts(Dataset<Row> rows) {
    return new long[] {
      neighbors.nearest_join(rows, rows, "v", "v", 1).count(),
      neighbors.nearest_join(rows, rows, "v", "v", 2, "cosine", 1).count(),
      neighbors.distance_join(rows, rows, "v", "v", 0.5).count(),
      neighbors.distance_join(rows, rows, "v", "v", 0.5, "cosine", 1).count(),
      neighbors.near_duplicates(rows, "v", "id", 0.5).na().drop().count(),
      neighbors.near_duplicates(rows, "v", "id", 0.5, "euclidean", 1).na().drop().count()
    };
  }
}
