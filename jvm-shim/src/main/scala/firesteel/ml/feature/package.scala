package firesteel.ml

/**
 * Holds the drop-ins for `org.apache.spark.ml.feature`, the classes through which the agent and Spark
 * Connect reach them, and the product quantizer. It may use its own `quantizer`,
 * `firesteel.ml.stat.moments`, `firesteel.ml.common`, `firesteel.sql` and `firesteel.runtime`.
 */
package object feature
