package firesteel.ml.clustering.bisecting

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** The entry points that know bisecting k-means. Each level of the tree is a plan of its own. */
private[firesteel] final class BisectingLibrary private () extends Algorithm {

  /** Refuses a `k` that is past the limit. */
  @native def maxColumns(k: Int): Int

  /** A tree that has no root yet. It names a node by its position in the order of creation. */
  @native def newTree(k: Int, cosine: Boolean, seed: Long, stats: Array[Array[Byte]]): Long

  /** The plan that measures the root. */
  @native def root(tree: Long): Long

  /** The plan of the next level. The `parents` draw their noise in this order. */
  @native def divide(tree: Long, parents: Array[Int], iterations: Int, thenCount: Boolean): Long

  /** The plan that finds the `counts`. */
  @native def count(tree: Long): Long

  @native override def loadPlan(bytes: Long): Long

  /** Takes the result of the tree's last plan. */
  @native def add(tree: Long, done: Long): Unit

  @native def nodeCount(tree: Long): Int

  /** Its parent or -1, 1 if it is a right child, its size, its cost, and its centre's norm. */
  @native def facts(tree: Long, node: Int): Array[Double]

  @native def centre(tree: Long, node: Int): Array[Double]

  /** For each node, the rows whose descent ends there. */
  @native def counts(tree: Long): Array[Long]
}

private[firesteel] object BisectingLibrary {
  lazy val get: BisectingLibrary = Library.bound(new BisectingLibrary)
}
