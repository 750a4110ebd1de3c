package firesteel

/**
 * Holds the plugin for Spark Connect's ML backend, which only the Spark 4 jar has. It uses only
 * `firesteel.takeover`.
 */
package object connect
