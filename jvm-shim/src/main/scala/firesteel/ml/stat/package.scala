package firesteel.ml

/**
 * Holds the drop-in for `org.apache.spark.ml.stat.Correlation`, and the agent's handlers for it and
 * for `RowMatrix`. It may use `moments` below it, `firesteel.ml.common` and `firesteel.runtime`.
 */
package object stat
