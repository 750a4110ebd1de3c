package firesteel.sql

/**
 * Holds a model's centres, sends them to executors, and measures single rows against them in the JVM.
 * It may use `firesteel.runtime.load` and `firesteel.jni`.
 */
package object nearest
