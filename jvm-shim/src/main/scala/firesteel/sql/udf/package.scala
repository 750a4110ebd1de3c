package firesteel.sql

/**
 * Recognises the UDFs of stock's models and of `nearest_centers`, and computes the same values from
 * Spark's internal rows, with no `Vector` objects. It may use `firesteel.sql.batch`,
 * `firesteel.sql.nearest` and `firesteel.runtime.load`.
 */
package object udf
