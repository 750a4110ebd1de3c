/**
 * Holds the Java agent, which rewrites the methods in {@code firesteel.takeover} as their classes
 * load. It is Java, and uses only that table and {@code firesteel.SparkLine}, so that it is
 * harmless in any JVM.
 */
package firesteel.agent;
