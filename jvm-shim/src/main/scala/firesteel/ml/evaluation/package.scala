package firesteel.ml

/**
 * Holds the drop-in for `ClusteringEvaluator`, and what stands in for stock's under the agent and
 * Spark Connect. It may use `silhouette` and `firesteel.ml.common`.
 */
package object evaluation
