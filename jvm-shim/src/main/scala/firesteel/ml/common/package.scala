package firesteel.ml

/**
 * Holds what every drop-in needs: falling back to stock MLlib, checks of the input, and reports. It
 * may use `firesteel.runtime`, and knows no algorithm.
 */
package object common
