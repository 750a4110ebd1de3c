package org.apache.spark.mllib.clustering

import scala.collection.mutable

import org.apache.spark.mllib.linalg.Vectors

/** Makes and reads the private tree of a `BisectingKMeansModel`. It is not public API. */
object FiresteelTree {

  /** `predicted` counts the rows whose descent through all clusters ends at this one. */
  final case class Cluster(
      center: Array[Double],
      norm: Double,
      size: Long,
      cost: Double,
      predicted: Long
  )

  /** Serves predictions. `left` and `right` are positions in `nodes`, or -1 for a leaf. */
  final case class Node(label: Int, center: Array[Double], norm: Double, left: Int, right: Int)

  /**
   * Returns the model, and how many rows it predicts for each leaf. The root is cluster 1, and the
   * children of i are 2i and 2i + 1. As in MLlib, a node without a left child is a leaf, whatever
   * is to its right.
   */
  def build(
      clusters: Map[Long, Cluster],
      distanceMeasure: String
  ): (BisectingKMeansModel, Array[Long]) = {
    val measure = DistanceMeasure.decodeFromString(distanceMeasure)
    val (sizes, innerLabels) = (mutable.ArrayBuffer.empty[Long], Iterator.from(-1, -1))
    def childrenOf(index: Long) = Array(2 * index, 2 * index + 1).filter(clusters.contains)
    def rowsBelow(index: Long): Long =
      clusters(index).predicted + childrenOf(index).map(rowsBelow).sum
    def node(index: Long): ClusteringTreeNode = {
      val Cluster(values, norm, size, cost, _) = clusters(index)
      val center = new VectorWithNorm(Vectors.dense(values), norm, 1.0)
      if (clusters.contains(2 * index)) {
        val (label, children) = (innerLabels.next(), childrenOf(index).map(node))
        val distances = children.map(child => measure.distance(center, child.centerWithNorm))
        new ClusteringTreeNode(label, size, center, cost, distances.reduce(_ max _), children)
      } else {
        sizes += rowsBelow(index)
        new ClusteringTreeNode(sizes.length - 1, size, center, cost, 0, Array.empty)
      }
    }
    val root = node(1)
    (new BisectingKMeansModel(root, distanceMeasure, root.leafNodes.map(_.cost).sum), sizes.toArray)
  }

  /** Lists the nodes so that each follows its children, and the root is last. */
  def nodes(model: BisectingKMeansModel): Array[Node] = {
    val all = mutable.ArrayBuffer.empty[Node]
    def add(node: ClusteringTreeNode): Int = {
      val below = if (node.isLeaf) Array(-1) else node.children.map(add)
      all += Node(node.index, node.center.toArray, node.centerWithNorm.norm, below.head, below.last)
      all.length - 1
    }
    add(model.root)
    all.toArray
  }
}
