package org.apache.spark.mllib.clustering

/** Lists every number in a tree's private nodes, in preorder. */
object TreeNumbers {
  def of(model: BisectingKMeansModel): Seq[Double] = of(model.root)

  private def of(node: ClusteringTreeNode): Seq[Double] =
    Seq(
      node.index.toDouble,
      node.size.toDouble,
      node.cost,
      node.height,
      node.centerWithNorm.norm
    ) ++
      node.center.toArray ++ node.children.flatMap(of(_))
}
