package firesteel.ml.feature

/**
 * Trains a product quantizer's codebooks. It knows no estimator, and may use `firesteel.ml.common`,
 * `firesteel.sql.nearest`, `firesteel.runtime` and `firesteel.jni`.
 */
package object quantizer
