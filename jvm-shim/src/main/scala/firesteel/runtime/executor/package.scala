package firesteel.runtime

/**
 * Holds what an executor keeps for a fit, and the tasks that load a partition or answer one round.
 * It may use `rpc`, `load`, `conf` and `failure`.
 */
package object executor
