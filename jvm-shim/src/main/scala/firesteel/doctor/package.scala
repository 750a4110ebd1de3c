package firesteel

/**
 * Holds the checks behind `firesteel.Doctor`. They may use `firesteel.runtime.conf` and
 * `firesteel.jni`.
 */
package object doctor
