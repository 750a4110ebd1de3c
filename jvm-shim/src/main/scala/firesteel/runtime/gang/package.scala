package firesteel.runtime

/**
 * Runs the UCX and TLS exchanges as one Spark job whose tasks run at the same time, with one rank
 * of the all-reduce on each executor. It may use every other package of the runtime.
 */
package object gang
