package firesteel;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Properties;

/**
 * Tells whether this jar was built for the running Spark. It is not public API.
 *
 * <p>It is Java because Scala code cannot even link on another Scala version.
 */
public final class SparkLine {
  private static final String KNOWN_SPARKS = "(3\\.5|4\\.[0-3])\\..*";

  private SparkLine() {}

  /** A later Spark may train or predict differently, so stock's calls are not taken over there. */
  public static boolean isKnownSpark() {
    return org.apache.spark.package$.MODULE$.SPARK_VERSION().matches(KNOWN_SPARKS);
  }

  /** Says why this jar cannot run here and which one can, or returns an empty string. */
  public static String problem() {
    return problem(
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        scala.util.Properties.versionNumberString());
  }

  public static String version() {
    return build().getProperty("version");
  }

  static String problem(String spark, String scala) {
    Properties build = build();
    String actual = "spark" + build.getProperty("spark") + "_" + build.getProperty("scala");
    String needed = lineFor(spark, scala);
    if (actual.equals(needed)) {
      return "";
    }
    String version = version();
    String cure =
        needed == null
            ? "Firesteel needs Spark 3.5 with Scala 2.12, or Spark 4 with Scala 2.13."
            : "Use " + jar(needed, version) + " instead.";
    return jar(actual, version) + " cannot run on Spark " + spark + " with Scala " + scala + ". "
        + cure;
  }

  static boolean require() {
    String problem = problem();
    if (!problem.isEmpty()) {
      throw new LinkageError(problem);
    }
    return true;
  }

  private static String lineFor(String spark, String scala) {
    if (spark.startsWith("3.5.") && scala.startsWith("2.12.")) {
      return "spark3.5_2.12";
    }
    return spark.startsWith("4.") && scala.startsWith("2.13.") ? "spark4_2.13" : null;
  }

  private static String jar(String line, String version) {
    return "firesteel-" + line + "-" + version + ".jar";
  }

  private static Properties build() {
    try (InputStream in = Resources.open("build.properties")) {
      Properties build = new Properties();
      build.load(in);
      return build;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
