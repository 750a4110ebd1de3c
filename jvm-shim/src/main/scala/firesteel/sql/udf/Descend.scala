package firesteel.sql.udf

import org.apache.spark.mllib.clustering.FiresteelTree.Node

import firesteel.sql.nearest.{Centers, Distances}

/** `BisectingKMeansModel`: follows the nearer child from the root to a leaf. Ties go left. */
private[udf] final class Descend(nodes: Array[Node], isCosine: Boolean, holdsFloats: Boolean)
    extends RowFunction {
  private val distances = new Distances(
    new Centers(nodes.map(_.center), nodes.map(_.norm), isCosine)
  )
  private val root = nodes(nodes.length - 1)

  // Stock measures a row against the root too, so it has to judge the rows of a tree of one node.
  override def apply(features: AnyRef): AnyRef =
    if (root.children.length == 0 || !distances.read(features, holdsFloats)) null
    else {
      var node = root
      while (node != null && node.children.length > 0) node = nearer(node.children)
      if (node == null) null else Integer.valueOf(node.label)
    }

  /** Returns null if a distance is not finite. */
  private def nearer(children: Array[Int]): Node = {
    val left = children(0)
    val right = children(children.length - 1)
    distances.measure(left, right)
    val costs = distances.costs
    if (!java.lang.Double.isFinite(costs(left) + costs(right))) null
    else nodes(if (costs(right) < costs(left)) right else left)
  }
}
