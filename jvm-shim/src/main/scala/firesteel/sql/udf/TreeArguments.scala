package firesteel.sql.udf

import org.apache.spark.sql.catalyst.expressions.{Expression, ScalaUDF}
import org.apache.spark.sql.catalyst.trees.TreeNode

/** Copies Spark's nodes without naming their fields, to which a later Spark may add. */
private[sql] object TreeArguments {
  private val FunctionArgument = 0
  private val NameArgument = 5

  def replace[T <: TreeNode[T]](node: T, old: AnyRef, updated: AnyRef): T = {
    val arguments = node.productIterator.map(_.asInstanceOf[AnyRef])
    node.makeCopy(arguments.map(it => if (it eq old) updated else it).toArray)
  }

  /** Gives `udf` another function, while its errors still name the stage that wrote the first. */
  def withFunction(udf: ScalaUDF, function: AnyRef): Expression = {
    val owner = udf.function.getClass.getName.takeWhile(_ != '$').split('.').last
    val name = udf.udfName.orElse(Some(owner))
    val arguments = udf.productIterator.map(_.asInstanceOf[AnyRef]).toArray
    udf.makeCopy(arguments.updated(FunctionArgument, function).updated(NameArgument, name))
  }
}
