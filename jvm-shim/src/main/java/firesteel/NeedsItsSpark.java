package firesteel;

/**
 * Gives a Scala class the static initialiser that it cannot have: its first use, by a constructor
 * or by {@code load}, fails with the name of the right jar. It is not public API.
 */
public interface NeedsItsSpark {
  boolean SPARK_LINE_CHECKED = SparkLine.require();

  /** The JVM initialises an interface with its implementers only if it has a default method. */
  default void initialiseWithImplementers() {}
}
