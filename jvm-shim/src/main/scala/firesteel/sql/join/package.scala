package firesteel.sql

import org.apache.spark.SparkException

/**
 * Joins rows by the distance between their vectors. A task keeps a [[Block]] of left vectors, and the
 * right rows pass by in [[Chunk]]s. The native search rules out most pairs, and a [[Measure]] settles
 * the others in the JVM. [[JoinRunner]] decides how the two sides meet.
 *
 * It may use `firesteel.sql`'s `batch` and `nearest`, `firesteel.runtime`'s `StepLog`, `conf`,
 * `executor` and `load`, and `firesteel.jni`.
 */
package object join {
  private[join] def changed(input: String): SparkException = new SparkException(
    s"$input of a join gave other rows when Spark computed it again. Save or checkpoint it first"
  )
}
