package firesteel.ml

/**
 * Holds the drop-ins for `org.apache.spark.ml.feature`, and the classes through which the agent and
 * Spark Connect reach them. It may use `firesteel.ml.stat.moments`, `firesteel.ml.common` and
 * `firesteel.runtime`.
 */
package object feature
