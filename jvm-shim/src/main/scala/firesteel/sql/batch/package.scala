package firesteel.sql

/**
 * Holds the operator that runs a [[Search]] in native batches, and what it must know of the query
 * around it. It may use `firesteel.sql.nearest`, `firesteel.runtime`'s `conf`, `executor` and
 * `load`, and `firesteel.jni`.
 */
package object batch
