package firesteel.sql

/**
 * Holds a model's centres, sends models to executors, and measures single rows against centres in
 * the JVM. It may use `firesteel.runtime.load`.
 */
package object nearest
