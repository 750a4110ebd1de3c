package firesteel;

import java.lang.reflect.InvocationTargetException;

/** Makes both of stock's estimators, and says whether the agent has rewritten them. */
public final class LoadsKMeans {
  private LoadsKMeans() {}

  public static void main(String[] arguments) throws ReflectiveOperationException {
    call("org.apache.spark.ml.clustering.KMeans", "fit", "org.apache.spark.sql.Dataset");
    call("org.apache.spark.mllib.clustering.KMeans", "run", "org.apache.spark.rdd.RDD");
  }

  /**
   * Passing null makes the first code that runs throw, which shows whose it is without starting
   * Spark.
   */
  private static void call(String owner, String method, String data)
      throws ReflectiveOperationException {
    Class<?> estimator = Class.forName(owner);
    try {
      estimator
          .getMethod(method, Class.forName(data))
          .invoke(estimator.getConstructor().newInstance(), (Object) null);
    } catch (InvocationTargetException e) {
      System.out.println(method + " ran " + e.getCause().getStackTrace()[0].getClassName());
    }
  }
}
