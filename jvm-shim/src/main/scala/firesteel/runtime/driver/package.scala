package firesteel.runtime

/**
 * Runs the driver's side of a fit: it submits jobs, knows which executor has which partition,
 * notices losses and cancellations, and runs the driver exchange. It may use `executor`, `rpc`,
 * `load`, `conf` and `failure`.
 */
package object driver
