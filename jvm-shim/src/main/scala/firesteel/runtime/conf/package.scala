package firesteel.runtime

/**
 * Reads Firesteel's settings and some of Spark's, and works out the memory that they allow. It uses
 * no other part of the runtime.
 */
package object conf
