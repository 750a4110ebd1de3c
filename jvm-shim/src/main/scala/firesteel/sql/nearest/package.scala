package firesteel.sql

/**
 * Holds a model's centres, sends models to executors, and measures single rows against centres in
 * the JVM. It may use `firesteel.runtime.load` and `firesteel.jni`.
 */
package object nearest
