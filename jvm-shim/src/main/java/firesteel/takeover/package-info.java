/**
 * Lists the methods of stock's that Firesteel takes over. The agent and the Spark Connect plugin
 * read it. It names classes only as text, so it loads in any JVM and depends on nothing.
 */
package firesteel.takeover;
