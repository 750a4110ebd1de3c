package firesteel.sql.udf

import org.apache.spark.sql.catalyst.trees.TreeNode

/** Copies Spark's nodes without naming their fields, to which a later Spark may add. */
private[sql] object TreeArguments {
  def replace[T <: TreeNode[T]](node: T, old: AnyRef, updated: AnyRef): T = {
    val arguments = node.productIterator.map(_.asInstanceOf[AnyRef])
    node.makeCopy(arguments.map(it => if (it eq old) updated else it).toArray)
  }
}
