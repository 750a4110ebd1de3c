package firesteel.runtime

/**
 * Sorts failures by what may happen next: a retry, stock MLlib, or an error for the user. It uses
 * nothing else.
 */
package object failure
