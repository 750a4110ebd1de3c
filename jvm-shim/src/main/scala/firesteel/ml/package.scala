package firesteel

/**
 * Holds Firesteel's public API, in packages named as in `org.apache.spark.ml`. It may use
 * `firesteel.runtime` and everything below that.
 */
package object ml
