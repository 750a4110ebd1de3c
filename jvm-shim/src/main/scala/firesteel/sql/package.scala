package firesteel

/**
 * Makes `nearest_centers` and the `transform` of stock's models fast. Each adds a UDF to the query.
 * One optimizer rule replaces that by an expression from `udf`, and moves a search of many centres
 * into the operator from `batch`. The UDF still gets the bad rows, so they get its own errors.
 * `join` has the joins by distance, which also take the place of `NEAREST BY`.
 *
 * It may use `firesteel.runtime`'s `StepLog`, `conf`, `executor`, `load` and `rpc`, and `firesteel.jni`.
 */
package object sql
