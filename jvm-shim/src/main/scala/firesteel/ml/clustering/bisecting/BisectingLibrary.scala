package firesteel.ml.clustering.bisecting

import firesteel.jni.Library
import firesteel.runtime.rpc.Algorithm

/** Declares the entry points of bisecting k-means. Each level of the tree is a plan of its own. */
private[firesteel] final class BisectingLibrary private () extends Algorithm {

  /** Returns the most columns that `k` leaves allow, or throws if `k` itself is too large. */
  @native def maxColumns(k: Int): Int

  /** Makes a tree that has no root yet. Its nodes are numbered in the order of their creation. */
  @native def newTree(k: Int, cosine: Boolean, seed: Long, stats: Array[Array[Byte]]): Long

  /** Returns the plan that finds the root's centre and cost. */
  @native def root(tree: Long): Long

  /** Returns the plan that splits `parents`, which draw their random numbers in this order. */
  @native def divide(tree: Long, parents: Array[Int], iterations: Int, thenCount: Boolean): Long

  /** Returns the plan that finds the `counts`. */
  @native def count(tree: Long): Long

  @native override def loadPlan(bytes: Long): Long

  /** Adds the result of a finished plan to the tree. */
  @native def add(tree: Long, done: Long): Unit

  @native def nodeCount(tree: Long): Int

  /** Returns a node's parent or -1, then 1 if it is a right child, its size, cost and centre's norm. */
  @native def facts(tree: Long, node: Int): Array[Double]

  @native def centre(tree: Long, node: Int): Array[Double]

  /** Counts, for each node, the rows whose descent from the root ends there. */
  @native def counts(tree: Long): Array[Long]
}

private[firesteel] object BisectingLibrary {
  lazy val get: BisectingLibrary = Library.bound(new BisectingLibrary)
}
