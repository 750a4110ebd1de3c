package firesteel.sql.udf

import org.apache.spark.mllib.clustering.FiresteelTree.Node

import firesteel.sql.nearest.{Centers, Distances}

/** Follows the nearer child from the root to a leaf, as `BisectingKMeansModel` does. Ties go left. */
private[udf] final class Descend(nodes: Array[Node], isCosine: Boolean, holdsFloats: Boolean)
    extends RowFunction {
  private val distances = new Distances(
    new Centers(nodes.map(_.center), nodes.map(_.norm), isCosine)
  )

  // Stock measures a row against the root too, so it has to judge the rows of a tree of one node.
  override def apply(features: AnyRef): AnyRef =
    if (nodes.length == 1 || !distances.read(features, holdsFloats)) null
    else {
      var node = nodes(nodes.length - 1)
      while (node != null && node.left >= 0) node = nearerChild(node)
      if (node == null) null else Integer.valueOf(node.label)
    }

  /** Returns null if a distance is not finite. */
  private def nearerChild(node: Node): Node = {
    // With both children at hand, the JIT chooses without a branch, which half of all rows would miss.
    val left = nodes(node.left)
    val right = nodes(node.right)
    distances.measure(node.left, node.right)
    if (!java.lang.Double.isFinite(distances.firstCost + distances.secondCost)) null
    else if (distances.secondCost < distances.firstCost) right
    else left
  }
}
