package firesteel.ml

/**
 * Holds the drop-ins for `org.apache.spark.ml.clustering`, their reports, and the classes through
 * which the agent and Spark Connect reach them. Each algorithm's training is in a package of its
 * own below this one. It may use those, `firesteel.ml.common` and `firesteel.runtime`.
 */
package object clustering
