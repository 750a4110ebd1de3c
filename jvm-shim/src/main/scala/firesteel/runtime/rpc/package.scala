package firesteel.runtime

/**
 * Defines what the driver and the executors say to each other, and sends it over Spark's own RPC.
 * It may use `load` and `conf`.
 */
package object rpc
